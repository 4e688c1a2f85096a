"""Which of this host's processes the policy says to end."""

from collections.abc import Mapping

from gpuwarden.enforce.cases import Case, Reason
from gpuwarden.enforce.local.family import Families
from gpuwarden.enforce.local.light_work import MOST_CPU
from gpuwarden.enforce.local.protections import protection
from gpuwarden.enforce.local.watch import Holder
from gpuwarden.host.enforcer_reports import Subject
from gpuwarden.policy.limits import Policy, ProcessLimits
from gpuwarden.policy.ownership import allocation_of, is_system_account
from gpuwarden.policy.runaway import is_idle, is_overtime

_FRESH_FOR = 10.0
_ANY_SIZE = 2**62


def find_cases(holders: Mapping[int, Holder], policy: Policy, now: float, whole_for: float, root: str) -> list[Case]:
    """`whole_for` is how long every GPU has been in sight, and `root` holds /proc."""
    cases = {pid: case for pid, holder in holders.items() if (case := _case(holder, policy, now, whole_for))}
    if not cases:
        return []
    families = Families(holders, root)
    for pid, case in cases.items():
        holder = holders[pid]
        spared = (
            protection(holder, policy) or _light_work(case, holder) or _family_reason(case, holder, families, policy)
        )
        cases[pid] = case._replace(spared=spared)
    # A child is ended with its parent, from the top down, and the two count as one.
    ending = {pid: case.uid for pid, case in cases.items() if not case.spared}
    return [
        case for pid, case in cases.items() if all(ending.get(one.pid) != case.uid for one in families.ancestors[pid])
    ]


def _case(holder: Holder, policy: Policy, now: float, whole_for: float) -> Case | None:
    owner, holds = holder.owner, holder.holds
    if owner.uid is None or (grace := _grace(holder, policy)) is None:
        return None
    # A mere context on a second GPU is too small for an idle limit, and must not shield the memory on the first.
    limits = _limits(holder, policy, memory=max(hold.process.memory or 0 for hold in holds))
    held_for, idle_for = min(hold.held_for for hold in holds), _idle_for(holder)
    # After a break in the evidence we wait, so that a driver that comes and goes sends no stream of warnings.
    if is_overtime(limits, held_for) and limits.time and whole_for >= min(limits.time, grace):
        reason, lasted, limit = Reason.OVERTIME, held_for, limits.time
    elif is_idle(limits, idle_for) and limits.idle and _quiet_for(holder) >= min(limits.idle, grace):
        reason, lasted, limit = Reason.IDLE, idle_for or 0, limits.idle
    else:
        return None
    place = "GPU " + ",".join(str(hold.gpu.index) for hold in holds)
    system = "true" if is_system_account(owner.uid) else ""
    subject = Subject(str(holder.pid), "", owner.user, owner.command, place, system)
    gpus = [
        {"uuid": hold.gpu.uuid, "memory_bytes": hold.process.memory, "utilization_ratio": hold.process.utilization}
        for hold in holds
    ]
    # In the one sample where its idleness is likely but not known, a warning stands and nothing is ended.
    certain = reason is Reason.OVERTIME or all(hold.process.active is False for hold in holds)
    stale = now + _FRESH_FOR if certain else now
    return Case(
        (holder.pid, owner.started), subject, owner.uid, reason, grace, lasted, limit, now, stale, {"gpus": gpus}
    )


def _family_reason(case: Case, holder: Holder, families: Families, policy: Policy) -> str:
    for child in families.descendants[holder.pid]:
        limits = _limits(child, policy, memory=_ANY_SIZE)
        exempt = (limits.idle if case.reason is Reason.IDLE else limits.time) is None or _grace(child, policy) is None
        if exempt or child.owner.uid != case.uid or protection(child, policy):
            return f"its child {child.pid} holds a GPU and must be left alone"
    if case.reason is Reason.IDLE:
        for other in families.coworkers(holder):
            idle = _quiet_for(other) >= min(case.limit, case.grace) and (_idle_for(other) or 0) >= case.limit
            if not idle or _light_work(case, other):
                return f"process {other.pid} of the same program is not known to be idle"
    return ""


def _light_work(case: Case, holder: Holder) -> str:
    if case.reason is Reason.IDLE and holder.quiet and holder.quiet.cpu_ratio(min(case.limit, case.grace)) > MOST_CPU:
        return "it uses the CPU, and its GPU cannot rule out light work"
    return ""


def _grace(holder: Holder, policy: Policy) -> float | None:
    """Where its GPUs have different rules, this and the limits are the most lenient."""
    owners = [(hold.gpu, hold.process.owner) for hold in holder.holds]
    return _longest([policy.grace(gpu, owner, allocation_of(owner, gpu.allocations)) for gpu, owner in owners])


def _limits(holder: Holder, policy: Policy, memory: int) -> ProcessLimits:
    limits = [policy.for_process(hold.gpu, hold.process._replace(memory=memory)) for hold in holder.holds]
    return ProcessLimits(_longest([one.time for one in limits]), _longest([one.idle for one in limits]))


def _longest(limits: list[float | None]) -> float | None:
    return None if None in limits else max(filter(None, limits))


def _quiet_for(holder: Holder) -> float:
    return holder.quiet.seconds if holder.quiet else 0.0


def _idle_for(holder: Holder) -> float | None:
    return None if holder.quiet is None else min(hold.idle_for or 0 for hold in holder.holds)
