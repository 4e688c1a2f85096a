"""Whether a GPU is within its mode and the policy, and whether it would stay so with one more job."""

from collections.abc import Iterable

from gpuwarden.model import ComputeMode, Gpu
from gpuwarden.policy.holders import holding
from gpuwarden.policy.limits import GpuLimits


def bound_by(mode: ComputeMode, gpu: Gpu, limits: GpuLimits) -> bool:
    """The policy's mode binds as the real one does."""
    return mode in (gpu.compute_mode, limits.compute_mode)


def in_wrong_mode(gpu: Gpu, limits: GpuLimits) -> bool:
    return None not in (gpu.compute_mode, limits.compute_mode) and gpu.compute_mode is not limits.compute_mode


def has_too_many_holders(gpu: Gpu, limits: GpuLimits) -> bool:
    if bound_by(ComputeMode.PROHIBITED, gpu, limits):
        return bool(gpu.holders)
    return bound_by(ComputeMode.EXCLUSIVE_PROCESS, gpu, limits) and (gpu.holders or 0) > 1


def has_too_many_users(gpu: Gpu, limits: GpuLimits) -> bool:
    return limits.max_users is not None and (gpu.users or 0) > limits.max_users


def has_room_for(uid: int | None, gpu: Gpu, limits: GpuLimits, reserved_by: Iterable[int | None] = ()) -> bool | None:
    """Whether `max_users` lets this user on, or with None a stranger. None if hidden holders leave that open."""
    uids = [*(process.owner.uid for process in holding(gpu.processes or ())), *reserved_by]
    if limits.max_users is None or (uid is not None and uid in uids):
        return True
    # Each holder whose owner is unknown may be a further user.
    if len(set(uids) - {None}) + uids.count(None) >= limits.max_users:
        return False
    return True if gpu.all_processes is not None or all(slot.free for slot in gpu.slots or ()) else None
