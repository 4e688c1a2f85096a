"""The accuracy and the speed of `gpuwarden report`, in a real Prometheus. docs/reports.md has the method."""

import argparse
import json
import os
import random
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from array import array
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from dashboards.grafana import View
from gpuwarden.cluster.gpu_hours import CHECKPOINT, INCREASE
from gpuwarden.cluster.period import DAY, HOUR, Period
from gpuwarden.cluster.remote_write import _field, _sample_header
from gpuwarden.stack.programs import Programs, find
from gpuwarden.views.report import view_report
from support.month import ACCOUNTS, COUNTERS, MODELS, Site, merge, start_store

HOSTS, GPUS, USERS, JOBS, SCRAPE = 125, 8, 200, 50_000, 15
NAMES = {
    "user": lambda use: use.user,
    "account": lambda use: use.account or None,
    "model": lambda use: MODELS[use.host % 2],
}


def accuracy(programs, folder, program, end, seed):
    site = Site(end, days=30, hosts=4, seed=seed)
    stores = {name: start_store(programs, folder / name, program) for name in ("one", "other", "both", "no-rules")}
    merge(stores["both"], [site.replica(stores["one"]), site.replica(stores["other"])])
    site.replica(stores["no-rules"], rules_from=end)
    month = Period(end - 30 * DAY, end)
    print(f"{len(site.uses)} jobs and other uses. The worst error in held, busy, wasted or energy:")
    for name, store in stores.items():
        errors = {}
        for by, name_of in NAMES.items():
            report, truth = view_report(store, month, by, None), site.truth(name_of, *month)
            errors[f"any {by}"] = max(error(row, truth[row.name]) for row in report.rows)
        errors["total"] = error(report.total, site.truth(lambda use: None, *month)[None])
        parts = [view_report(store, part, "user", None).total[1:] for part in month.cut(range(*month, 7 * DAY + 17))]
        errors["weeks against month"] = error(report.total, list(map(sum, zip(*parts, strict=True))))
        print(f"{name}: " + ", ".join(f"{what} {size:.4%}" for what, size in errors.items()), flush=True)


def error(row, truth):
    return max(abs(found / true - 1) for found, true in zip(row[1:5], truth, strict=True))


