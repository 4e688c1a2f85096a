"""One snapshot, read in this process, for a short-lived command."""

import threading
import time
from contextlib import closing

from gpuwarden.model import Snapshot, timed_out
from gpuwarden.nvidia.library import NvmlLibrary
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.xids import RECENT
from gpuwarden.sampling.source import open_machine


def read_once(plan: ReadingPlan) -> Snapshot:
    """Returns within the timeout even if the driver is stuck."""
    library = NvmlLibrary(open_machine())  # first, since it starts the driver while the imports run
    from gpuwarden.host.kernel_log import KernelLog
    from gpuwarden.sampling.sampler import Sampler

    sampler = Sampler(plan, library)
    snapshots = []

    def read() -> None:
        snapshots.append(sampler.sample())
        if not (sampler.stuck or plan.exiting):
            sampler.close()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    with closing(KernelLog(library.machine.kernel_log, look_back=RECENT)) as log:
        logged_xids = log.read()
    reader.join(plan.timeout)
    snapshot = snapshots[0] if snapshots else Snapshot(library.machine.now(), fault=timed_out(plan.timeout))
    snapshot = snapshot._replace(logged_xids=logged_xids, kernel_log_error=log.error)
    if not (plan.collectors & {"cuda", "opencl"} or any(gpu.fabric_ready is False for gpu in snapshot.gpus)):
        return snapshot
    from gpuwarden.sampling.probes import Probes

    with closing(Probes(plan)) as probes:
        return probes.complete(snapshot, deadline=time.monotonic() + plan.timeout)
