"""Gives Prometheus a past: the cluster run through the real exporter code on a made-up clock, then the rules."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.cluster.remote_write import Labels, Series
from gpuwarden.model import Moment
from gpuwarden.nvidia.plan import EXPORTER_PLAN
from gpuwarden.policy.limits import Policy
from gpuwarden.simulator.demo_cluster import DemoHost
from gpuwarden.stack.simulated_exporter import SimulatedExporter
from gpuwarden.units import parse_duration

STEP, LENGTH = 60, 6 * 3600


def times_until(end: int) -> range:
    return range(end - LENGTH, end + 1, STEP)


def scrapes(host: DemoHost, scenario_file: Path, policy: Policy, target: Labels, times: range) -> list[Series]:
    """What Prometheus would have stored. The UUIDs come from the file's name, so the live exporter's are the same."""
    plan, start = EXPORTER_PLAN._replace(interval=times.step), Moment(*[times[0]] * 3)
    pages = {}
    with closing(SimulatedExporter(scenario_file, plan, policy, start)) as exporter:
        for now in times:
            scenario = host.scenario(now - times[-1])
            # At the usual spacing, the driver's buffer would reach back over only a quarter of a step.
            exporter.machine.load(scenario | {"gpus": [gpu | {"sample_spacing": 1} for gpu in scenario["gpus"]]})
            pages[now] = exporter.page()
            exporter.advance(times.step)
    return stored(pages, target)


def stored(pages: Mapping[int, bytes], target: Labels) -> list[Series]:
    """The series that come of scraping these pages, by time, from one target."""
    found = {"up": dict.fromkeys(pages, 1.0)} | values_by_series(pages)
    return [(_parse_labels(series) | target, values) for series, values in found.items()]


def values_by_series(pages: Mapping[int, bytes]) -> dict[str, dict[int, float]]:
    """A series is named as on the page, labels and all."""
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for time, page in pages.items():
        for line in page.decode().splitlines():
            if not line.startswith("#"):
                series, _, value = line.rpartition(" ")
                found[series][time] = float(value)
    return found


def evaluate(prometheus: PrometheusClient, groups: Iterable[Any], times: range) -> None:
    """Store what the rules would have. They go in order, since later ones read the results of earlier ones."""
    for rule in (rule for group in groups for rule in group["rules"]):
        results = prometheus.query_range(rule["expr"], times)
        added = rule.get("labels", {})
        if "record" in rule:
            series = [(labels | added | {"__name__": rule["record"]}, values) for labels, values in results]
        else:
            added = added | {"__name__": "ALERTS", "alertname": rule["alert"], "alertstate": "firing"}
            wait = math.ceil(parse_duration(rule.get("for", "0")) / times.step)
            series = [(labels | added, _firing(values, wait, times.step)) for labels, values in results]
        prometheus.write(series, times)


def _firing(true_at: Mapping[int, float], wait: int, step: int) -> dict[int, float]:
    return {time: 1 for time in true_at if all(time - back * step in true_at for back in range(wait + 1))}


def _parse_labels(series: str) -> Labels:
    (family,) = text_string_to_metric_families(f"{series} 0\n")
    (sample,) = family.samples
    return {"__name__": sample.name} | {name: text for name, text in sample.labels.items() if text}
