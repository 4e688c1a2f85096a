"""What each path serves."""

import functools
import html
import math
import time
from collections.abc import Callable

from gpuwarden import __version__
from gpuwarden.metrics.encoder import CONTENT_TYPE
from gpuwarden.model import Snapshot
from gpuwarden.policy.limits import Policy
from gpuwarden.state.host_state import HostState
from gpuwarden.web import Page

_TEXT = "text/plain; charset=utf-8"
_OK, _STARTING = Page(b"OK\n", _TEXT), Page(b"Waiting for the first sample\n", _TEXT, 503)
_STALLED = Page(b"Sampling has stopped\n", _TEXT, 503)
_LANDING = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="refresh" content="10"><title>gpuwarden</title>
<style>:root {{color-scheme: light dark}} body {{font: 16px/1.5 system-ui; margin: 2em}} pre {{overflow: auto}}</style>
<h1>gpuwarden {version}</h1>
<p>{driver}</p>
<pre>{table}</pre>
<p><a href="metrics">Metrics</a> &middot; <a href="-/healthy">Health</a> &middot; <a href="-/ready">Readiness</a></p>
</html>
"""


def pages(
    metrics: bytes, state: HostState, policy: Policy | None = None, names: bool = True, patience: float = math.inf
) -> dict[str, Page | Callable[[], Page]]:
    """The health check fails if nothing replaces these within `patience` seconds."""
    gpus = tuple(record.gpu for record in state.gpus.values())  # with those that the driver no longer lists
    host, driver = state.snapshot and state.snapshot._replace(gpus=gpus), _describe_driver(state)
    return {
        "/": functools.cache(lambda: _landing(driver, host, policy or Policy(), names)),
        "/metrics": Page(metrics, CONTENT_TYPE),
        "/-/healthy": _health(state, deadline=time.monotonic() + patience),
        # A host whose driver is down must still be scraped, so readiness does not wait for a good sample.
        "/-/ready": _OK if state.snapshot else _STARTING,
    }


def _health(state: HostState, deadline: float) -> Callable[[], Page]:
    """It fails only where a restart would help: with the driver merely down, that would hide the cause."""
    fault = state.snapshot and state.snapshot.fault
    page = Page(f"{fault.message}\n".encode(), _TEXT, 503) if fault and fault.lost_access and state.last_good else _OK
    return lambda: page if time.monotonic() < deadline else _STALLED


def _describe_driver(state: HostState) -> str:
    if not (snapshot := state.snapshot):
        return "The driver has not answered yet."
    if snapshot.fault:
        return f"The driver is down: {snapshot.fault.message}"
    return f"The driver is up: version {snapshot.driver_version}, CUDA {snapshot.cuda_version or 'unknown'}."


def _landing(driver: str, host: Snapshot | None, policy: Policy, names: bool) -> Page:
    from gpuwarden.daemon.table import draw_table  # most exporters are never asked

    table = draw_table(host, policy, names) if host and host.gpus else ""
    body = _LANDING.format(version=__version__, driver=html.escape(driver), table=html.escape(table))
    return Page(body.encode(), "text/html; charset=utf-8")
