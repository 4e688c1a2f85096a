"""Cuts the time between two samples into stints, in each of which the same processes and jobs had a slot."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpuwarden.model import Allocation, Look, Process, Slot, Utilization, Work

_LONGEST_GUESS = 5.0  # with no better evidence, a change is put half-way between two looks, but never further back


class Stint(NamedTuple):
    seconds: float
    utilization: Utilization | None
    processes: Sequence[Process]  # that were there at both samples
    passing: Sequence[Process]  # that came or went in between
    allocations: Sequence[Allocation]


class Interval(NamedTuple):
    """What is known about a slot from one sample to the next."""

    seconds: float
    before: Slot
    after: Slot
    utilization: Utilization | None = None
    looks: Sequence[Look] = ()
    work: Sequence[Work] = ()


class _Stay(NamedTuple):
    """Times count from the later sample, and so are negative."""

    start: float
    end: float


def stints(interval: Interval, age: Callable[[Process], float | None]) -> list[Stint]:
    seconds, before, after = interval[:3]
    first, last = _by_identity(before.processes), _by_identity(after.processes)
    if not interval.looks and first.keys() == last.keys() and before.allocations == after.allocations:
        return [Stint(seconds, interval.utilization, after.processes, (), after.allocations)]
    steady = [process for identity, process in last.items() if identity in first]
    passing = [(last.get(key) or _unmeasured(process), stay) for key, process, stay in _stays(interval, age)]
    guess = min(seconds / 2, _LONGEST_GUESS)
    allocations = [
        (
            one,
            _Stay(
                -seconds if one in before.allocations else -guess, 0 if one in after.allocations else guess - seconds
            ),
        )
        for one in dict.fromkeys((*before.allocations, *after.allocations))
    ]
    cuts = sorted({-seconds, 0.0, *(time for _, stay in (*passing, *allocations) for time in stay)})
    return [
        Stint(
            end - start,
            utilization,
            steady,
            passing=[process for process, stay in passing if stay.start <= start and end <= stay.end],
            allocations=[one for one, stay in allocations if stay.start <= start and end <= stay.end],
        )
        for (start, end), utilization in zip(pairwise(cuts), _utilizations(interval, cuts), strict=True)
    ]


def _by_identity(processes: Sequence[Process]) -> dict[object, Process]:
    return {(process.pid, process.owner.started): process for process in processes}


def _unmeasured(process: Process) -> Process:
    """The driver forgets the work of a process as soon as it ends."""
    return process._replace(utilization=None, active=None)


def _stays(interval: Interval, age: Callable[[Process], float | None]) -> Iterator[tuple[object, Process, _Stay]]:
    """When each passing process had the slot: while it was seen, and around that for as long as there was work."""
    seconds, timeline = interval.seconds, interval.work
    between = [(max(-look.ago, -seconds), look.processes) for look in interval.looks]
    moments = (-seconds, interval.before.processes), *between, (0.0, interval.after.processes)
    looks = [(time, _by_identity(processes)) for time, processes in moments]
    steady = looks[0][1].keys() & looks[-1][1].keys()
    starts: dict[object, float] = dict.fromkeys(looks[0][1], -seconds)
    for (earlier, had), (later, has) in pairwise(looks):
        went, came = had.keys() - has.keys() - steady, has.keys() - had.keys() - steady
        # No process can have had the GPU before its own start.
        births = {key: later if (lived := age(has[key])) is None else min(later, max(earlier, -lived)) for key in came}
        guess = min((later - earlier) / 2, _LONGEST_GUESS)
        turn = max(min(births.values(), default=later), earlier + guess) if went else earlier
        busy = [(-work.ago - work.seconds, -work.ago) for work in timeline if work.ratio]
        for key in went:
            ends = [min(end, turn) for start, end in busy if start < turn and end > earlier]
            yield key, had[key], _Stay(starts[key], max(ends, default=earlier) if timeline else earlier + guess)
        for key in came:
            soonest = max(births[key], turn)
            begins = [max(start, soonest) for start, end in busy if start < later and end > soonest]
            starts[key] = min(begins, default=later) if timeline else max(soonest, later - guess)
    yield from ((key, process, _Stay(starts[key], 0.0)) for key, process in looks[-1][1].items() if key not in steady)


def _utilizations(interval: Interval, cuts: list[float]) -> list[Utilization | None]:
    """For each stint between the cuts."""
    mean, count = interval.utilization, len(cuts) - 1
    if mean is None or not mean.seconds or not count:
        return [None] * count
    if not interval.work:
        return [Utilization(mean.ratio, mean.seconds * (b - a) / interval.seconds) for a, b in pairwise(cuts)]
    busy, observed = [0.0] * count, [0.0] * count
    for work in interval.work:
        stint = min(max(bisect_right(cuts, -work.ago - work.seconds / 2) - 1, 0), count - 1)
        busy[stint] += work.seconds * work.ratio
        observed[stint] += work.seconds
    return [Utilization(b / time if time else mean.ratio, time) for b, time in zip(busy, observed, strict=True)]
