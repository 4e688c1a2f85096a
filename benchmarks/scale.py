"""Times the rules and the cluster dashboard in a real Prometheus that holds 10,000 GPUs. docs/scale.md has the method.

One rack of simulated hosts goes through the real exporter code, and is copied until the cluster is full.
With --against, the same is then done with another version's exporter, rules and dashboard, and the two are compared.
"""

import argparse
import json
import math
import os
import pickle
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import yaml

from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.cluster.remote_write import encode_series
from gpuwarden.model import ComputeMode, Moment
from gpuwarden.nvidia.cuda import read_properties
from gpuwarden.nvidia.plan import EXPORTER_PLAN
from gpuwarden.policy.limits import Policy, Rule
from gpuwarden.stack import backfill, hasten
from gpuwarden.stack.programs import Programs, answers, find, free_addresses
from gpuwarden.stack.simulated_exporter import SimulatedExporter
from gpuwarden.units import MIB, parse_duration

ROOT = Path(__file__).resolve().parents[1]
STEP, HOUR = 15, 3600
WARM_UP = 2  # minutes of scraping before the timing starts
LONGEST_INTERVAL = 120  # a slower group would get no turn, so it runs this often, but counts as often as it should run
RACK_HOSTS, HOST_GPUS = 10, 8
PAST_SAMPLES = 80  # raw ones, which fill Prometheus's chunks by more than their average
# Stands for the rack's number. That has the same length, so a copy can be made in the encoded bytes.
RACK = "facefeed"
PLAN = EXPORTER_PLAN._replace(interval=STEP)
# Half of the hosts have a policy, since the rules treat the two kinds differently.
POLICIES = Policy(), Policy((Rule({}, {"compute_mode": ComputeMode.DEFAULT, "max_users": 1, "idle_limit": 300}),))
# Run on another version's code. Its own `simulate` knows how to drive its exporter.
SIMULATE_THERE = """
import pickle, sys, scale
rack = [scale.simulate(host, int(sys.argv[1])) for host in range(scale.RACK_HOSTS)]
pickle.dump((scale.RACK, rack), sys.stdout.buffer)
"""


class Version(NamedTuple):
    name: str
    rack: list  # each host's pages
    groups: list
    panels: list

    def intervals(self):
        """Seconds between evaluations, by the rule's name."""
        return {
            rule.get("record") or rule["alert"]: interval(group) for group in self.groups for rule in group["rules"]
        }


def read_version(name, root, frames):
    say(f"simulating one rack of {name}")
    env = os.environ | {"PYTHONPATH": f"{root}/exporter:{root}/benchmarks"}
    output = subprocess.check_output([sys.executable, "-B", "-c", SIMULATE_THERE, str(frames)], env=env, cwd=root)
    their_rack, rack = pickle.loads(output)
    files = root / "rules/recording.yml", root / "rules/alerts.yml"
    rows = json.loads((root / "dashboards/cluster.json").read_text())["panels"]
    return Version(
        name,
        [[page.replace(their_rack.encode(), RACK.encode()) for page in pages] for pages in rack],
        [group for file in files for group in yaml.safe_load(file.read_text())["groups"]],
        [panel for row in rows for panel in (row, *row.get("panels", ()))],
    )


def check_out(name, folder):
    """The folder of that name, or else a copy of that git revision."""
    if Path(name).is_dir():
        return Path(name).resolve()
    archive = subprocess.run(["git", "archive", name], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"--against: {name} is neither a folder nor a git revision")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def interval(group):
    return int(parse_duration(group.get("interval", str(STEP))))


def say(text):
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def instance(host):
    return f"rack-{RACK}-host-{host}"


def target_labels(host):
    return {"job": "gpuwarden", "cluster": "main", "instance": instance(host)}


def copy(template, rack):
    return template.replace(RACK.encode(), b"%08d" % rack)


