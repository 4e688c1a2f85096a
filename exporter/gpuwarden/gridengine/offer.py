"""Decides what the host may offer to Grid Engine. What is not known to work is not offered."""

from collections.abc import Collection
from typing import NamedTuple

from gpuwarden.model import CRASHED, TIMED_OUT, ComputeMode, Fault, Gpu, OpenClDevice, Slot, Snapshot
from gpuwarden.policy import compliance
from gpuwarden.policy.limits import Policy


class Offer(NamedTuple):
    fault: Fault | None  # why no GPU is offered
    driver_version: str = ""
    cuda_version: str = ""
    gpus: tuple[Gpu, ...] = ()
    free: int = 0
    unreserved: int = 0
    opencl: tuple[tuple[int, OpenClDevice], ...] = ()  # with their numbers, which stay when one is withdrawn


def make_offer(snapshot: Snapshot, policy: Policy, reserved: Collection[str]) -> Offer:
    # NVML can be well while CUDA is not. CUDA does not list a GPU that is split by MIG.
    gpus = tuple(gpu for gpu in snapshot.gpus if gpu.up and (gpu.cuda or gpu.mig_enabled))
    if not gpus:
        return refuse(snapshot, snapshot.fault or _why_none_works(snapshot))
    # The next job may be anyone's. That matters for MIG, where a GPU has both users and free slots.
    open_to_all = [gpu for gpu in gpus if compliance.has_room_for(None, gpu, policy.for_gpu(gpu))]
    free = [slot for gpu in open_to_all for slot in _slots(gpu, policy) if slot.free]
    unreserved = sum(slot.uuid not in reserved for slot in free)
    opencl = tuple(enumerate(snapshot.opencl or ()))
    return Offer(None, snapshot.driver_version, snapshot.cuda_version, gpus, len(free), unreserved, opencl)


def refuse(snapshot: Snapshot, fault: Fault | None) -> Offer:
    """OpenCL's list was read once, so it would go on offering NVIDIA's cards."""
    others = tuple((n, device) for n, device in enumerate(snapshot.opencl or ()) if "NVIDIA" not in device.vendor)
    return Offer(fault, snapshot.driver_version, snapshot.cuda_version, opencl=others)


def capacity(snapshot: Snapshot, policy: Policy) -> int:
    """How many jobs the host can take when all is well. A lost GPU counts: the sensor can lower this, not raise it."""
    return sum(1 if gpu.slots is None else len(_slots(gpu, policy)) for gpu in snapshot.gpus)


def _slots(gpu: Gpu, policy: Policy) -> tuple[Slot, ...]:
    return () if compliance.bound_by(ComputeMode.PROHIBITED, gpu, policy.for_gpu(gpu)) else gpu.slots or ()


def _why_none_works(snapshot: Snapshot) -> Fault | None:
    if not snapshot.gpus:
        return None
    if not any(gpu.up for gpu in snapshot.gpus):
        return Fault(CRASHED, f"every GPU is down: {snapshot.gpus[0].fault}")
    if cause := snapshot.failures.get("cuda"):
        return Fault(CRASHED, f"CUDA does not work: {cause}")
    return Fault(TIMED_OUT, "CUDA has not listed any GPU")
