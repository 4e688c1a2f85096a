"""The only layer that talks to NVML, CUDA and /proc. A Snapshot is all that leaves it.

Short-lived commands call `read_once`. Long-running ones keep the driver in a child process, through `supervisor`.
"""

import os
import threading
import time
from typing import Literal, NamedTuple

from gpuwarden.model import Fault, Moment, Snapshot

# NVML's codes, which also stand for what befalls a driver process.
TIMED_OUT, CRASHED = 10, 999


class Needs(NamedTuple):
    """What to read besides identity, temperature, memory, compute mode, processes and MIG devices."""

    collectors: frozenset[str] = frozenset()
    utilization: Literal["none", "occupied", "all"] = "none"
    process_detail: bool = False  # each process's utilization and workload
    interval: float = 10.0
    timeout: float = 5.0
    exiting: bool = False  # the process ends right after, which lets go of the GPUs sooner than the driver's own call

    @property
    def slow_every(self) -> int:
        """Costly readings are taken at one sample in this many, which keeps them under a minute old."""
        return max(1, min(6, int(60 / self.interval)))


def scenario_file() -> str | None:
    """The simulator runs only when this variable asks for it."""
    return os.environ.get("GPUWARDEN_SIMULATE") or None


def now() -> Moment:
    return Moment(time.time(), time.monotonic(), time.clock_gettime(time.CLOCK_BOOTTIME))


def timed_out(needs: Needs) -> Fault:
    return Fault(TIMED_OUT, f"no answer within {needs.timeout:g} s")


def read_once(needs: Needs) -> Snapshot:
    """One snapshot, read in this process, within the timeout even if the driver is stuck."""
    from gpuwarden.driver.backend import open_backend

    backend = open_backend()  # first, since it starts the driver while the imports run
    from gpuwarden.driver.sampler import Sampler

    sampler = Sampler(needs, backend)
    snapshots = []

    def read() -> None:
        snapshots.append(sampler.sample())
        if not (sampler.stuck or needs.exiting):
            sampler.close()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(needs.timeout)
    snapshot = snapshots[0] if snapshots else Snapshot(now(), fault=timed_out(needs))
    if not needs.collectors & {"cuda", "opencl"}:
        return snapshot
    from gpuwarden.driver.probes import Probes

    probes = Probes(needs)
    try:
        return probes.complete(snapshot, wait=True)
    finally:
        probes.close()
