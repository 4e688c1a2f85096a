"""Works out what Prometheus scrapes, and which Alertmanager it tells."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpuwarden.cluster.exporters import PORT
from gpuwarden.host.identity import hostname
from gpuwarden.stack import config_text
from gpuwarden.stack.options import LOOPBACK_NAMES, Options

FILE = "prometheus.yml"
SHIPPED_TARGET = f"127.0.0.1:{PORT}"

_SHIPPED_ALERTMANAGER = {f"{name}:9093" for name in LOOPBACK_NAMES}


def file_text(shipped_text: str, options: Options) -> str:
    return shipped_text.replace(json.dumps([SHIPPED_TARGET]), json.dumps(options.targets or [SHIPPED_TARGET]))


def read(folder: Path, alertmanager: str, hosts: Sequence[str]) -> dict[str, Any]:
    """The folder's configuration, with any of `hosts` that it lacks, and our Alertmanager unless it names another."""
    config = config_text.read(folder / FILE)
    listed = {target for group in _scraped(config) for target in group["targets"]}
    if lacking := [host for host in hosts if host not in listed]:
        _our_job(config).setdefault("static_configs", []).append({"targets": lacking})
    alerting = config.setdefault("alerting", {})
    if not alerting.get("alertmanagers"):
        alerting["alertmanagers"] = [{"static_configs": [{"targets": [alertmanager]}]}]
    for group in _groups(alerting["alertmanagers"]):
        group["targets"] = [alertmanager if one in _SHIPPED_ALERTMANAGER else one for one in group["targets"]]
    return config


def use_local_exporter(config: dict[str, Any], address: str) -> None:
    """Scrape it once, under the host's name, by whichever names the file or --hosts has it."""
    name = hostname().lower()
    names, ports = (*LOOPBACK_NAMES, name, name.partition(".")[0]), (PORT, address.rpartition(":")[2])
    aliases = {f"{name}:{port}" for name in names for port in ports}
    jobs = config.get("scrape_configs", ())
    listings = [(job, group) for job in jobs for group in _groups([job]) if aliases & set(group["targets"])]
    job, group = listings[0] if listings else (_our_job(config), {})
    for target in aliases:
        remove(config, target)
    labels = {"instance": hostname(), **group.get("labels", {}), "__scheme__": "http"}  # the job may use TLS
    job.setdefault("static_configs", []).append({"targets": [address], "labels": labels})


def remove(config: dict[str, Any], target: str) -> None:
    for group in _scraped(config):
        group["targets"] = [one for one in group["targets"] if one != target]


def _scraped(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return _groups(config.get("scrape_configs", ()))


def _groups(jobs: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for group in (group for job in jobs for group in job.get("static_configs", ())):
        if isinstance(group.setdefault("targets", []), str):
            group["targets"] = [group["targets"]]
        yield group


def _our_job(config: dict[str, Any]) -> dict[str, Any]:
    jobs: list[dict[str, Any]] = config.setdefault("scrape_configs", [])
    if not any(job["job_name"].startswith("gpuwarden") for job in jobs):
        jobs.append({"job_name": "gpuwarden"})
    return next(job for job in jobs if job["job_name"].startswith("gpuwarden"))
