"""Rules out the devices that a job must not be given, and ranks the rest."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gpuwarden.errors import GpuwardenError
from gpuwarden.model import ComputeMode, Slot
from gpuwarden.policy import compliance, fitness
from gpuwarden.policy.free import coldness
from gpuwarden.policy.holders import count_holders, holding
from gpuwarden.policy.limits import GpuLimits, Policy
from gpuwarden.sharing.devices import Device, explain_none_visible
from gpuwarden.sharing.holder_names import describe_allocations, describe_booking, describe_holders
from gpuwarden.sharing.reservations import NAMES, Reservation, starting
from gpuwarden.units import format_size

LEAST_FREE_SHARE = 0.1  # of its memory, for a GPU to be shared with a job that does not say what it needs


class GpuRequest(NamedTuple):
    gpus: int = 1
    min_free: int = 0
    free_only: bool = False
    by_index: bool = False
    model: str = ""
    min_capability: tuple[int, int] | None = None
    booking: bool = False  # it is for `reserve`, which has no use for what the user has booked already
    capped: bool = False  # by the policy's `max_gpus`, as all are that reserve


class Quota(NamedTuple):
    most: int
    held: set[str]


class NoGpuError(GpuwardenError):
    """Too few GPUs suit the request. The message says what ruled out each one."""

    hopeless = False  # whether it would fail even if every other job ended


class Candidate(NamedTuple):
    device: Device
    slot: Slot | None
    limits: GpuLimits
    reservations: list[Reservation]  # on any device of its GPU
    uid: int | None  # who asks

    @property
    def claims(self) -> list[Reservation]:
        """Our own bookings are not in our way, so they are left out."""
        return [claim for claim in self.reservations if claim.uuid == self.device.uuid and not self._ours(claim)]

    @property
    def booked(self) -> bool:
        return any(claim.uuid == self.device.uuid and self._ours(claim) for claim in self.reservations)

    @property
    def free(self) -> bool:
        return self.slot is not None and self.slot.free and not self.claims

    @property
    def holders(self) -> str:
        return describe_holders(self.device.gpu, [self.slot] if self.slot else [], self.claims)

    @property
    def tier(self) -> tuple[bool, bool, bool]:
        return not self.free, not self.booked, self.device.gpu.undersized

    def rank(self) -> tuple[object, ...]:
        """Free devices by coldness, then the others by load, with our booked ones first and small cards last.

        A job that is still starting counts as a full load.
        """
        gpu, slot = self.device.gpu, self.slot
        assert slot is not None
        pending = len(starting(self.claims, slot.processes))
        load = 0.0 if slot.free else gpu.utilization.ratio if gpu.utilization else 1.0
        jobs = pending + max(count_holders(slot.processes), not slot.free)
        return *self.tier, load + pending, jobs, self._has_busy_sibling(), coldness(gpu)

    def obstacle(self, request: GpuRequest) -> str | None:
        return self.barred(request) or self._too_crowded(request) or self._too_full(request)

    def barred(self, request: GpuRequest) -> str | None:
        """An obstacle that the end of the jobs that we share the host with will not remove."""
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
        if bookings := [claim for claim in self.claims if claim.until]:
            return describe_booking(bookings[0])
        return "already reserved by you" if request.booking and self.booked else self.mismatch(request)

    def mismatch(self, request: GpuRequest) -> str | None:
        """An obstacle that waiting will not remove."""
        if self.device.mig and request.gpus > 1:
            return "a job can use only one MIG device"
        if self.device.mig and request.by_index:
            return "a MIG device has no index; use --format uuid"
        memory = self.slot and self.slot.memory
        if memory and (usable := memory.total - (memory.reserved or 0)) < request.min_free:
            return f"has only {format_size(usable)} of memory in all"
        gpu = self.device.gpu
        if gpu.name and request.model.casefold() not in gpu.name.casefold():
            return f"is {gpu.name}, not {request.model!r}"
        if request.min_capability and gpu.up and (gpu.capability or (0, 0)) < request.min_capability:
            return "has compute capability {}.{}".format(*gpu.capability) if gpu.capability else "unknown capability"
        return "its model is unknown" if request.model and gpu.up and not gpu.name else None

    def _ours(self, claim: Reservation) -> bool:
        return claim.until is not None and claim.uid is not None and claim.uid == self.uid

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
            if any(claim.alone for claim in self.claims):
                return f"taken with --free: {self.holders}"
            if self.device.gpu.compute_mode is None:
                return f"its compute mode is unknown, and {self.holders}"
        return self._too_many_users()

    def _too_many_users(self) -> str | None:
        gpu, reserved_by = self.device.gpu, [claim.uid for claim in self.reservations]
        if room := compliance.has_room_for(self.uid, gpu, self.limits, reserved_by):
            return None
        holders = describe_holders(gpu, gpu.slots or (), self.reservations)
        return f"{'may be ' if room is None else ''}at the policy's max_users of {self.limits.max_users}: {holders}"

    def _too_full(self, request: GpuRequest) -> str | None:
        memory = self.slot.memory if self.slot else None
        if memory is None:
            return "its free memory is unknown" if request.min_free else None
        if memory.free < request.min_free:
            return f"has {format_size(memory.free)} of memory free, not {format_size(request.min_free)}"
        if not (request.min_free or self.free) and memory.free < LEAST_FREE_SHARE * memory.total:
            return f"has only {format_size(memory.free)} of memory free; say with --min-free if that is enough"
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
        candidates.append(Candidate(device, slots.get(device.uuid), policy.for_gpu(device.gpu), claims, os.getuid()))
    return candidates


def held_by(uid: int | None, candidates: Iterable[Candidate]) -> set[str]:
    """The devices that the user has reserved or has a process on."""
    return {
        one.device.uuid
        for one in candidates
        if any(claim.uid == uid and claim.uuid == one.device.uuid for claim in one.reservations)
        or (one.slot and any(process.owner.uid == uid for process in holding(one.slot.processes)))
    }


def quota_of(uid: int | None, policy: Policy, held: set[str]) -> Quota | None:
    most = policy.max_gpus(uid, NAMES.get(uid)) if policy.rules and uid is not None else None
    return None if most is None else Quota(most, held)


def choose(
    candidates: Sequence[Candidate], request: GpuRequest, quota: Quota | None = None, kept: Collection[str] = ()
) -> list[Candidate]:
    """The best devices, best first. Those in `kept` are due to others."""
    obstacles = [
        (one, one.obstacle(request) or ("kept for the queue" if one.device.uuid in kept else None))
        for one in candidates
    ]
    suitable = sorted((candidate for candidate, obstacle in obstacles if not obstacle), key=Candidate.rank)
    allowed = _within(quota, suitable, request.gpus)
    models = Counter(one.device.gpu.name for one in candidates if not one.mismatch(request))
    # Models are mixed only where the host could never give enough of one.
    unmixed = max(models.values(), default=0) >= request.gpus
    chosen = allowed[:1] if request.gpus == 1 else _best_group(allowed, request.gpus)
    if chosen and not (unmixed and len({one.device.gpu.name for one in chosen}) > 1):
        return chosen
    over_cap = quota is not None and request.gpus > quota.most
    if not candidates:
        summary = explain_none_visible()
    elif quota and (over_cap or len(allowed) < request.gpus <= len(suitable)):
        summary = f"the policy's max_gpus is {quota.most}: you hold {len(quota.held)}, and ask for {request.gpus}"
    elif chosen:
        summary = f"{request.gpus} GPUs of one model are needed"
    elif request.gpus == 1:
        summary = "no GPU is available"
    else:
        summary = f"{request.gpus} GPUs are needed, and {len(suitable)} can be had"
    reasons = [f"  {candidate.device.label}: {obstacle or 'available'}" for candidate, obstacle in obstacles]
    error = NoGpuError("\n".join([summary, *reasons]))
    error.hopeless = over_cap or models.total() < request.gpus
    raise error


def _within(quota: Quota | None, ranked: list[Candidate], gpus: int) -> list[Candidate]:
    """Near the cap, as many of the best as it leaves room for, and those that the user holds anyway."""
    if quota is None or (room := max(0, quota.most - len(quota.held))) >= gpus:
        return ranked
    further = [one.device.uuid for one in ranked if one.device.uuid not in quota.held][:room]
    return [one for one in ranked if one.device.uuid in (*quota.held, *further)] if gpus <= quota.most else []


def _best_group(ranked: list[Candidate], gpus: int) -> list[Candidate]:
    """Where possible of one model, joined by NVLink, and on one NUMA node. None of that is worth sharing a GPU for."""
    if len(ranked) < gpus:
        return []
    places = {one.device.label: place for place, one in enumerate(ranked)}

    def place(one: Candidate) -> int:
        return places[one.device.label]

    def apart(one: Candidate, other: Candidate) -> tuple[bool, bool, bool]:
        a, b = one.device.gpu, other.device.gpu
        linked = a is b or b.pci_bus_id in a.nvlink_peers or bool(set(a.nvlink_peers) & set(b.nvlink_peers))
        return a.name != b.name, not linked, a.cpu_node != b.cpu_node

    def around(first: Candidate) -> list[Candidate]:
        nearest = sorted(ranked, key=lambda one: (apart(first, one)[0], one.tier, apart(first, one)))
        return sorted(nearest[:gpus], key=place)

    def cost(group: list[Candidate]) -> tuple[object, ...]:
        models, *distance = map(sum, zip(*(apart(a, b) for a in group for b in group), strict=True))
        return models, [one.tier for one in reversed(group)], distance, list(map(place, group))

    return min(map(around, ranked), key=cost)