class Encoder:
    """A day's samples are encoded once and sliced, since there are hundreds of millions."""

    def __init__(self, times):
        self.times, self._empty = times, b"".join(_sample_header(time) + bytes(8) for time in times)
        self._size = len(self._empty) // len(times)

    def series(self, labels, start, end, first, rise=0.0):
        """Its value is `first` at `start`, and rises by so much a second."""
        low, high = (min(max(0, -((self.times[0] - t) // self.times.step)), len(self.times)) for t in (start, end))
        if low >= high:
            return b""
        samples = bytearray(self._empty[low * self._size : high * self._size])
        if rise:
            values = array("d", [first + rise * (time - start) for time in self.times[low:high]]).tobytes()
        else:
            values = struct.pack("<d", first) * (high - low)
        for byte in range(8):
            samples[self._size - 8 + byte :: self._size] = values[byte::8]
        return self._named(labels, samples)

    def sparse(self, labels, values):
        """Values by their place among the times."""
        samples = (_sample_header(self.times[place]) + struct.pack("<d", values[place]) for place in sorted(values))
        return self._named(labels, b"".join(samples))

    def _named(self, labels, samples):
        names = (_field(1, _field(1, key.encode()) + _field(2, text.encode())) for key, text in sorted(labels.items()))
        return _field(1, b"".join(names) + samples)


def schedule(month, chance):
    """Jobs of 1 to 8 GPUs, which keep the hosts nine tenths full."""
    sizes, number = (1, 1, 2, 4), 0
    mean = month.seconds * HOSTS * len(sizes) / JOBS
    for host in range(HOSTS):
        first = 0
        for size in sizes if host % 25 else (8,):
            now = month.start - HOUR
            while now < month.end:
                seconds, user = 60 + int(chance.expovariate(1 / (0.86 * mean))), int(chance.triangular(0, USERS, 0))
                labels = {"instance": f"node{host}", "user": f"user{user}"}
                job = {"job_id": str(number := number + 1), "scheduler": "slurm", "account": f"account{user % 30}"}
                yield now, now + seconds, labels, job, [f"GPU-{host}-{first + n}" for n in range(size)], chance.random()
                now += seconds + int(0.1 * mean)
            first += size


def day_of_series(day, jobs, edge):
    """The rules' results, and one counter at every scrape. On the first and last days, all that a report reads."""
    scrapes, rules = (Encoder(range(day.start + 7, day.end, step)) for step in (SCRAPE, 300))
    users = defaultdict(lambda: defaultdict(lambda: [0.0] * 4))
    for start, end, labels, job, uuids, load in jobs:
        if start < day.end and end + 600 > day.start:
            rates = 1, load, 1 - load, 100 + 500 * load
            for place, (counter, rate) in enumerate(zip(COUNTERS, rates, strict=True)):
                name, step = {"counter": f"job_{counter}"}, 300 * rate * len(uuids)
                yield rules.series(labels | job | name | {"__name__": INCREASE}, start, end + 300, step)
                for uuid in uuids if edge or place == 0 else ():
                    card = labels | job | {"uuid": uuid}
                    raw = card | {"__name__": f"gpuwarden_job_{counter}"}
                    yield scrapes.series(raw, start, end, 0, rate)
                    yield scrapes.series(raw, end, end + 600, rate * (end - start))
                    if edge and place == 0:
                        yield scrapes.series(
                            raw | {"__name__": "gpuwarden_job_start_timestamp_seconds"}, start, end, start
                        )
                    if edge:
                        yield rules.series(card | name | {"__name__": CHECKPOINT}, start, end + 300, 0, rate)
                for moment in range(max(0, (start - day.start) // 300), min(288, (end - day.start) // 300 + 1)):
                    users[tuple(labels.items())][moment][place] += step
    for labels, moments in users.items():
        for place, counter in enumerate(COUNTERS):
            name = dict(labels) | {"counter": f"user_{counter}"}
            yield rules.sparse(name | {"__name__": INCREASE}, {key: one[place] for key, one in moments.items()})
            if edge:
                yield rules.series(name | {"__name__": CHECKPOINT}, *day, 1000)
                yield scrapes.series(dict(labels) | {"__name__": f"gpuwarden_user_{counter}"}, *day, 1000)
    for host in range(HOSTS):
        for name, labels, value in (
            (CHECKPOINT, {"counter": "driver_up"}, 1),
            ("instance:gpuwarden_names:count", {}, 1),
            ("instance:gpuwarden_gpus_up:checkpoint", {"name": MODELS[host % 2]}, GPUS),
            ("instance:gpuwarden_slots_free:checkpoint", {}, 1),
        ):
            yield rules.series(labels | {"__name__": name, "instance": f"node{host}"}, *day, value)


def own_metric(store, name):
    return float(re.search(rf"^{name} (.+)", store.get("/metrics").decode(), re.MULTILINE)[1])


def speed(programs, folder, program, end, seed):
    blocks = "--storage.tsdb.min-block-duration=54h", "--storage.tsdb.max-block-duration=54h"  # as compaction leaves
    store = start_store(
        programs, folder / "large", program, *blocks, "--query.timeout=10m", "--query.max-samples=500000000"
    )
    month = Period(end - 30 * DAY, end)
    jobs = list(schedule(month, random.Random(seed)))
    days = Period(month.start - DAY, end).cut(range(month.start, end, DAY))
    for day in days:
        batch, size = [], 0
        for series in day_of_series(day, jobs, edge=day in (days[0], days[-1])):
            batch.append(series)
            if (size := size + len(series)) > 2**23:
                store.write_encoded(batch)
                batch, size = [], 0
        store.write_encoded(batch)
    now = int(time.time())
    store.write([({"__name__": "later"}, {now: 1})], range(now, now + 1))  # which sends the month from memory to disk
    programs.wait_until(lambda: own_metric(store, "prometheus_tsdb_head_min_time_seconds") >= end, "the blocks")
    print(f"{len(jobs)} jobs on {HOSTS * GPUS} GPUs, at {store.url}. The median of three, in seconds:", flush=True)

    def timed(work):
        """On a busy machine, the CPU time of the server and the command is the steadier figure."""
        runs = []
        for _ in range(3):
            before = clocks()
            work()
            runs.append([after - earlier for earlier, after in zip(before, clocks(), strict=True)])
        return [statistics.median(column) for column in zip(*runs, strict=True)]

    def clocks():
        return time.perf_counter(), own_metric(store, "process_cpu_seconds_total") + sum(os.times()[2:4])

    def run(command):
        when = "--to", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(end))
        words = *command.split(), "--prometheus", store.url, *(when if command.startswith("report") else ())
        return subprocess.check_output([sys.executable, "-m", "gpuwarden", *words])

    query = "sum by (user) (increase(gpuwarden_job_held_seconds_total[30d]))"
    plain, cpu = timed(lambda: store.query(query, end))
    print(f"  wall     CPU  ratio\n{plain:6.2f}  {cpu:6.2f}         {query}")
    assert len(json.loads(run("report --by=job --json"))["rows"]) > 0.99 * len(jobs)
    groupings = [f"report --by={by}" for by in ("user", "account", "model", "host")]
    for command in *groupings, "report --by=job --format=csv", "report --format=html", f"job {jobs[0][3]['job_id']}":
        seconds, cpu = timed(lambda command=command: run(command))
        print(f"{seconds:6.2f}  {cpu:6.2f}  {seconds / plain:5.2f}  {command}", flush=True)
    for name, work in {
        "one evaluation of the rules": lambda: [store.query(rule["expr"], end) for rule in ACCOUNTS],
        "the Users dashboard's table": lambda: View(store.url, end, month.seconds).rows("users", "GPU-hours by user"),
    }.items():
        print("{:6.2f}  {:6.2f}         {}".format(*timed(work), name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("accuracy", "speed"))
    parser.add_argument("--prometheus", default="prometheus3", help="the program (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
        measure = accuracy if options.what == "accuracy" else speed
        measure(
            programs, Path(folder), find(options.prometheus), int(time.time()) // HOUR * HOUR - 7 * DAY, options.seed
        )


if __name__ == "__main__":
    main()
