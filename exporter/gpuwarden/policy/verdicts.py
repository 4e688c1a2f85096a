"""Fills in the verdicts that need no policy file, once for each snapshot."""

from gpuwarden.model import Gpu, Snapshot
from gpuwarden.policy import free, holders


def judge(snapshot: Snapshot) -> Snapshot:
    return snapshot._replace(gpus=tuple(map(judge_gpu, snapshot.gpus)))


def judge_gpu(gpu: Gpu) -> Gpu:
    return gpu._replace(
        holders=holders.holders(gpu),
        users=holders.users(gpu),
        unattributed_memory=free.unattributed(gpu.memory, gpu.processes or ()),
        slots=free.slots(gpu),
    )
