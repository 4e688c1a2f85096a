"""Reads several hosts' exporters at once, with no Prometheus."""

import math
import re
import threading
import time
from collections.abc import Collection, Sequence
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from gpuwarden.cluster.prometheus import PrometheusClient, PrometheusError, Sample
from gpuwarden.errors import ConfigError
from gpuwarden.text import printable

PORT, TIMEOUT, MOST_HOSTS = 10400, 3.0, 500


def read_exporters(hosts: Sequence[str], metrics: Collection[str]) -> list[tuple[str, list[Sample] | str]]:
    """Each host's name, with its samples of these metrics or with why there are none."""
    if not 0 < len(hosts) <= MOST_HOSTS:
        raise ConfigError(f"--hosts: name from 1 to {MOST_HOSTS} hosts, as in node1,node2:10400")
    clients = [_client(host) for host in hosts]
    answers: list[list[Sample] | str] = [f"no answer within {TIMEOUT:g} s"] * len(hosts)

    def read(number: int) -> None:
        try:
            answers[number] = _samples(clients[number].get("/metrics"), metrics) or "not a gpuwarden exporter"
        except PrometheusError as error:
            answers[number] = str(error).replace(f"cannot query {clients[number].url}", "no answer")
        except (ValueError, LookupError):
            answers[number] = "not a gpuwarden exporter"

    # A socket's timeout covers neither a name lookup nor a trickling reply, so the threads are left behind if need be.
    threads = [threading.Thread(target=read, args=[number], daemon=True) for number in range(len(hosts))]
    deadline = time.monotonic() + TIMEOUT
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    names = [urlsplit(client.url).netloc.removesuffix(f":{PORT}") for client in clients]
    return list(zip(names, answers, strict=True))


def _client(host: str) -> PrometheusClient:
    if "://" not in host and not re.search(r":[0-9]*$|/", host.rpartition("@")[2]):
        host = f"{host}:{PORT}"
    try:
        return PrometheusClient(host.removesuffix("/metrics"), TIMEOUT, direct=True)
    except ConfigError:
        raise ConfigError(f"--hosts: {host.rpartition('@')[2]!r} is not a name, NAME:PORT or a URL") from None


def _samples(page: bytes, metrics: Collection[str]) -> list[Sample]:
    starts = tuple(f"{metric}{end}" for metric in metrics for end in "{ ")
    lines = "".join(f"{line}\n" for line in page.decode(errors="replace").split("\n") if line.startswith(starts))
    return [
        Sample({key: printable(text) for key, text in sample.labels.items()} | {"__name__": sample.name}, sample.value)
        for family in text_string_to_metric_families(lines)
        for sample in family.samples
        if math.isfinite(sample.value)
    ]
