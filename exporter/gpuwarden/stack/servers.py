"""Starts the exporters, Prometheus and Alertmanager, and joins them up."""

import json
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from gpuwarden import shipped
from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.policy.file import load_policy
from gpuwarden.simulator.demo_cluster import HOSTS
from gpuwarden.simulator.scenario import parse_yaml
from gpuwarden.stack import backfill, hasten
from gpuwarden.stack.programs import PATIENCE, Programs, answers, free_addresses
from gpuwarden.stack.webhook import Receiver

_RULE_FILES = "rules/recording.yml", "rules/alerts.yml"


class Stack:
    """Everything lives in `folder`. `labels` go on every target."""

    def __init__(self, folder: Path, programs: Programs, receiver: Receiver, labels: Mapping[str, str]) -> None:
        self.folder, self.programs, self.receiver, self._labels = folder, programs, receiver, labels
        self._prometheus, self._alertmanager, *exporters = free_addresses(2 + len(HOSTS))
        self.exporters = dict(zip(HOSTS, exporters, strict=True))
        self.prometheus_url, self.alertmanager_url = f"http://{self._prometheus}", f"http://{self._alertmanager}"
        self.prometheus = PrometheusClient(self.prometheus_url, timeout=PATIENCE, direct=True)
        self._past = backfill.times_until(int(time.time()))
        self._files = shipped.site_files(folder)

    def start(self, prometheus: str, alertmanager: str) -> None:
        for name, text in self._files.items():
            shipped.write(self.folder / name, text)
        self._start_prometheus(prometheus)
        self._start_alertmanager(alertmanager)
        self._show_hosts_at(0)
        for host in HOSTS:
            self._start_exporter(host)
        self._load_history()
        for host, address in self.exporters.items():
            self._wait_for(host, address)
        self._wait_for("alertmanager", self._alertmanager)
        self.advance()
        self._go_live()

    def advance(self) -> None:
        """Bring the simulated hosts up to the present."""
        self._show_hosts_at(time.time() - self._past[-1])

    def scenario_file(self, host: str) -> Path:
        return self.folder / f"hosts/{host}.yml"

    def _show_hosts_at(self, now: float) -> None:
        for name, host in HOSTS.items():
            self._write(self.scenario_file(name), host.scenario(now))

    def _start_prometheus(self, program: str) -> None:
        # It takes no sample that is older than a series' newest, so scrapes and rules wait until the history is in.
        flags = (
            f"--config.file={self._write('prometheus.yml', {})}",
            f"--web.listen-address={self._prometheus}",
            f"--web.external-url={self.prometheus_url}",
            "--web.enable-remote-write-receiver",
            f"--storage.tsdb.path={self.folder / 'data/prometheus'}",
            "--storage.tsdb.min-block-duration=24h",  # samples may be half of this old
            "--rules.alert.resend-delay=5s",
        )
        self.programs.start("prometheus", [program, *flags])

    def _start_alertmanager(self, program: str) -> None:
        config = hasten.alertmanager(self._shipped("alertmanager.yml"), self.receiver.url)
        flags = (
            f"--config.file={self._write('alertmanager.yml', config)}",
            f"--web.listen-address={self._alertmanager}",
            f"--web.external-url={self.alertmanager_url}",
            "--cluster.listen-address=",
            f"--storage.path={self.folder / 'data/alertmanager'}",
        )
        self.programs.start("alertmanager", [program, *flags])

    def _start_exporter(self, host: str) -> None:
        policy = {"defaults": {**HOSTS[host].policy, "idle_limit": hasten.IDLE_LIMIT}}
        flags = (
            f"--web.listen-address={self.exporters[host]}",
            f"--collector.interval={hasten.INTERVAL}",
            f"--policy.file={self._write(self._policy_file(host), policy)}",
        )
        env = {"GPUWARDEN_SIMULATE": str(self.scenario_file(host))}
        self.programs.start(host, [sys.executable, "-m", "gpuwarden", "serve", *flags], env)

    def _load_history(self) -> None:
        (job,) = self._shipped("prometheus.yml")["scrape_configs"]
        for name, host in HOSTS.items():
            target = {"job": job["job_name"], "instance": name, **self._labels}
            policy = load_policy(str(self._policy_file(name)))
            series = backfill.scrapes(host, self.scenario_file(name), policy, target, self._past)
            self._wait_for("prometheus", self._prometheus)
            self.prometheus.write(series, self._past)
        for name in _RULE_FILES:
            backfill.evaluate(self.prometheus, self._shipped(name)["groups"], self._past)

    def _go_live(self) -> None:
        for name in _RULE_FILES:
            self._write(name, hasten.rules(self._shipped(name)))
        config = hasten.prometheus(self._shipped("prometheus.yml"), self._alertmanager, self.exporters, self._labels)
        self._write("prometheus.yml", config)
        self.programs.signal("prometheus", signal.SIGHUP)

    def _wait_for(self, name: str, address: str) -> None:
        self.programs.wait_until(partial(answers, f"http://{address}/-/ready"), name)

    def _policy_file(self, host: str) -> Path:
        return self.folder / f"hosts/{host}.policy.yml"

    def _shipped(self, name: str) -> Any:
        return parse_yaml(self._files[name].encode())

    def _write(self, name: str | Path, content: object) -> Path:
        """In one step, since a running program may be reading it."""
        path = self.folder / name
        draft = path.with_suffix(".draft")
        shipped.write(draft, json.dumps(content, indent=1, ensure_ascii=False))
        return draft.replace(path)


@contextmanager
def running(folder: Path, prometheus: str, alertmanager: str, labels: Mapping[str, str]) -> Iterator[Stack]:
    with Receiver() as receiver, Programs(folder) as programs:
        stack = Stack(folder, programs, receiver, labels)
        stack.start(prometheus, alertmanager)
        yield stack
