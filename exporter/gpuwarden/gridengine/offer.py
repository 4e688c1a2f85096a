"""Decides what the host may offer to Grid Engine. What is not known to work is not offered."""

from collections.abc import Collection
from typing import NamedTuple

from gpuwarden.model import CRASHED, TIMED_OUT, ComputeMode, Fault, Gpu, OpenClDevice, Snapshot
from gpuwarden.policy import compliance, fitness
from gpuwarden.policy.free import parts
from gpuwarden.policy.limits import Policy


class Offer(NamedTuple):
    fault: Fault | None  # why no GPU is offered
    driver_version: str = ""
    cuda_version: str = ""
    gpus: tuple[Gpu, ...] = ()
    free: int = 0
    unreserved: int = 0
    opencl: tuple[tuple[int, OpenClDevice], ...] = ()  # with their numbers, which stay when one is withdrawn
    unfit: tuple[Gpu, ...] = ()


def make_offer(snapshot: Snapshot, policy: Policy, reserved: Collection[str]) -> Offer:
    # NVML can be well while CUDA is not. CUDA does not list a GPU that is split by MIG.
    gpus = tuple(gpu for gpu in snapshot.gpus if gpu.up and not gpu.unfit and (gpu.cuda or gpu.mig_enabled))
    if not gpus:
        return refuse(snapshot, snapshot.fault or _why_none_works(snapshot))
    # The next job may be anyone's. That matters for MIG, where a GPU has both users and free slots.
    open_to_all = [gpu for gpu in gpus if compliance.has_room_for(None, gpu, policy.for_gpu(gpu))]
    free = [slot for gpu in open_to_all if not _prohibited(gpu, policy) for slot in gpu.slots or () if slot.free]
    unreserved = sum(slot.uuid not in reserved for slot in free)
    opencl = tuple(enumerate(snapshot.opencl or ()))
    return Offer(
        None, snapshot.driver_version, snapshot.cuda_version, gpus, len(free), unreserved, opencl, _unfit(snapshot)
    )


def refuse(snapshot: Snapshot, fault: Fault | None) -> Offer:
    """OpenCL's list was read once, so it would go on offering NVIDIA's cards."""
    others = tuple((n, device) for n, device in enumerate(snapshot.opencl or ()) if "NVIDIA" not in device.vendor)
    return Offer(fault, snapshot.driver_version, snapshot.cuda_version, opencl=others, unfit=_unfit(snapshot))


def capacity(snapshot: Snapshot, policy: Policy) -> int:
    """How many jobs the host can take when all is well. A sick GPU counts: the sensor can lower this, not raise it."""
    return sum(_slots_when_well(gpu, policy) for gpu in snapshot.gpus)


def _slots_when_well(gpu: Gpu, policy: Policy) -> int:
    found = parts(gpu) if gpu.up else None
    return 1 if found is None else 0 if _prohibited(gpu, policy) else len(found)


def _prohibited(gpu: Gpu, policy: Policy) -> bool:
    return compliance.bound_by(ComputeMode.PROHIBITED, gpu, policy.for_gpu(gpu))


def _unfit(snapshot: Snapshot) -> tuple[Gpu, ...]:
    return tuple(gpu for gpu in snapshot.gpus if gpu.unfit)


def _why_none_works(snapshot: Snapshot) -> Fault | None:
    if not snapshot.gpus:
        return None
    if not any(gpu.up for gpu in snapshot.gpus):
        return Fault(CRASHED, f"every GPU is down: {snapshot.gpus[0].fault}")
    if unfit := [gpu for gpu in snapshot.gpus if gpu.up and gpu.unfit]:
        return Fault(CRASHED, f"GPU {unfit[0].index} is unfit: {fitness.summary(unfit[0])}")
    if cause := snapshot.failures.get("cuda"):
        return Fault(CRASHED, f"CUDA does not work: {cause}")
    return Fault(TIMED_OUT, "CUDA has not listed any GPU")
