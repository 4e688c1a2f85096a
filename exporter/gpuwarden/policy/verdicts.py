"""Fills in the verdicts that need no policy file, once for each snapshot."""

from collections.abc import Callable, Collection

from gpuwarden.model import Gpu, Snapshot
from gpuwarden.policy import fitness, free, holders


def judge(snapshot: Snapshot, fatal_xids: Callable[[Gpu], Collection[int]]) -> Snapshot:
    largest = max((gpu.memory.total for gpu in snapshot.gpus if gpu.memory), default=0)

    def judged(gpu: Gpu) -> Gpu:
        unfit = fitness.reasons(gpu, snapshot, fatal_xids(gpu))
        return gpu._replace(
            holders=holders.holders(gpu),
            users=holders.users(gpu),
            unattributed_memory=free.unattributed(gpu.memory, gpu.processes or ()),
            slots=free.slots(gpu, unfit=bool(unfit)),
            unfit=unfit,
            undersized=free.is_undersized(gpu, largest),
        )

    return snapshot._replace(gpus=tuple(map(judged, snapshot.gpus)))
