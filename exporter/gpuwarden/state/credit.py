"""Shares a stint's work out among its processes. What cannot be attributed goes to nobody."""

from collections.abc import Sequence

from gpuwarden.model import Process, ProcessKind
from gpuwarden.policy.holders import holding
from gpuwarden.policy.work import explains
from gpuwarden.state.stints import Stint

Credit = list[tuple[Process, float]]  # each one's part of the slot's time


def credits(stints: Sequence[Stint], hidden: bool) -> list[Credit | None]:
    """For each stint. None where utilization is unknown, or cannot be told apart by owner."""
    steady = stints[0].processes
    measured = sum([process.utilization or 0 for process in steady])
    busy = observed = 0.0
    for stint in stints:
        if stint.utilization:
            observed += stint.utilization.seconds
            busy += 0 if _workers(stint) else stint.utilization.ratio * stint.utilization.seconds
    # Work far beyond what the driver measured for them is that of someone we never saw.
    ratio = busy / observed if observed else 0.0
    theirs = 1.0 if measured >= ratio or (not hidden and explains(measured, ratio)) else measured / ratio
    return [_credit(stint, measured, theirs, hidden) for stint in stints]


def _workers(stint: Stint) -> list[Process]:
    return [process for process in holding(stint.passing) if process.active is not False] if stint.passing else []


def _credit(stint: Stint, measured: float, theirs: float, hidden: bool) -> Credit | None:
    if stint.utilization is None:
        return None
    ratio, workers, everyone = stint.utilization.ratio, _workers(stint), [*stint.processes, *stint.passing]
    if not ratio:
        return []
    if any(process.utilization is None and process.active is None for process in stint.processes):
        one_owner = len({process.owner.user for process in everyone}) == 1 and not hidden
        return [(process, ratio / len(everyone)) for process in everyone] if one_owner else None
    of_steady = min(ratio, measured) if workers else ratio * theirs
    credit = [(p, of_steady * p.utilization / measured) for p in stint.processes if p.utilization]
    credit += [(process, (ratio - of_steady) / len(workers)) for process in workers]
    # An MPS server works for its clients, and the driver does not say for which.
    clients = [process for process in everyone if process.kind is ProcessKind.MPS_CLIENT]
    if not clients:
        return credit
    served = sum(part for process, part in credit if process.kind is ProcessKind.MPS_SERVER)
    direct = [(process, part) for process, part in credit if process.kind is not ProcessKind.MPS_SERVER]
    return direct + [(client, served / len(clients)) for client in clients]