def scenario(host, frame, chance):
    """H100s with 18 NVLinks each, and 11 processes in 7 Slurm jobs. One host in ten has an idle job and a slow leak."""

    def process(gpu, number, user, **changes):
        job = {"scheduler": "slurm", "job_id": str(100 * host + gpu), "user": f"user-{RACK}-{user}", "age": "3h"}
        load = {"memory": "20GiB", "utilization": chance.randint(25, 50)}
        return {"pid": 1000 + 10 * gpu + number} | job | load | changes

    gpus = [
        {
            "uuid": f"GPU-{RACK}-0000-0000-{host:04}-{gpu:012}",
            "temperature": chance.randint(55, 70) if count else chance.randint(30, 33),
            "memory_temperature": chance.randint(50, 75),
            "nvlinks": [1] * 18,
            "processes": [process(gpu, number, (host + gpu) % 5) for number in range(count)],
        }
        for gpu, count in enumerate((1, 1, 1, 2, 2, 2, 2, 0))
    ]
    if host == 1:
        gpus[0]["processes"] = [process(0, 0, 0), process(0, 1, 1)]  # one user too many
        gpus[1]["processes"] = [process(1, 0, 2, utilization=0)]
        gpus[2]["processes"] = [process(2, 0, 3, memory=(2000 + frame) * MIB)]
    for gpu in gpus:
        job = [{key: first[key] for key in ("scheduler", "job_id", "user")} for first in gpu["processes"][:1]]
        gpu["allocations"] = [one | {"account": f"account-{host % 3}", "partition": "gpu"} for one in job]
    return {"gpus": gpus}


def simulate(host, frames):
    """The pages that the exporter serves on this host, one for each STEP."""
    chance, pages, start = random.Random(host), [], Moment(*[time.time()] * 3)
    with closing(SimulatedExporter(instance(host), PLAN, POLICIES[host % 2], start)) as exporter:
        for frame in range(frames):
            exporter.advance(STEP)
            exporter.machine.load(scenario(host, frame, chance))
            snapshot = exporter.sample()
            properties = read_properties(exporter.machine, [gpu.uuid for gpu in snapshot.gpus])
            gpus = tuple(gpu._replace(cuda=properties[gpu.uuid]) for gpu in snapshot.gpus)
            pages.append(exporter.page(snapshot._replace(gpus=gpus)))
    return pages


def scraped(rack, times):
    """The series that scraping the rack at these times would have stored."""
    for host, pages in enumerate(rack):
        yield from backfill.stored(dict(zip(times, pages, strict=False)), target_labels(host))


def until_now(seconds):
    now = int(time.time()) // STEP * STEP
    return range(now - seconds + STEP, now + 1, STEP)


def batched(items):
    """Prometheus limits the size of a write."""
    return [items[first : first + 1000] for first in range(0, len(items), 1000)]


class Server(PrometheusClient):
    def __init__(self, programs, program, folder):
        [address] = free_addresses(1)
        super().__init__(f"http://{address}", timeout=600, direct=True)
        self._programs, self._folder = programs, folder
        folder.mkdir(exist_ok=True)
        (folder / "prometheus.yml").write_text("{}")
        flags = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"
        receive = f"--web.listen-address={address}", "--web.enable-remote-write-receiver"
        programs.start(folder.name, [program, *flags, *receive])
        programs.wait_until(lambda: answers(f"{self.url}/-/ready"), "Prometheus")

    def configure(self, groups=(), jobs=()):
        intervals = {"scrape_interval": f"{STEP}s", "evaluation_interval": f"{STEP}s"}
        config = {"global": intervals, "rule_files": ["rules.yml"], "scrape_configs": list(jobs)}
        (self._folder / "rules.yml").write_text(json.dumps({"groups": list(groups)}))
        (self._folder / "prometheus.yml").write_text(json.dumps(config))
        self._programs.signal(self._folder.name, signal.SIGHUP)

    def write_copies(self, series, times, racks):
        encoded = [encode_series(labels, values, times) for labels, values in series]
        self.write([one for one, raw in zip(series, encoded, strict=True) if RACK.encode() not in raw], times)
        encoded = [raw for raw in encoded if RACK.encode() in raw]
        batches = [b"".join(batch) for batch in batched(encoded)]
        for rack in range(racks):
            for batch in batches:
                self.write_encoded([copy(batch, rack)])

    def own_metric(self, name):
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", self.get("/metrics").decode(), re.MULTILINE)))

    def rules(self):
        return [rule for group in json.loads(self.get("/api/v1/rules"))["data"]["groups"] for rule in group["rules"]]

    def seconds(self, requests):
        """Wall time for these requests, one after another."""
        start = time.perf_counter()
        for path, parameters in requests:
            self.get(path, **parameters)
        return time.perf_counter() - start

    def cpu_seconds(self, requests, repeats=4):
        """The mean, with garbage collection, for a server that has nothing else to do."""
        start = self.own_metric("process_cpu_seconds_total")
        self.seconds(requests * repeats)
        return (self.own_metric("process_cpu_seconds_total") - start) / repeats


