"""One snapshot, read in this process, for a short-lived command."""

import threading

from gpuwarden.model import Snapshot, timed_out
from gpuwarden.nvidia.library import NvmlLibrary
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.source import open_machine


def read_once(plan: ReadingPlan) -> Snapshot:
    """Returns within the timeout even if the driver is stuck."""
    library = NvmlLibrary(open_machine())  # first, since it starts the driver while the imports run
    from gpuwarden.sampling.sampler import Sampler

    sampler = Sampler(plan, library)
    snapshots = []

    def read() -> None:
        snapshots.append(sampler.sample())
        if not (sampler.stuck or plan.exiting):
            sampler.close()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(plan.timeout)
    snapshot = snapshots[0] if snapshots else Snapshot(library.machine.now(), fault=timed_out(plan.timeout))
    if not plan.collectors & {"cuda", "opencl"}:
        return snapshot
    from gpuwarden.sampling.probes import Probes

    probes = Probes(plan)
    try:
        return probes.complete(snapshot, wait=True)
    finally:
        probes.close()
