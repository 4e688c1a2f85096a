"""What `up` and the demo print: plain lines, which suit a log as well as a terminal."""

import errno
import json
import os
import shlex
import sys
import textwrap
import time
from collections.abc import Mapping, Sequence

from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.stack.servers import Stack
from gpuwarden.stack.webhook import Notification
from gpuwarden.text import printable

_FIGURES = {
    "utilization": "cluster:gpuwarden_utilization:ratio_rate5m",
    "slots occupied": "cluster:gpuwarden_slots_occupied:ratio",
    "memory used": "cluster:gpuwarden_memory_used:ratio",
}
_COLDEST_FREE = "bottomk(1, cluster:gpuwarden_temperature_celsius:coldest_free)"


def say(*lines: str) -> None:
    try:
        print(*map(printable, lines), sep="\n", flush=True)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the terminal has hung up


def log(line: str) -> None:
    say(f"{time.strftime('%H:%M:%S')} {line}")


def program() -> str:
    """This program, as another terminal can call it."""
    return "gpuwarden" if sys.argv[0].endswith(".py") else shlex.quote(sys.argv[0])


def introduce(stack: Stack, parts: Mapping[str, str], commands: Sequence[str]) -> None:
    """`commands` are suggested with the address of Prometheus."""
    parts = {"Prometheus": stack.prometheus_url, "Alertmanager": stack.alertmanager_url, **parts}
    say("", *(f"  {name:14}{about}" for name, about in parts.items()), "", "In another terminal, try:")
    say(*(f"  {program()} {command} --prometheus {stack.prometheus_url}" for command in commands))


def summarize(prometheus: PrometheusClient) -> None:
    figures = [f"{name} {value:.0%}" for name, series in _FIGURES.items() for _, value in prometheus.query(series)]
    coldest = [f"{_place(labels)} at {value:.0f} C" for labels, value in prometheus.query(_COLDEST_FREE)]
    log(f"Cluster {', '.join(figures) or 'unknown'}; coldest free GPU: {coldest[0] if coldest else 'none'}")


def report_targets(prometheus: PrometheusClient, patient: bool) -> bool:
    """Say which hosts answer. While `patient`, do so only once Prometheus has tried them all."""
    targets = json.loads(prometheus.get("/api/v1/targets", state="active"))["data"]["activeTargets"]
    if patient and (not targets or any(target["health"] == "unknown" for target in targets)):
        return False
    down = [target for target in targets if target["health"] == "down"]
    up = sum(target["health"] == "up" for target in targets)
    log(f"Hosts that answer: {up} of {len(targets)}" if targets else "There is no host to watch: see --hosts")
    for target in down[:10]:
        say(f"{'':9}{target['labels']['instance']}: {target['lastError']}")
    if down:
        say(f"{'':9}An exporter answers other hosts once it is started with --web.listen-address=:10400")
    return True


def show(notification: Notification) -> None:
    receiver, firing, labels, annotations = notification
    copy = receiver.startswith("owner")
    to = f"its owner, {labels.get('user')}" if copy else receiver
    place = f" on {_place(labels)}" if "instance" in labels else ""
    log(f"{'FIRING' if firing else 'RESOLVED'} {labels.get('alertname', 'alert')}{place}, for {to}")
    if firing and not copy:
        for line in textwrap.wrap(annotations.get("description", ""), 90):
            say(f"{'':9}{line}")


def _place(labels: dict[str, str]) -> str:
    return labels.get("instance", "") + (f" GPU {labels['gpu']}" if "gpu" in labels else "")
