"""Snapshots of this host with their verdicts, once or again and again."""

import signal
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager

from gpuwarden.errors import DriverError
from gpuwarden.model import Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.once import read_once
from gpuwarden.state.fatal_xids import FatalXids


def look(plan: ReadingPlan) -> Snapshot:
    """A driver that is down is an error."""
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


def working(snapshot: Snapshot) -> Snapshot:
    if snapshot.fault:
        raise DriverError(f"no working NVIDIA driver: {snapshot.fault.message}")
    return snapshot
