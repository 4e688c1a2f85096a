"""Rules out the devices that a job must not be given, and ranks the rest."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpuwarden.errors import GpuwardenError
from gpuwarden.model import ComputeMode, Slot
from gpuwarden.policy import compliance, fitness
from gpuwarden.policy.free import coldness
from gpuwarden.policy.holders import count_holders
from gpuwarden.policy.limits import GpuLimits, Policy
from gpuwarden.sharing.devices import Device, explain_none_visible
from gpuwarden.sharing.holder_names import describe_allocations, describe_holders
from gpuwarden.sharing.reservations import Reservation, starting
from gpuwarden.units import format_size


class GpuRequest(NamedTuple):
    gpus: int = 1
    min_free: int = 0
    free_only: bool = False
    by_index: bool = False


class NoGpuError(GpuwardenError):
    """Too few GPUs suit the request. The message says what ruled out each one."""

    hopeless = False  # whether it would fail even if every other job ended


class Candidate(NamedTuple):
    device: Device
    slot: Slot | None
    limits: GpuLimits
    reservations: list[Reservation]  # on any device of its GPU

    @property
    def claims(self) -> list[Reservation]:
        return [claim for claim in self.reservations if claim.uuid == self.device.uuid]

    @property
    def free(self) -> bool:
        return self.slot is not None and self.slot.free and not self.claims

    @property
    def holders(self) -> str:
        return describe_holders(self.device.gpu, [self.slot] if self.slot else [], self.claims)

    def rank(self) -> tuple[object, ...]:
        """Free devices by coldness, then the others by load, and small cards last among each.

        A job that is still starting counts as a full load.
        """
        gpu, slot = self.device.gpu, self.slot
        assert slot is not None
        pending = len(starting(self.claims, slot.processes))
        load = 0.0 if slot.free else gpu.utilization.ratio if gpu.utilization else 1.0
        jobs = pending + max(count_holders(slot.processes), not slot.free)
        return not self.free, gpu.undersized, load + pending, jobs, self._has_busy_sibling(), coldness(gpu)

    def obstacle(self, request: GpuRequest) -> str | None:
        gpu = self.device.gpu
        if not gpu.up:
            return f"down: {gpu.fault}"
        if gpu.unfit:
            return f"unfit: {fitness.summary(gpu)}"
        if mode := self._in_mode(ComputeMode.PROHIBITED):
            return mode
        if self.slot is None:
            return "in MIG mode, with no MIG device that can be used"
        if self.slot.allocations:
            return f"allocated to {describe_allocations(self.slot.allocations)}"
        return self.mismatch(request) or self._too_crowded(request) or self._too_full(request)

    def mismatch(self, request: GpuRequest) -> str | None:
        """An obstacle that waiting will not remove."""
        if self.device.mig and request.gpus > 1:
            return "a job can use only one MIG device"
        if self.device.mig and request.by_index:
            return "a MIG device has no index; use --format uuid"
        if self.slot and self.slot.memory and self.slot.memory.total < request.min_free:
            return f"has only {format_size(self.slot.memory.total)} of memory in all"
        return None

    def _has_busy_sibling(self) -> bool:
        """The compute instances of a GPU instance share its memory."""
        gpu, mig = self.device
        siblings = {one.uuid for one in gpu.mig_devices or () if mig and one.gpu_instance == mig.gpu_instance}
        taken = {slot.uuid for slot in gpu.slots or () if not slot.free} | {claim.uuid for claim in self.reservations}
        return bool(siblings & taken - {self.device.uuid})

    def _too_crowded(self, request: GpuRequest) -> str | None:
        if not self.free:
            if mode := self._in_mode(ComputeMode.EXCLUSIVE_PROCESS):
                return f"{mode}, and {self.holders}"
            if request.free_only:
                return f"not free: {self.holders}"
            if self.device.gpu.compute_mode is None:
                return f"its compute mode is unknown, and {self.holders}"
        return self._too_many_users()

    def _too_many_users(self) -> str | None:
        gpu, reserved_by = self.device.gpu, [claim.uid for claim in self.reservations]
        if room := compliance.has_room_for(os.getuid(), gpu, self.limits, reserved_by):
            return None
        holders = describe_holders(gpu, gpu.slots or (), self.reservations)
        return f"{'may be ' if room is None else ''}at the policy's max_users of {self.limits.max_users}: {holders}"

    def _too_full(self, request: GpuRequest) -> str | None:
        memory = self.slot.memory if self.slot else None
        if memory is None:
            return "its free memory is unknown" if request.min_free else None
        if memory.free < request.min_free:
            return f"has {format_size(memory.free)} of memory free, not {format_size(request.min_free)}"
        return None

    def _in_mode(self, mode: ComputeMode) -> str | None:
        if not compliance.bound_by(mode, self.device.gpu, self.limits):
            return None
        return f"in {mode} mode" if self.device.gpu.compute_mode is mode else f"in {mode} mode by policy"


def survey(devices: Iterable[Device], policy: Policy, reservations: Sequence[Reservation]) -> list[Candidate]:
    candidates = []
    for device in devices:
        slots = {slot.uuid: slot for slot in device.gpu.slots or ()}
        claims = [claim for claim in reservations if claim.uuid in slots]
        candidates.append(Candidate(device, slots.get(device.uuid), policy.for_gpu(device.gpu), claims))
    return candidates


def choose(candidates: Sequence[Candidate], request: GpuRequest) -> list[Candidate]:
    """The best devices, best first."""
    obstacles = [(candidate, candidate.obstacle(request)) for candidate in candidates]
    suitable = [candidate for candidate, obstacle in obstacles if not obstacle]
    if len(suitable) >= request.gpus:
        return sorted(suitable, key=Candidate.rank)[: request.gpus]
    if not candidates:
        summary = explain_none_visible()
    elif request.gpus == 1:
        summary = "no GPU is available"
    else:
        summary = f"{request.gpus} GPUs are needed, and {len(suitable)} can be had"
    reasons = [f"  {candidate.device.label}: {obstacle or 'available'}" for candidate, obstacle in obstacles]
    error = NoGpuError("\n".join([summary, *reasons]))
    error.hopeless = sum(not candidate.mismatch(request) for candidate in candidates) < request.gpus
    raise error
