"""Times the rules and the cluster dashboard in a real Prometheus that holds 10,000 GPUs. docs/scale.md has the method.

One rack of simulated hosts goes through the real exporter code, and is copied until the cluster is full.
Exits with status 1 if a limit is missed.
"""

import argparse
import json
import math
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
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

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
ALL_RULES_LIMIT, RULE_LIMIT, PANEL_LIMIT = 4.0, 0.75, 1.0  # seconds
STEP, HOUR = 15, 3600
RACK_HOSTS, HOST_GPUS = 10, 8
PAST_SAMPLES = 80  # raw ones, which fill Prometheus's chunks by more than their average
# Stands for the rack's number. That has the same length, so a copy can be made in the encoded bytes.
RACK = "facefeed"
PLAN = EXPORTER_PLAN._replace(interval=STEP)
# Half of the hosts have a policy, since the rules treat the two kinds differently.
POLICIES = Policy(), Policy((Rule({}, {"compute_mode": ComputeMode.DEFAULT, "max_users": 1, "idle_limit": 300}),))


def say(text):
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def instance(host):
    return f"rack-{RACK}-host-{host}"


def target_labels(host):
    return {"job": "gpuwarden", "cluster": "main", "instance": instance(host)}


def copy(template, rack):
    return template.replace(RACK.encode(), b"%08d" % rack)


def scenario(host, frame, chance):
    """H100s with 18 NVLinks each, and 11 processes. One host in ten has an idle job and a slow leak."""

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


@cache
def rule_groups():
    files = ROOT / "rules/recording.yml", ROOT / "rules/alerts.yml"
    return [group for file in files for group in yaml.safe_load(file.read_text())["groups"]]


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

    def cost(self, requests, repeats=4):
        """Mean wall and CPU time, for a server that has nothing else to do. The second includes garbage collection."""
        start = self.own_metric("process_cpu_seconds_total")
        wall = self.seconds(requests * repeats)
        return wall / repeats, (self.own_metric("process_cpu_seconds_total") - start) / repeats


def record_one_rack(program, folder, rack):
    """The labels and value of each series that the rules record for one rack, and of its alerts."""
    with Programs(folder) as programs:
        server, times = Server(programs, program, folder / "rack"), until_now(PAST_SAMPLES * STEP)
        for batch in batched(list(scraped(rack, times))):
            server.write(batch, times)
        groups = hasten.rules({"groups": rule_groups()})["groups"]
        server.configure(groups)
        rounds = "prometheus_rule_group_iterations_total"
        programs.wait_until(lambda: server.own_metric(rounds) >= 6 * len(groups), "the rules")
        return server.query('{__name__=~".+:.+"}') + server.query('ALERTS{alertstate="firing"}')


def recording_intervals():
    """Seconds between samples, by recorded name."""
    intervals = {"ALERTS": STEP}
    for group in rule_groups():
        interval = int(parse_duration(group.get("interval", str(STEP))))
        intervals |= {rule["record"]: interval for rule in group["rules"] if "record" in rule}
    return intervals