def record_one_rack(program, folder, version):
    """The labels and value of each series that the rules record for one rack, and of its alerts."""
    with Programs(folder) as programs:
        server, times = Server(programs, program, folder / "rack"), until_now(PAST_SAMPLES * STEP)
        for batch in batched(list(scraped(version.rack, times))):
            server.write(batch, times)
        groups = hasten.rules({"groups": version.groups})["groups"]
        server.configure(groups)
        rounds = "prometheus_rule_group_iterations_total"
        programs.wait_until(lambda: server.own_metric(rounds) >= 6 * len(groups), "the rules")
        return server.query('{__name__=~".+:.+"}') + server.query('ALERTS{alertstate="firing"}')


def old_samples(version, recorded):
    """What rules read of the time before the last two hours: each series' labels, its value, and the sample times."""
    expressions = " ".join(rule["expr"] for group in version.groups for rule in group["rules"])
    now, intervals, reach = int(time.time()), version.intervals(), defaultdict(int)
    end = now - 5 * HOUR // 2
    for name, length in re.findall(r"([\w:]+)\[(\d+[hd])\]", expressions):
        reach[name] = max(reach[name], int(parse_duration(length)))
    for labels, value in recorded:
        if (name := labels["__name__"]) in reach:
            yield labels, value, range(now - reach[name], end, intervals[name])
    compared = re.findall(r"(\w+)\[\w+\] offset 3h", expressions)
    for labels, _ in scraped(version.rack, [now]):
        if labels["__name__"] in compared:
            yield labels, 0, range(now - 3 * HOUR, end, 60)


