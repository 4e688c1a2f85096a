"""What each path serves."""

import functools
import html

from gpuwarden import __version__
from gpuwarden.metrics.encoder import CONTENT_TYPE
from gpuwarden.model import Gpu
from gpuwarden.policy import fitness
from gpuwarden.state.host_state import HostState
from gpuwarden.web import Page

_TEXT = "text/plain; charset=utf-8"
_OK, _STARTING = Page(b"OK\n", _TEXT), Page(b"Waiting for the first sample\n", _TEXT, 503)
_LANDING = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>gpuwarden</title>
<style>:root {{color-scheme: light dark}} body {{font: 16px/1.5 system-ui; margin: 2em}}</style>
<h1>gpuwarden {version}</h1>
<p>{driver}</p>
<ul>{gpus}</ul>
<p><a href="metrics">Metrics</a> &middot; <a href="-/healthy">Health</a> &middot; <a href="-/ready">Readiness</a></p>
</html>
"""


def pages(metrics: bytes, state: HostState) -> dict[str, Page]:
    gpus = tuple((record.gpu.index, record.gpu.name, _condition(record.gpu)) for record in state.gpus.values())
    return {
        "/": _landing(_describe_driver(state), gpus),
        "/metrics": Page(metrics, CONTENT_TYPE),
        "/-/healthy": _OK,
        # A host whose driver is down must still be scraped, so readiness does not wait for a good sample.
        "/-/ready": _OK if state.snapshot else _STARTING,
    }


def _describe_driver(state: HostState) -> str:
    if not (snapshot := state.snapshot):
        return "The driver has not answered yet."
    if snapshot.fault:
        return f"The driver is down: {snapshot.fault.message}"
    return f"The driver is up: version {snapshot.driver_version}, CUDA {snapshot.cuda_version or 'unknown'}."


def _condition(gpu: Gpu) -> str:
    return f"down ({gpu.fault})" if gpu.fault else f"unfit ({fitness.summary(gpu)})" if gpu.unfit else "up"


@functools.lru_cache(maxsize=1)
def _landing(driver: str, gpus: tuple[tuple[int, str, str], ...]) -> Page:
    lines = (f"GPU {index}, {name or 'unknown'}: {condition}" for index, name, condition in gpus)
    items = "".join(f"<li>{html.escape(line)}</li>" for line in lines)
    body = _LANDING.format(version=__version__, driver=html.escape(driver), gpus=items)
    return Page(body.encode(), "text/html; charset=utf-8")
