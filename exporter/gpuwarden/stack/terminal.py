"""What the demo prints: plain lines, which suit a log as well as a terminal."""

import shlex
import sys
import textwrap
import time

from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.simulator.demo_cluster import HOSTS
from gpuwarden.stack import backfill
from gpuwarden.stack.servers import Stack
from gpuwarden.stack.webhook import Notification
from gpuwarden.text import printable
from gpuwarden.units import format_duration

_FIGURES = {
    "utilization": "cluster:gpuwarden_utilization:ratio_rate5m",
    "slots occupied": "cluster:gpuwarden_slots_occupied:ratio",
    "memory used": "cluster:gpuwarden_memory_used:ratio",
}
_COLDEST_FREE = "bottomk(1, cluster:gpuwarden_temperature_celsius:coldest_free)"


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)


def announce() -> None:
    gpus = sum(host.gpus for host in HOSTS.values())
    say(f"Simulating {gpus} GPUs on {len(HOSTS)} hosts, starting with their last {format_duration(backfill.LENGTH)}...")


def introduce(stack: Stack, grafana: str) -> None:
    addresses = {"Prometheus": stack.prometheus_url, "Alertmanager": stack.alertmanager_url, "Grafana": grafana}
    addresses |= {host: f"http://{address}" for host, address in stack.exporters.items()}
    program = "gpuwarden" if sys.argv[0].endswith(".py") else shlex.quote(sys.argv[0])
    say(
        "",
        *(f"  {name:14}{address}" for name, address in addresses.items()),
        "",
        "In another terminal, try:",
        f"  {program} status --prometheus {stack.prometheus_url}",
        f"  GPUWARDEN_SIMULATE={shlex.quote(str(stack.scenario_file(next(iter(HOSTS)))))} {program} status",
        "",
        "Notifications follow as Alertmanager delivers them. Ctrl-C stops everything.",
        "",
    )


def summarize(prometheus: PrometheusClient) -> None:
    figures = [f"{name} {value:.0%}" for name, series in _FIGURES.items() for _, value in prometheus.query(series)]
    coldest = [f"{_place(labels)} at {value:.0f} C" for labels, value in prometheus.query(_COLDEST_FREE)]
    _log(f"Cluster {', '.join(figures) or 'unknown'}; coldest free GPU: {coldest[0] if coldest else 'none'}")


def show(notification: Notification) -> None:
    receiver, firing, labels, annotations = notification
    to = f"its owner, {labels.get('user')}" if receiver == "owner" else receiver
    _log(f"{'FIRING' if firing else 'RESOLVED'} {labels['alertname']} on {_place(labels)}, sent to {to}")
    if firing and receiver != "owner":  # the owner's is a copy
        for line in textwrap.wrap(annotations.get("description", ""), 90):
            say(f"{'':9}{line}")


def _place(labels: dict[str, str]) -> str:
    return labels.get("instance", "") + (f" GPU {labels['gpu']}" if "gpu" in labels else "")


def _log(line: str) -> None:
    say(f"{time.strftime('%H:%M:%S')} {line}")