def write_week(promtool, folder, recorded, racks):
    """Put the series that rules read over days into blocks on disk, of the size that compaction leaves."""
    expressions = " ".join(rule["expr"] for group in rule_groups() for rule in group["rules"])
    names, intervals = set(re.findall(r"([\w:]+)\[\d+d\]", expressions)), recording_intervals()
    end, block = int(time.time()) - 3 * HOUR, 18 * HOUR
    for start in range((end - 7 * 24 * HOUR) // block * block, end, block):
        lines = []
        for labels, value in recorded:
            if (name := labels["__name__"]) in names:
                pairs = ",".join(f'{key}="{text}"' for key, text in labels.items() if key != "__name__")
                times = range(start, min(start + block, end), intervals[name])
                lines += [f"{name}{{{pairs}}} {value} {moment}\n" for moment in times]
        template, file = "".join(lines).encode(), folder / "week.txt"
        file.write_bytes(b"".join(copy(template, rack) for rack in range(racks)) + b"# EOF\n")
        create = "tsdb", "create-blocks-from", "--max-block-duration=18h", "openmetrics"
        subprocess.run([promtool, *create, file, folder / "cluster/data"], check=True, stdout=subprocess.DEVNULL)


def write_recorded(server, recorded, times, racks):
    chance, intervals = random.Random(0), recording_intervals()
    series = []
    for labels, value in recorded:
        moments = [moment for moment in times if moment % intervals[labels["__name__"]] == 0]
        # A constant would compress better than a real ratio does.
        values = {moment: value if value % 1 == 0 else value * chance.uniform(0.9, 1) for moment in moments}
        if values:
            series.append((labels, values))
    server.write_copies(series, times, racks)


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


@cache
def cluster_panels():
    top = json.loads((ROOT / "dashboards/cluster.json").read_text())["panels"]
    return [panel for row in top for panel in (row, *row.get("panels", ()))]


def panel_requests(now):
    """What Grafana asks for each panel of the cluster dashboard, over the last hour and with every filter at All."""
    variables = {"__rate_interval": "1m", "__range": "1h", "__interval": f"{STEP}s"}
    requests = defaultdict(list)
    for panel in cluster_panels():
        for target in panel.get("targets", ()):
            query = re.sub(r"\$\{?([a-z_]+)(:\w+)?\}?", lambda name: variables.get(name[1], ".*"), target["expr"])
            requests[panel["title"]].append(
                ("/api/v1/query", {"query": query, "time": now})
                if target.get("instant")
                else ("/api/v1/query_range", {"query": query, "start": now - HOUR, "end": now, "step": STEP})
            )
    return requests


def watch(server, seconds):
    """The times that Prometheus reports for each rule, those that each panel takes meanwhile, and peak memory."""
    rules, panels, memory = defaultdict(dict), defaultdict(list), 0
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(STEP / 2)
        for rule in server.rules():
            if rule["health"] != "ok":
                sys.exit(f"{rule['name']} is not healthy: {rule.get('lastError', rule['health'])}")
            rules[rule["name"]][rule["lastEvaluation"]] = rule["evaluationTime"]
        for title, requests in panel_requests(time.time()).items():
            panels[title].append(server.seconds(requests))
        memory = max(memory, server.own_metric("process_resident_memory_bytes"))
    return {name: list(times.values()) for name, times in rules.items()}, panels, memory


def report(title, wall, alone, limit):
    """Print a table, slowest first, and return whether every median is within the limit."""
    medians = {name: statistics.median(times) for name, times in wall.items()}
    print(f"\n{title + ', seconds':<56}{'median':>8}{'worst':>8}{'alone':>8}{'CPU':>8}   (limit: {limit})")
    for name in sorted(medians, key=medians.get, reverse=True):
        print(f"{name:<56}{medians[name]:8.3f}{max(wall[name]):8.3f}{alone[name][0]:8.3f}{alone[name][1]:8.3f}")
    return max(medians.values()) <= limit


def load(programs, options, folder, rack, racks):
    say("recording one rack")
    recorded = record_one_rack(options.prometheus, folder, rack)
    say("writing a week of inventory")
    write_week(options.promtool, folder, recorded, racks)
    server = Server(programs, options.prometheus, folder / "cluster")
    say(f"writing two hours of recorded series, and {PAST_SAMPLES} raw samples")
    # In parts, because Prometheus refuses what is an hour older than its newest sample.
    times = until_now(2 * HOUR)
    third = len(times) // 3
    for part in times[:third], times[third : 2 * third], times[2 * third :]:
        write_recorded(server, recorded, part, racks)
    times = until_now(PAST_SAMPLES * STEP)
    server.write_copies(list(scraped(rack, times)), times, racks)
    return server


def measure(server, rack, racks, minutes):
    say(f"scraping and evaluating for {minutes} minutes")
    # The inventory's turn would not come in time, so it runs each minute, and counts in full.
    groups = [group | {"interval": "1m"} if "interval" in group else group for group in rule_groups()]
    server.configure(groups, [serve(rack, racks)])
    time.sleep(60 * (minutes - 2) + STEP)
    cpu, start = server.own_metric("process_cpu_seconds_total"), time.monotonic()
    rules, panels, memory = watch(server, 120)
    cores = (server.own_metric("process_cpu_seconds_total") - cpu) / (time.monotonic() - start)

    now, hosts = time.time(), racks * RACK_HOSTS
    [(_, gpus)], [(_, up)] = server.query("cluster:gpuwarden_gpus:count"), server.query("sum(up)")
    [(_, raw)] = server.query("sum(scrape_samples_scraped)")
    [(_, processes)] = server.query("count(gpuwarden_process_info)")
    [(_, recorded)] = server.query('count({__name__=~".+:.+"})')
    [(_, firing)] = server.query('count(ALERTS{alertstate="firing"}) or vector(0)')
    version = json.loads(server.get("/api/v1/status/buildinfo"))["data"]["version"]
    print(f"Prometheus {version}: {gpus:.0f} GPUs, {up:.0f} of {hosts} hosts up, {processes:.0f} processes")
    print(f"{raw:.0f} scraped series ({raw / gpus:.1f} a GPU), {recorded:.0f} recorded, {firing:.0f} alerts firing")
    print(f"{memory / 2**30:.2f} GiB resident at most, {cores:.2f} cores busy")

    say("measuring each query alone, with scrapes and rules stopped")
    expressions = {rule["name"]: rule["query"] for rule in server.rules()}
    server.configure()
    time.sleep(3 * STEP)  # for the stale markers of the stopped scrapes
    rules_alone = {
        name: server.cost([("/api/v1/query", {"query": f"count({expression})", "time": now})])
        for name, expression in expressions.items()
    }
    panels_alone = {title: server.cost(requests) for title, requests in panel_requests(now).items()}
    within = [report("Panel", panels, panels_alone, PANEL_LIMIT), report("Rule", rules, rules_alone, RULE_LIMIT)]
    # Of means, because each pass meets a garbage collection in some rule, which medians would hide.
    total = sum(map(statistics.mean, rules.values()))
    wall, cpu = map(sum, zip(*rules_alone.values(), strict=True))
    print(f"\nAll {len(rules)} rules: {total:.2f} s; alone {wall:.2f} s, CPU {cpu:.2f} s   (limit: {ALL_RULES_LIMIT})")
    return all(within) and total <= ALL_RULES_LIMIT and (gpus, up) == (hosts * HOST_GPUS, hosts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1250, help=f"of {HOST_GPUS} GPUs, in racks of {RACK_HOSTS}")
    parser.add_argument("--minutes", type=int, default=7, choices=range(3, 31), metavar="3..30", help="of scraping")
    parser.add_argument("--prometheus", type=find, default=str(ROOT / ".tools/bin/prometheus3"))
    parser.add_argument("--promtool", type=find, default=str(ROOT / ".tools/bin/promtool3"))
    options = parser.parse_args()
    racks = max(1, math.ceil(options.hosts / RACK_HOSTS))
    say("simulating one rack")
    rack = [simulate(host, PAST_SAMPLES + (options.minutes + 2) * 60 // STEP) for host in range(RACK_HOSTS)]
    with tempfile.TemporaryDirectory() as name, Programs(Path(name)) as programs:
        server = load(programs, options, Path(name), rack, racks)
        passed = measure(server, rack, racks, options.minutes)
    print("\nWithin the limits" if passed else "\nA limit was missed")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
