"""Measures one exporter at its defaults."""

import gzip
import http.client
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from load import Load
from usage import cpu_seconds, family, memory_mib

SCRAPE_INTERVAL = 15
CPU = "CPU per 15 s, ms"
_SETTLING = 14  # start-up, the CUDA probe included, is over by then and is timed apart


class Exporter(NamedTuple):
    command: Callable[[int], list[str]]  # for a port
    temperature: bytes  # a metric that shows that readings have arrived
    utilization: Callable[[str], tuple[float, float, float]]  # from a scrape: the mean, and the time that it is about


def value(text: str, metric: str) -> float:
    return float(re.search(rf"^{metric}(?:{{.*}})? (\S+)$", text, re.M)[1])


def measure(exporter: Exporter, gpus: int, seconds: float, load: Load) -> dict[str, float]:
    starts, errors = [], []
    for _ in range(9):
        with _running(exporter, gpus) as (_, _, start_up):
            starts.append(start_up)

    def check(page: str) -> None:
        if load.running and load.bursty:
            mean, start, end = exporter.utilization(page)
            errors.append(abs(mean - load.mean(start, end)))

    with _running(exporter, gpus) as (pid, port, _):
        cpu, page = _keep_scraping(pid, port, seconds, check)
        figures = {
            CPU: cpu,
            "Memory, MiB PSS": memory_mib(family(pid)),
            "Scrape on a new connection, median ms": 1000 * statistics.median(_time_scrape(port) for _ in range(300)),
            "Start to first readings, median ms": 1000 * statistics.median(starts),
            "Series": len(re.findall(r"^\w", page, re.M)),
        }
    return figures | ({"Error in utilization, mean points": 100 * statistics.mean(errors)} if errors else {})


def cpu_alone(exporter: Exporter, gpus: int, seconds: float) -> float:
    with _running(exporter, gpus) as (pid, port, _):
        return _keep_scraping(pid, port, seconds, check=lambda page: None)[0]


def _keep_scraping(pid: int, port: int, seconds: float, check: Callable[[str], None]) -> tuple[float, str]:
    """Milliseconds of CPU for each scrape interval, and the last page."""
    time.sleep(_SETTLING)
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        page, rounds = _scrape_as_prometheus(connection), round(seconds / SCRAPE_INTERVAL)
        started, cpu = time.monotonic(), cpu_seconds(pid)
        for number in range(1, rounds + 1):
            time.sleep(started + number * SCRAPE_INTERVAL - time.monotonic())
            check(page := _scrape_as_prometheus(connection))
        return 1000 * (cpu_seconds(pid) - cpu) / rounds, page


@contextmanager
def _running(exporter: Exporter, gpus: int) -> Iterator[tuple[int, int, float]]:
    port, started = _free_port(), time.monotonic()
    with subprocess.Popen(exporter.command(port), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while _fetch(port).count(b"\n%s{" % exporter.temperature) < gpus:
                if process.poll() is not None or time.monotonic() > started + 60:
                    raise SystemExit(f"no readings from {' '.join(process.args)}")
                time.sleep(0.003)
            yield process.pid, port, time.monotonic() - started
        finally:
            process.terminate()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _scrape_as_prometheus(connection: http.client.HTTPConnection) -> str:
    connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
    return gzip.decompress(connection.getresponse().read()).decode()


def _fetch(port: int) -> bytes:
    """With a bare socket, so that the client's own time hides little."""
    chunks = []
    with suppress(ConnectionError), socket.socket() as connection:
        connection.connect(("127.0.0.1", port))
        connection.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        while chunk := connection.recv(2**18):
            chunks.append(chunk)
    return b"".join(chunks)


def _time_scrape(port: int) -> float:
    started = time.perf_counter()
    _fetch(port)
    return time.perf_counter() - started
