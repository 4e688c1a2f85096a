"""How long each process has held its GPU, and how long it has been idle."""

from typing import NamedTuple

from gpuwarden.model import Gpu, Process, Snapshot
from gpuwarden.policy.limits import Policy, ProcessLimits
from gpuwarden.policy.runaway import is_idle, is_overtime

MOST_PROCESSES = 64  # per GPU, that get series


class TimedProcess(NamedTuple):
    process: Process
    limits: ProcessLimits
    start: float
    last_active: float | None


class ProcessClocks:
    """For one GPU. They run on the steady clock, so that setting the time or suspending makes no runaway."""

    def __init__(self) -> None:
        self._clocks: dict[tuple[int, float | None], tuple[float, float]] | None = None
        self._to_wall = 0.0

    def update(self, snapshot: Snapshot, gpu: Gpu, policy: Policy) -> list[TimedProcess]:
        """The processes that get series: those past a limit first, then the largest."""
        if gpu.processes is None:
            return []
        wall, now, _ = snapshot.taken
        if abs(wall - now - self._to_wall) > 0.25:  # anything less is jitter, which would move every timestamp
            self._to_wall = wall - now
        before, self._clocks = self._clocks, {}
        timed = []
        for process in gpu.processes:
            identity = process.pid, process.owner.started
            if before is None:
                start, active = now - (snapshot.age(process) or 0), now
            else:
                start, active = before.get(identity, (now, now))
            if process.active is not False:  # time that we cannot see into does not count as idle
                active = now
            self._clocks[identity] = start, active
            last_active = None if process.active is None else round(active + self._to_wall, 3)
            timed.append(
                TimedProcess(process, policy.for_process(gpu, process), round(start + self._to_wall, 3), last_active)
            )
        if len(timed) > MOST_PROCESSES:
            timed.sort(
                key=lambda entry: (not _past_limit(entry, wall), -(entry.process.memory or 0), entry.process.pid)
            )
        return timed[:MOST_PROCESSES]


def _past_limit(entry: TimedProcess, now: float) -> bool:
    idle_for = None if entry.last_active is None else now - entry.last_active
    return is_overtime(entry.limits, now - entry.start) or is_idle(entry.limits, idle_for)
