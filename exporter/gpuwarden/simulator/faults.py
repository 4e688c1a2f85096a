"""A scenario's hangs, crashes and errors, which come before any call is answered."""

import re
import signal
import time
from collections.abc import Callable
from functools import cache

from gpuwarden.simulator.c_library import fail
from gpuwarden.simulator.nvml_types import GPU_IS_LOST
from gpuwarden.simulator.scenario import Entry


def apply_faults(scenario: Callable[[], Entry], function: str, gpu: int | None) -> None:
    names = _names(function)
    while True:
        host = scenario()
        if gpu is not None and gpu >= len(host["gpus"]):
            fail(GPU_IS_LOST)
        entries = [host] if gpu is None else [host["gpus"][gpu], host]
        if not any(entry["hang"] is True or entry["hang"] in names for entry in entries):
            break
        time.sleep(0.05)
    if host["crash"]:
        signal.raise_signal(signal.SIGSEGV)
    for entry in entries:
        codes = entry["fail"]
        if code := codes.get(names[0]) or codes.get(names[1]) if isinstance(codes, dict) else codes:
            fail(code)


@cache
def _names(function: str) -> tuple[str, str]:
    """A scenario can name a function as C does, or as pynvml does."""
    return function, re.sub(r"(_v\d|WithFlags)$", "", function)
