"""Says who holds a GPU."""

from collections.abc import Iterable

from gpuwarden.model import Allocation, Gpu, Process, Slot
from gpuwarden.policy.free import blocking
from gpuwarden.policy.holders import holding
from gpuwarden.sharing.reservations import Reservation, starting
from gpuwarden.units import format_time

MAX_NAMED = 3


def describe_holders(gpu: Gpu, slots: Iterable[Slot], reservations: Iterable[Reservation]) -> str:
    """As `held by ada (python, pid 71), reserved by bob`. Empty if the slots are free and not reserved."""
    slots = [slot for slot in slots if not slot.free]
    processes = [process for slot in slots for process in holding(slot.processes) + blocking(gpu, slot.processes)]
    reservers = [claim.user or "another job" for claim in starting(reservations, processes)]
    parts = []
    if processes:
        parts.append(f"held by {_some([_describe(process) for process in processes])}")
    elif allocations := [allocation for slot in slots for allocation in slot.allocations]:
        parts.append(f"allocated to {describe_allocations(allocations)}")
    elif any(slot.in_use for slot in slots):
        parts.append("its memory is in use by no process that is visible here")
    elif slots:
        parts.append("whether it is in use cannot be read")
    if reservers:
        parts.append(f"reserved by {_some(list(dict.fromkeys(reservers)))}")
    return ", ".join(parts)


def describe_booking(booking: Reservation) -> str:
    note = f" ({booking.note})" if booking.note else ""
    return f"reserved by {booking.user or 'another user'} until {format_time(booking.until or 0)}{note}"


def describe_allocations(allocations: Iterable[Allocation]) -> str:
    """As `job 71 of ada`."""
    return _some([f"job {one.job_id}" + (f" of {one.user}" if one.user else "") for one in allocations])


def _describe(process: Process) -> str:
    owner = process.owner
    return f"{owner.user or 'an unknown user'} ({owner.command and f'{owner.command}, '}pid {process.pid})"


def _some(names: list[str]) -> str:
    rest = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + rest
