"""The stack of the demo: `up` over simulated hosts, with a past, and with short waits."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuwarden import files
from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.policy.file import load_policy
from gpuwarden.simulator.demo_cluster import HOSTS
from gpuwarden.simulator.scenario import parse_yaml
from gpuwarden.stack import backfill, channels, grafana, hasten, targets
from gpuwarden.stack.programs import PATIENCE, free_addresses
from gpuwarden.stack.servers import Stack
from gpuwarden.stack.site import Site
from gpuwarden.units import format_duration

FINISHED_JOB = "4242"
_GPUS = sum(host.gpus for host in HOSTS.values())
SUBJECT = f"{_GPUS} GPUs on {len(HOSTS)} hosts, starting with their last {format_duration(backfill.LENGTH)}"

_RULE_FILES = "rules/recording.yml", "rules/alerts.yml"
_FLAGS = (
    "--web.enable-remote-write-receiver",
    "--storage.tsdb.min-block-duration=24h",  # samples may be half of this old
    "--rules.alert.resend-delay=5s",
)


class DemoStack(Stack):
    """Everything lives in `folder`. `labels` go on every target."""

    def __init__(self, folder: Path, labels: Mapping[str, str]) -> None:
        servers = "prometheus", "alertmanager", "grafana"
        free = iter(free_addresses(len(servers) + len(HOSTS)))
        super().__init__(Site(folder, {f"{name}_port": next(free).partition(":")[2] for name in servers}))
        self.prometheus = PrometheusClient(self.prometheus_url, timeout=PATIENCE, direct=True)
        self._addresses, self._labels = dict(zip(HOSTS, free, strict=True)), labels
        self._past, self._live = backfill.times_until(int(time.time())), False

    def start(self, prometheus: str, alertmanager: str, *prometheus_flags: str) -> None:
        self.site.refresh()
        (self.folder / "hosts").mkdir()
        self._show_hosts_at(0)
        for host, address in self._addresses.items():
            policy = {"defaults": {**HOSTS[host].policy, "idle_limit": hasten.IDLE_LIMIT}}
            self._write(self._policy_file(host), policy)
            Path(f"{self.scenario_file(host)}.kmsg").touch()  # its kernel log
            flags = f"--collector.interval={hasten.INTERVAL}", f"--policy.file={self._policy_file(host)}"
            # This host may have a real enforcer, whose warnings are no part of the demo.
            env = {
                "GPUWARDEN_SIMULATE": str(self.scenario_file(host)),
                "GPUWARDEN_ENFORCER_DIRECTORY": str(self.folder),
            }
            self.start_exporter(host, address, flags, env)
        self._write(channels.FILE, hasten.alertmanager(self._read(channels.FILE)))
        self._write(grafana.DATA_SOURCE, hasten.data_source(self._read(grafana.DATA_SOURCE), backfill.STEP))
        super().start(prometheus, alertmanager, *_FLAGS, *prometheus_flags)
        self._load_history()
        for host, address in self.exporters.items():
            self.wait_for(host, address)
        self.advance()
        self._go_live()

    def prometheus_config(self) -> dict[str, Any]:
        # It takes no sample that is older than a series' newest, so scrapes and rules wait until the history is in.
        return super().prometheus_config() if self._live else {}

    def advance(self) -> None:
        """Bring the simulated hosts up to the present."""
        self._show_hosts_at(time.time() - self._past[-1])

    def scenario_file(self, host: str) -> Path:
        return self.folder / f"hosts/{host}.yml"

    def _show_hosts_at(self, now: float) -> None:
        for name, host in HOSTS.items():
            self._write(self.scenario_file(name), host.scenario(now))

    def _load_history(self) -> None:
        (job,) = self._read(targets.FILE)["scrape_configs"]
        for name, host in HOSTS.items():
            target = {"job": job["job_name"], "instance": name, **self._labels}
            policy = load_policy(str(self._policy_file(name)))
            series = backfill.scrapes(host, self.scenario_file(name), policy, target, self._past)
            self.prometheus.write(series, self._past)
        for name in _RULE_FILES:
            backfill.evaluate(self.prometheus, self._read(name)["groups"], self._past)

    def _go_live(self) -> None:
        for name in _RULE_FILES:
            self._write(name, hasten.rules(self._read(name)))
        self._write(targets.FILE, hasten.prometheus(self._read(targets.FILE), self.exporters, self._labels))
        self._live = True
        self.reload()

    def _policy_file(self, host: str) -> Path:
        return self.folder / f"hosts/{host}.policy.yml"

    def _read(self, name: str) -> Any:
        return parse_yaml((self.folder / name).read_bytes())

    def _write(self, name: str | Path, content: object) -> None:
        files.replace(self.folder / name, json.dumps(content, indent=1, ensure_ascii=False))
