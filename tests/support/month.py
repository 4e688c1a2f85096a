"""A made-up site whose true use is known, as two unreliable Prometheus replicas would have stored it."""

import random
from collections import defaultdict
from itertools import count
from typing import NamedTuple

from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.stack.programs import answers, free_addresses
from support.rules import GROUPS, RULES

MINUTE, HOUR, DAY = 60, 3600, 86400
GPUS, MODELS = 4, ("NVIDIA H100", "NVIDIA A100")
COUNTERS = "held_seconds_total", "busy_seconds_total", "wasted_seconds_total", "energy_joules_total"
[ACCOUNTS] = [group["rules"] for group in GROUPS if group["name"] == "gpuwarden-accounts"]
_NEEDED = "names:count", "names:max5m", "slots_occupied:sum", "slots_free:sum"
NEEDED = [RULES["gpu:gpuwarden_slots_free:min"], *(RULES[f"instance:gpuwarden_{name}"] for name in _NEEDED), *ACCOUNTS]


class Use(NamedTuple):
    host: int
    gpu: int
    start: float
    end: float
    user: str
    job: str  # empty outside any
    account: str
    load: float

    def between(self, start, end):
        """What it adds to each of COUNTERS."""
        seconds = max(0, min(end, self.end) - max(start, self.start))
        return seconds, seconds * self.load, seconds * (1 - self.load), seconds * (100 + 500 * self.load)


def start_store(programs, folder, program, *flags):
    """An empty Prometheus that takes samples from long ago."""
    [address] = free_addresses(1)
    folder.mkdir()
    (folder / "prometheus.yml").write_text("{}")
    files = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"
    flags = *(flags or ["--storage.tsdb.min-block-duration=90d"]), "--storage.tsdb.retention.time=3y"
    web = f"--web.listen-address={address}", "--web.enable-remote-write-receiver"
    programs.start(folder.name, [program, *files, *web, *flags])
    programs.wait_until(lambda: answers(f"http://{address}/-/ready"), folder.name)
    return PrometheusClient(f"http://{address}", timeout=600, direct=True)


def write(store, series, times):
    for first in range(0, len(series), 50):
        store.write(series[first : first + 50], times)


