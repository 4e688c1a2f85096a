"""Whose a process is: a person's, a service's or a job's, and whether its GPU was given to it."""

from collections.abc import Iterable

from gpuwarden.model import Allocation, Owner, Process, ProcessKind, Slot
from gpuwarden.policy.holders import holding

_FIRST_PERSON, _NOBODY = 1000, 65534


def is_service(owner: Owner) -> bool:
    return bool(owner.unit) and owner.uid is not None and owner.uid < _FIRST_PERSON and not owner.workload.scheduler


def is_system_account(uid: int | None) -> bool:
    """One that no person reads the mail of."""
    return uid is not None and (uid < _FIRST_PERSON or uid == _NOBODY)


def job_of(owner: Owner) -> str:
    """As an allocation names it. Empty outside a job, or if its id is unknown."""
    workload = owner.workload
    return f"{workload.k8s_namespace}/{workload.k8s_pod}" if workload.k8s_pod else workload.job_id


def allocation_of(owner: Owner, allocations: Iterable[Allocation]) -> Allocation | None:
    """The one that a process runs under: its job's, or its user's reservation."""
    job, scheduler = job_of(owner), owner.workload.scheduler
    for allocation in allocations:
        if allocation.job_id:
            # Where we can tell that it is in a job, but not in which, it gets the benefit of the doubt.
            same_kind = scheduler and allocation.scheduler in (scheduler, "") and allocation.uid in (owner.uid, None)
            if allocation.job_id == job if job else same_kind:
                return allocation
        elif allocation.uid is not None and allocation.uid == owner.uid and not job:
            return allocation
    return None


def outsiders(slot: Slot) -> list[Process]:
    """The holders of a slot that a scheduler has given to other jobs than theirs."""
    jobs = [allocation for allocation in slot.allocations if allocation.job_id]
    if not jobs:
        return []
    known = [p for p in holding(slot.processes) if p.owner.uid is not None and not p.owner.ended]
    return [p for p in known if p.kind is not ProcessKind.MPS_SERVER and not allocation_of(p.owner, jobs)]
