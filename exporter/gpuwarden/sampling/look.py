"""Snapshots of this host with their verdicts, once or again and again."""

import importlib
import signal
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType

from gpuwarden.errors import DriverError
from gpuwarden.model import Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.once import read_once
from gpuwarden.state.fatal_xids import FatalXids


def look(plan: ReadingPlan) -> Snapshot:
    """A driver that is down is an error."""
    with _without_ctypes_util() if plan.exiting else nullcontext():
        return FatalXids().judged(working(read_once(plan)))


def keep_looking(plan: ReadingPlan) -> Generator[Snapshot, None, None]:
    """Through a child process, which is replaced if the driver crashes or sticks. A snapshot may have a fault."""
    from gpuwarden.sampling.supervisor import Supervisor

    xids = FatalXids()
    with Supervisor(plan) as driver:
        while True:
            yield xids.judged(driver.sample(probe_deadline=time.monotonic() + plan.timeout))


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Threads inherit the mask, so one that stays behind in a stuck call cannot take signals meant for a job."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def _without_ctypes_util() -> Iterator[None]:
    """pynvml imports `find_library` and never calls it. The modules behind that are a tenth of the time of `pick`."""

    def find_library(name: str) -> str | None:
        sys.modules.pop("ctypes.util", None)
        return importlib.import_module("ctypes.util").find_library(name)  # type: ignore[no-any-return]

    stand_in = sys.modules["ctypes.util"] = ModuleType("ctypes.util")
    vars(stand_in)["find_library"] = find_library
    try:
        yield
    finally:
        sys.modules.pop("ctypes.util", None)


def working(snapshot: Snapshot) -> Snapshot:
    if snapshot.fault:
        raise DriverError(f"no working NVIDIA driver: {snapshot.fault.message}")
    return snapshot