class Site:
    """Each host dies once a fortnight, loses its state as often, and is renamed once. A third of jobs last a minute."""

    def __init__(self, end, days, hosts, seed):
        self.chance, self.times = random.Random(seed), range(end - days * DAY, end + 1, MINUTE)
        self.uses, self.series, self._ids, self._faults = [], [], count(1000), max(1, days // 14)
        for host in range(hosts):
            dead = self._spans(self._faults, 20 * HOUR)
            uses = [use for gpu in range(GPUS) for use in self._uses(host, gpu, dead)]
            self.uses += uses
            self.series += self._scrapes(host, sorted(uses, key=lambda use: use.start), dead)

    def truth(self, name_of, start, end):
        """GPU-hours held, busy and wasted, and kWh."""
        totals = defaultdict(lambda: [0.0] * 4)
        for use in self.uses:
            for place, value in enumerate(use.between(start, end)):
                totals[name_of(use)][place] += value / (3_600_000 if place == 3 else 3600)
        return {name: values for name, values in totals.items() if values[0]}

    def replica(self, store, rules_from=0):
        """Fill a store that misses a tenth of its scrapes, and is down now and then. Returns what it holds."""
        down = self._spans(self._faults, 2 * HOUR)
        up = {time for time in self.times if not any(start <= time < end for start, end in down)}
        seen = defaultdict(lambda: {time for time in up if self.chance.random() > 0.1})
        scraped = [
            (labels, kept)
            for labels, values in self.series
            if (kept := {time: values[time] for time in values if time in seen[labels["instance"]]})
        ]
        write(store, scraped, self.times)
        evaluations = range(max(rules_from, self.times[0]) + self.chance.randrange(300), self.times[-1], 300)
        recorded = []
        for rule in NEEDED:
            results = defaultdict(dict)
            for first in range(0, len(evaluations), 576):
                for labels, values in store.query_range(rule["expr"], evaluations[first : first + 576]):
                    key = tuple(sorted((labels | {"__name__": rule["record"]}).items()))
                    results[key] |= {time: values[time] for time in values if time - (time - self.times[0]) % 60 in up}
            series = [(dict(key), values) for key, values in results.items() if values]
            write(store, series, evaluations) if series else None
            recorded += series
        return [(scraped, self.times), (recorded, evaluations)]

    def _spans(self, number, longest):
        starts = [self.chance.uniform(self.times[0], self.times[-1]) for _ in range(number)]
        return [(start, start + self.chance.uniform(0.1, 1) * longest) for start in starts]

    def _uses(self, host, gpu, dead):
        chance, now = self.chance, self.times[0] + 30 * MINUTE
        while now < self.times[-1]:
            end = now + chance.choice([MINUTE, chance.uniform(MINUTE, HOUR), chance.uniform(HOUR, 9 * HOUR)])
            user, job = chance.randrange(6), str(next(self._ids)) if chance.random() < 0.8 else ""
            back = max([0, *(until for start, until in dead if start <= now < until)])
            if not back:
                end = min([end, *(start for start, _ in dead if start > now)])
                load = chance.choice([0, chance.random(), chance.random(), 0.95])
                yield Use(host, gpu, now, end, f"user{user}", job, job and f"account{user % 3}", load)
            now = (back or end) + chance.uniform(0, 20 * MINUTE)

    def _scrapes(self, host, waiting, dead):
        """As the exporter counts: a job's series stay for 10 minutes, and a user's for a day."""
        losses = [start for start, _ in (*dead, *self._spans(self._faults, 0))]
        renamed = self.chance.uniform(self.times[0], self.times[-1])
        series, counters, last_use, active = defaultdict(dict), {}, {}, []
        for now in self.times:
            since = now - MINUTE
            if lost := [time for time in losses if since < time <= now]:
                counters, since = {}, max(lost)
            if any(start <= now < end for start, end in dead):
                continue
            while waiting and waiting[0].start <= now:
                active.append(waiting.pop(0))
            active = [use for use in active if use.end > since]
            for use in active:
                job = ("uuid", f"GPU-{host}-{use.gpu}"), ("job_id", use.job), ("account", use.account)
                for key in [("user", use.user, ()), *([("job", use.user, job)] if use.job else [])]:
                    added = use.between(since, now)
                    counters[key] = [a + b for a, b in zip(counters.get(key, (0,) * 4), added, strict=True)]
                    last_use[key] = now
            counters = {k: v for k, v in counters.items() if now - last_use[k] <= (600 if k[0] == "job" else DAY)}
            name = f"node{host}" if now < renamed else f"node{host}.new"
            for (party, user, labels), values in counters.items():
                for counter, value in zip(COUNTERS, values, strict=True):
                    series[f"{party}_{counter}", name, (("user", user), *labels)][now] = value
            series["driver_up", name, ()][now] = 1
            taken = {use.gpu for use in active if use.end > now}
            for gpu in range(GPUS):
                card = ("gpu", str(gpu)), ("uuid", f"GPU-{host}-{gpu}")
                for metric, value in ("device_up", 1), ("slots", 1), ("slots_occupied", gpu in taken):
                    series[metric, name, card][now] = value
                series["device_info", name, (*card, ("name", MODELS[host % 2]))][now] = 1
        return [
            ({"__name__": f"gpuwarden_{metric}", "instance": name, **dict(labels)}, values)
            for (metric, name, labels), values in series.items()
        ]


def merge(store, replicas):
    """As remote write would, with nothing to take the copies out."""
    for number, parts in enumerate(replicas):
        for series, times in parts:
            write(store, [(labels | {"replica": str(number)}, values) for labels, values in series], times)