def write_week(promtool, folder, samples, racks):
    """Put old samples into blocks on disk, of the size that compaction leaves."""
    blocks = defaultdict(list)
    for labels, value, times in samples:
        pairs = ",".join(f'{key}="{text}"' for key, text in labels.items() if key != "__name__")
        for moment in times:
            blocks[moment // (18 * HOUR)].append(f"{labels['__name__']}{{{pairs}}} {value} {moment}\n")
    for lines in blocks.values():
        template, file = "".join(lines).encode(), folder / "week.txt"
        with file.open("wb") as stream:
            stream.writelines(copy(template, rack) for rack in range(racks))
            stream.write(b"# EOF\n")
        create = "tsdb", "create-blocks-from", "--max-block-duration=18h", "openmetrics"
        subprocess.run([promtool, *create, file, folder / "cluster/data"], check=True, stdout=subprocess.DEVNULL)


def write_recorded(server, version, recorded, times, racks):
    chance, intervals = random.Random(0), version.intervals()
    by_interval = defaultdict(list)
    for labels, value in recorded:
        step = intervals[labels.get("alertname", labels["__name__"])]
        moments = [moment for moment in times if moment % step == 0]
        # A constant would compress better than a real ratio does.
        values = {moment: value if value % 1 == 0 else value * chance.uniform(0.9, 1) for moment in moments}
        if values:
            by_interval[range(moments[0], moments[-1] + 1, step)].append((labels, values))
    for moments, series in by_interval.items():
        server.write_copies(series, moments, racks)


def serve(rack, racks):
    """Serve the rest of the pages, for every copy of every host. Returns the scrape job."""
    started = time.monotonic()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            number, host = map(int, self.path.split("/")[1:])
            frame = min(PAST_SAMPLES + int(time.monotonic() - started) // STEP, len(rack[host]) - 1)
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            with suppress(ConnectionError):  # Prometheus hangs up when the scrapes are stopped
                self.wfile.write(copy(rack[host][frame], number))

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket.listen(1024)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    targets = [
        {
            "targets": [f"127.0.0.1:{server.server_port}"],
            "labels": json.loads(copy(json.dumps(target_labels(host)).encode(), number))
            | {"__metrics_path__": f"/{number}/{host}"},
        }
        for number in range(racks)
        for host in range(RACK_HOSTS)
    ]
    return {"job_name": "gpuwarden", "static_configs": targets}


def panel_requests(version, now):
    """What Grafana asks for each panel of the cluster dashboard, over the last hour and with every filter at All."""
    variables = {"__rate_interval": "1m", "__range": "1h", "__interval": f"{STEP}s"}
    requests = defaultdict(list)
    for panel in version.panels:
        for target in panel.get("targets", ()):
            query = re.sub(r"\$\{?([a-z_]+)(:\w+)?\}?", lambda name: variables.get(name[1], ".*"), target["expr"])
            requests[panel["title"]].append(
                ("/api/v1/query", {"query": query, "time": now})
                if target.get("instant")
                else ("/api/v1/query_range", {"query": query, "start": now - HOUR, "end": now, "step": STEP})
            )
    return requests


def watch(server, version, seconds):
    """The times that Prometheus reports for each rule, those that each panel takes meanwhile, and peak memory."""
    rules, panels, memory = defaultdict(dict), defaultdict(list), 0
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(STEP / 2)
        for rule in server.rules():
            if rule["health"] != "ok":
                sys.exit(f"{rule['name']} is not healthy: {rule.get('lastError', rule['health'])}")
            rules[rule["name"]][rule["lastEvaluation"]] = rule["evaluationTime"]
        for title, requests in panel_requests(version, time.time()).items():
            panels[title].append(server.seconds(requests))
        memory = max(memory, server.own_metric("process_resident_memory_bytes"))
    return {name: list(times.values()) for name, times in rules.items()}, panels, memory


def load(programs, options, folder, version, racks):
    say(f"recording one rack of {version.name}")
    recorded = record_one_rack(options.prometheus, folder, version)
    say("writing a week of inventory")
    write_week(options.promtool, folder, old_samples(version, recorded), racks)
    server = Server(programs, options.prometheus, folder / "cluster")
    say(f"writing two hours of recorded series, and {PAST_SAMPLES} raw samples")
    # In parts, because Prometheus refuses what is an hour older than its newest sample.
    times = until_now(2 * HOUR)
    third = len(times) // 3
    for part in times[:third], times[third : 2 * third], times[2 * third :]:
        write_recorded(server, version, recorded, part, racks)
    times = until_now(PAST_SAMPLES * STEP)
    server.write_copies(list(scraped(version.rack, times)), times, racks)
    return server


def measure(server, version, racks, minutes):
    """Print the time of each panel and rule, and return the totals."""
    say(f"scraping and evaluating for {minutes} minutes")
    groups = [group | {"interval": f"{min(interval(group), LONGEST_INTERVAL)}s"} for group in version.groups]
    server.configure(groups, [serve(version.rack, racks)])
    time.sleep(60 * WARM_UP + STEP)
    cpu, start = server.own_metric("process_cpu_seconds_total"), time.monotonic()
    rules, panels, memory = watch(server, version, 60 * (minutes - WARM_UP))
    cores = (server.own_metric("process_cpu_seconds_total") - cpu) / (time.monotonic() - start)

    now, hosts = time.time(), racks * RACK_HOSTS
    [(_, gpus)], [(_, up)] = server.query("cluster:gpuwarden_gpus:count"), server.query("sum(up)")
    if (gpus, up) != (hosts * HOST_GPUS, hosts):
        sys.exit(f"Prometheus sees only {gpus:.0f} GPUs, on {up:.0f} of {hosts} hosts")
    [(_, raw)] = server.query("sum(scrape_samples_scraped)")
    [(_, processes)] = server.query("count(gpuwarden_process_info)")
    [(_, recorded)] = server.query('count({__name__=~".+:.+"})')
    [(_, alerts)] = server.query("count(ALERTS) or vector(0)")
    release = json.loads(server.get("/api/v1/status/buildinfo"))["data"]["version"]
    print(f"\n{version.name} in Prometheus {release}: {gpus:.0f} GPUs, {processes:.0f} processes, {alerts:.0f} alerts")

    say("measuring each query alone, with scrapes and rules stopped")
    expressions = {rule["name"]: rule["query"] for rule in server.rules()}
    server.configure()
    time.sleep(3 * STEP)  # for the stale markers of the stopped scrapes
    alone = {
        name: server.cpu_seconds([("/api/v1/query", {"query": f"count({expression})", "time": now})])
        for name, expression in expressions.items()
    }
    # Of means, because each pass meets a garbage collection in some rule, which medians would hide.
    means, intervals = {name: statistics.mean(times) for name, times in rules.items()}, version.intervals()
    per_minute = {name: mean * 60 / intervals[name] for name, mean in means.items()}
    print_table("Panel, seconds", ["median", "worst"], {t: (statistics.median(s), max(s)) for t, s in panels.items()})
    print_table(
        "Rule, seconds",
        ["a minute", "mean", "worst", "CPU alone"],
        {name: (per_minute[name], means[name], max(rules[name]), alone[name]) for name in rules},
    )
    return {
        "rules": len(rules),
        "seconds of rules a minute": sum(per_minute.values()),
        "CPU seconds of their queries a minute, run alone": sum(alone[name] * 60 / intervals[name] for name in alone),
        "seconds for one evaluation of every rule": sum(means.values()),
        "seconds for the slowest panel": max(map(statistics.median, panels.values())),
        "scraped series a GPU": raw / gpus,
        "recorded series a GPU": recorded / gpus,
        "GiB resident at most": memory / 2**30,
        "cores busy": cores,
    }


def print_table(title, columns, rows, ordered=False):
    """Largest first, unless the rows are already `ordered`."""
    print(f"\n{title:<56}" + "".join(f"{column:>14}" for column in columns))
    for name in rows if ordered else sorted(rows, key=rows.get, reverse=True):
        print(f"{name:<56}" + "".join(f"{value:14.3f}" for value in rows[name]), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="VERSION", help="another checkout's folder, or a git revision")
    parser.add_argument("--hosts", type=int, default=1250, help=f"of {HOST_GPUS} GPUs, in racks of {RACK_HOSTS}")
    parser.add_argument("--minutes", type=int, default=6, choices=range(3, 31), metavar="3..30", help="of scraping")
    parser.add_argument("--prometheus", type=find, default=str(ROOT / ".tools/bin/prometheus3"))
    parser.add_argument("--promtool", type=find, default=str(ROOT / ".tools/bin/promtool3"))
    options = parser.parse_args()
    racks, frames = max(1, math.ceil(options.hosts / RACK_HOSTS)), PAST_SAMPLES + (options.minutes + 2) * 60 // STEP
    versions, totals = [read_version("this tree", ROOT, frames)], []
    if options.against:
        with tempfile.TemporaryDirectory() as name:
            versions.append(read_version(options.against, check_out(options.against, Path(name)), frames))
    for version in versions:
        with tempfile.TemporaryDirectory() as name, Programs(Path(name)) as programs:
            totals.append(measure(load(programs, options, Path(name), version, racks), version, racks, options.minutes))
    columns, rows = [version.name for version in versions], {key: [one[key] for one in totals] for key in totals[0]}
    if options.against:
        columns, rows = [*columns, "ratio"], {key: [our, their, our / their] for key, (our, their) in rows.items()}
    print_table("In all", columns, rows, ordered=True)


if __name__ == "__main__":
    main()
