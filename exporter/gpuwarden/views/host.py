"""What `status` shows of this host. The fields' names are the keys of its JSON."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from gpuwarden.host import procfs
from gpuwarden.host.enforcer_reports import Notice, read_reports
from gpuwarden.host.identity import hostname
from gpuwarden.host.scripts import script_of
from gpuwarden.model import ComputeMode, Gpu, MigDevice, Process, ProcessKind, Snapshot
from gpuwarden.policy import compliance
from gpuwarden.policy.free import UNATTRIBUTED_ALLOWANCE, unexplained
from gpuwarden.policy.limits import GpuLimits, Policy
from gpuwarden.policy.runaway import is_idle, is_overtime
from gpuwarden.sharing.choice import Candidate, GpuRequest, NoGpuError, choose, survey
from gpuwarden.sharing.devices import devices_of
from gpuwarden.sharing.fairness import turns
from gpuwarden.sharing.reservations import NAMES, Reservation, starting
from gpuwarden.sharing.tickets import Ticket, host_of
from gpuwarden.units import format_size

# A MIG GPU is in the first of these that any of its devices is in.
STATES = ("free", "unknown", "reserved", "allocated", "occupied", "unavailable", "unfit", "lost")


class EndingView(NamedTuple):
    """`gpuwarden enforce` has warned the owner."""

    reason: str
    timestamp_seconds: float


class ProcessView(NamedTuple):
    pid: int
    user: str | None
    command: str | None
    script: str | None
    group: int  # the same for the processes of one job: the pid of the first among them
    kind: ProcessKind
    memory_bytes: int | None
    utilization_ratio: float | None
    age_seconds: float | None
    time_limit_seconds: float | None
    idle_limit_seconds: float | None
    runaway: str | None
    scheduler: str | None
    job_id: str | None
    container_id: str | None
    k8s_namespace: str | None
    k8s_pod: str | None
    ending: EndingView | None = None


class ReservationView(NamedTuple):
    uuid: str
    user: str | None
    pid: int | None
    age_seconds: float
    started: bool
    exclusive: bool
    ends_timestamp_seconds: int | None
    note: str | None


class AllocationView(NamedTuple):
    uuid: str
    scheduler: str
    job_id: str
    user: str | None


class WaiterView(NamedTuple):
    user: str | None
    pid: int
    gpus: int
    waited_seconds: float
    stopped: bool


class MigView(NamedTuple):
    uuid: str
    profile: str
    gpu_instance: int
    compute_instance: int
    state: str
    memory_used_bytes: int | None
    memory_free_bytes: int | None
    memory_total_bytes: int | None
    pids: list[int] | None


class GpuView(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index
    uuid: str
    name: str
    fault: str | None
    unfit: dict[str, str]
    state: str
    compute_mode: ComputeMode | None
    policy_compute_mode: ComputeMode | None
    policy_max_users: int | None
    temperature_celsius: float | None
    utilization_ratio: float | None
    memory_used_bytes: int | None
    memory_free_bytes: int | None
    memory_total_bytes: int | None
    memory_unattributed_bytes: int | None
    holders: int | None
    users: int | None
    processes_hidden: bool
    processes: list[ProcessView] | None
    reservations: list[ReservationView]
    allocations: list[AllocationView]
    mig_devices: list[MigView]
    remarks: list[str]


class HostView(NamedTuple):
    host: str
    timestamp_seconds: float
    driver_version: str
    cuda_version: str
    coldest_free: str | None
    gpus: list[GpuView]
    queue: list[WaiterView]


def view_host(
    snapshot: Snapshot,
    policy: Policy,
    reservations: Sequence[Reservation],
    tickets: Sequence[Ticket] = (),
    scripts: bool = False,
) -> HostView:
    candidates = {gpu.index: survey(devices_of(gpu), policy, reservations) for gpu in snapshot.gpus}
    everything = [part for parts in candidates.values() for part in parts]
    tickets = [ticket for ticket in tickets if ticket.host == host_of(snapshot)]
    warned = {one.subject.pid: one for report in read_reports() if not report.dry_run for one in report.pending}
    order = list(turns([one for one in tickets if not one.stopped], everything, policy))
    coldest_free, kept = None, {uuid for turn in order for uuid in turn.takes}
    with suppress(NoGpuError):
        [best] = choose(everything, GpuRequest(free_only=True, booking=True), kept=kept)
        coldest_free = best.device.uuid
    return HostView(
        host=hostname(),
        timestamp_seconds=snapshot.taken.wall,
        driver_version=snapshot.driver_version,
        cuda_version=snapshot.cuda_version,
        coldest_free=coldest_free,
        gpus=[_gpu(snapshot, policy, gpu, candidates[gpu.index], scripts, warned) for gpu in snapshot.gpus],
        queue=[_waiter(turn.ticket) for turn in order] + [_waiter(ticket) for ticket in tickets if ticket.stopped],
    )


def _waiter(ticket: Ticket) -> WaiterView:
    user = None if ticket.uid is None else NAMES.get(ticket.uid)
    return WaiterView(user, ticket.pid, ticket.request.gpus, ticket.waited, ticket.stopped)


def _gpu(
    snapshot: Snapshot,
    policy: Policy,
    gpu: Gpu,
    candidates: list[Candidate],
    scripts: bool,
    warned: Mapping[str, Notice],
) -> GpuView:
    limits, claims = candidates[0].limits, candidates[0].reservations
    pending = starting(claims, gpu.processes or ())
    processes = _grouped(
        [_process(snapshot, policy, gpu, one, scripts, warned.get(str(one.pid))) for one in gpu.processes or ()]
    )
    return GpuView(
        index=gpu.index,
        uuid=gpu.uuid,
        name=gpu.name,
        fault=gpu.fault,
        unfit=dict(gpu.unfit),
        state=min(map(_state, candidates), key=STATES.index),
        compute_mode=gpu.compute_mode,
        policy_compute_mode=limits.compute_mode,
        policy_max_users=limits.max_users,
        temperature_celsius=gpu.temperature,
        utilization_ratio=gpu.utilization.ratio if gpu.utilization else None,
        memory_used_bytes=gpu.memory.used if gpu.memory else None,
        memory_free_bytes=gpu.memory.free if gpu.memory else None,
        memory_total_bytes=gpu.memory.total if gpu.memory else None,
        memory_unattributed_bytes=gpu.unattributed_memory,
        holders=gpu.holders,
        users=gpu.users,
        processes_hidden=gpu.hidden,
        processes=None if gpu.processes is None else processes,
        reservations=[_reservation(claim, started=claim not in pending) for claim in claims],
        allocations=[
            AllocationView(one.uuid, one.scheduler, one.job_id, one.user or None)
            for one in gpu.allocations
            if one.scheduler
        ],
        mig_devices=[_mig(mig, _state(candidate)) for candidate in candidates if (mig := candidate.device.mig)],
        remarks=_remarks(gpu, limits) if gpu.up else [],
    )


def _reservation(claim: Reservation, started: bool) -> ReservationView:
    user, note = claim.user or None, claim.note or None
    return ReservationView(claim.uuid, user, claim.pid, claim.age, started, claim.alone, claim.until, note)


def _grouped(processes: list[ProcessView]) -> list[ProcessView]:
    """One user's processes are one job's if they have its id, or share a process group and a program."""
    firsts: dict[object, int] = {}

    def group(process: ProcessView) -> int:
        stat = None if process.job_id else procfs.stat("/", process.pid)
        kin = (stat.group, process.script or process.command) if stat else process.pid
        return firsts.setdefault((process.user, process.kind, process.job_id or kin), process.pid)

    return [process._replace(group=group(process)) for process in processes]


def _mig(mig: MigDevice, state: str) -> MigView:
    return MigView(
        uuid=mig.uuid,
        profile=mig.profile,
        gpu_instance=mig.gpu_instance,
        compute_instance=mig.compute_instance,
        state=state,
        memory_used_bytes=mig.memory.used if mig.memory else None,
        memory_free_bytes=mig.memory.free if mig.memory else None,
        memory_total_bytes=mig.memory.total if mig.memory else None,
        pids=None if mig.processes is None else [process.pid for process in mig.processes],
    )


def _state(candidate: Candidate) -> str:
    if not candidate.device.gpu.up:
        return "lost"
    if candidate.device.gpu.unfit:
        return "unfit"
    if candidate.slot is None:
        return "unavailable"
    if candidate.slot.in_use:
        return "occupied"
    if any(allocation.scheduler for allocation in candidate.slot.allocations):
        return "allocated"
    if candidate.claims or candidate.booked:
        return "reserved"
    if compliance.bound_by(ComputeMode.PROHIBITED, candidate.device.gpu, candidate.limits):
        return "unavailable"
    return "free" if candidate.free else "unknown"


def _remarks(gpu: Gpu, limits: GpuLimits) -> list[str]:
    remarks = []
    if compliance.in_wrong_mode(gpu, limits):
        remarks.append(f"policy expects {limits.compute_mode} mode")
    if compliance.has_too_many_holders(gpu, limits):
        remarks.append("1 holder" if gpu.holders == 1 else f"{gpu.holders} holders")
    if compliance.has_too_many_users(gpu, limits):
        remarks.append(f"{gpu.users} users, policy allows {limits.max_users}")
    unlisted = unexplained(gpu, gpu.memory, gpu.processes or ()) or 0
    if unlisted > UNATTRIBUTED_ALLOWANCE and not gpu.mig_devices:
        remarks.append(f"{format_size(unlisted)} used by no visible process")
    if gpu.undersized:
        remarks.append("small card, chosen last")
    if gpu.processes is None:
        remarks.append("processes cannot be listed")
    return remarks


def _process(
    snapshot: Snapshot, policy: Policy, gpu: Gpu, process: Process, scripts: bool, warning: Notice | None
) -> ProcessView:
    limits, age, owner = policy.for_process(gpu, process), snapshot.age(process), process.owner
    # One look sees only the last few seconds, so this is the longest that it can have been idle.
    idle_for = age if process.active is False else None
    return ProcessView(
        pid=process.pid,
        user=owner.user or None,
        command=owner.command or None,
        script=script_of(process.pid) if scripts and owner.command else None,
        group=process.pid,
        kind=process.kind,
        memory_bytes=process.memory,
        utilization_ratio=process.utilization,
        age_seconds=age,
        time_limit_seconds=limits.time,
        idle_limit_seconds=limits.idle,
        runaway="overtime" if is_overtime(limits, age) else "maybe_idle" if is_idle(limits, idle_for) else None,
        ending=warning and EndingView(warning.reason, warning.time),
        **{key: value or None for key, value in owner.workload._asdict().items()},
    )
