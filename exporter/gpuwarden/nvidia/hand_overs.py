"""Looks at a GPU's process list between samples while it is changing hands, so that short jobs are seen at all."""

from gpuwarden.host.owners import Owners
from gpuwarden.model import Look, Moment, Process
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.processes import describe, read_compute_pids, read_entries

_CLOSELY, _WHILE_EMPTY = 1.0, 3.3  # seconds between looks; a job of 3 s has its GPU for longer than either
_CLOSELY_FOR = 60.0  # after each change
_SUSPICION_EVERY = 600.0  # some drivers never say whose work it was, and must not be watched for ever


class HandOvers:
    def __init__(self, card: GuardedHandle, owners: Owners) -> None:
        self._card, self._owners = card, owners
        self._processes: tuple[Process, ...] | None = None
        self._seen_at = 0.0
        self._looks: list[tuple[float, tuple[Process, ...]]] = []
        self._closely_until = self._next_suspicion = 0.0

    def pause(self, until_sample: float) -> float | None:
        """The seconds until the next look, if one is worth its cost before the next sample."""
        if self._processes is None:
            return None
        seconds = _CLOSELY if self._seen_at < self._closely_until else None if _pids(self._processes) else _WHILE_EMPTY
        return seconds if seconds and until_sample > 1.5 * seconds else None

    def look(self, now: Moment) -> None:
        pids = read_compute_pids(self._card)
        if pids is None or self._processes is None:
            return
        if pids != _pids(self._processes) and (entries := read_entries(self._card, self._card.handle)) is not None:
            self._note_change(now, describe(entries, self._owners.of(entries)))
        self._seen_at = now.steady

    def conclude(self, now: Moment, processes: tuple[Process, ...] | None) -> tuple[Look, ...]:
        """The looks that frame each change since the previous sample."""
        if processes is not None and self._processes is not None and _pids(processes) != _pids(self._processes):
            self._note_change(now, processes)
        looks, self._looks = self._looks, []
        self._processes, self._seen_at = processes, now.steady
        return tuple(Look(now.steady - time, seen) for time, seen in looks)

    def suspect(self, now: Moment) -> None:
        """There was work that no listed process did."""
        if now.steady >= self._next_suspicion:
            self._closely_until, self._next_suspicion = now.steady + _CLOSELY_FOR, now.steady + _SUSPICION_EVERY

    def _note_change(self, now: Moment, processes: tuple[Process, ...]) -> None:
        self._looks += [(self._seen_at, self._processes or ()), (now.steady, processes)]
        self._processes, self._closely_until, self._next_suspicion = processes, now.steady + _CLOSELY_FOR, 0.0


def _pids(processes: tuple[Process, ...]) -> set[int]:
    return {process.pid for process in processes if process.computes}
