"""How long each process has held its GPU, and how long it has been idle."""

from typing import NamedTuple

from gpuwarden.model import Gpu, Owner, Process, Snapshot
from gpuwarden.policy.limits import Policy, ProcessLimits
from gpuwarden.policy.runaway import is_idle, is_overtime
from gpuwarden.state.idle_clock import IdleClock

MOST_PROCESSES = 64  # per GPU, that get series
_UNWATCHED_AFTER = 60.0


class TimedProcess(NamedTuple):
    process: Process  # under the name that it was first seen by: a new label would restart its alerts' waits
    limits: ProcessLimits
    start: float
    last_active: float | None


class Clocks(NamedTuple):
    owner: Owner  # as last seen alive
    command: str  # as first seen
    start: float
    idle: IdleClock


class ProcessClocks:
    """For one GPU, on the steady clock."""

    def __init__(self) -> None:
        self.by_pid: dict[int, Clocks] = {}
        self.listed_at: float | None = None

    def with_owners(self, gpu: Gpu) -> Gpu:
        """A new driver process cannot learn whose an ended process was."""
        if not any(process.owner.ended and process.owner.uid is None for process in gpu.processes or ()):
            return gpu
        return gpu._replace(processes=tuple(map(self._with_owner, gpu.processes or ())))

    def update(self, snapshot: Snapshot, gpu: Gpu, policy: Policy, to_wall: float) -> list[TimedProcess]:
        """The processes that get series: those past a limit first, then the largest."""
        if gpu.processes is None:
            return []
        now, before, self.by_pid = snapshot.taken.steady, self.by_pid, {}
        elapsed = now - (self.listed_at or now)
        timed = []
        for process in gpu.processes:
            owner, known = process.owner, before.get(process.pid)
            if known and known.owner.started == owner.started:
                clocks = known if known.owner == owner else known._replace(owner=owner)
                clocks.idle.advance(process.active, now=now, elapsed=elapsed, watched=gpu.watched)
            else:
                # One that came while nobody watched is dated by its own start, unless we saw it live without the GPU.
                age = snapshot.age(process) or 0
                start = now - age if self.listed_at is None or elapsed > max(age, _UNWATCHED_AFTER) else now
                clocks = Clocks(owner, owner.command, start, IdleClock(now, known=process.active is not None))
            self.by_pid[process.pid] = clocks
            if not owner.ended:
                timed.append(_timed(process, policy.for_process(gpu, process), clocks, to_wall))
        self.listed_at = now
        if len(timed) > MOST_PROCESSES:
            wall = snapshot.taken.wall
            timed.sort(key=lambda one: (not _past_limit(one, wall), -(one.process.memory or 0), one.process.pid))
        return timed[:MOST_PROCESSES]

    def _with_owner(self, process: Process) -> Process:
        known = self.by_pid.get(process.pid)
        nameless = process.owner.ended and process.owner.uid is None
        return process._replace(owner=known.owner._replace(ended=True)) if known and nameless else process


def _timed(process: Process, limits: ProcessLimits, clocks: Clocks, to_wall: float) -> TimedProcess:
    if process.owner.command != clocks.command:
        process = process._replace(owner=process.owner._replace(command=clocks.command))
    last_active = round(clocks.idle.last_active + to_wall, 3) if clocks.idle.known else None
    return TimedProcess(process, limits, round(clocks.start + to_wall, 3), last_active)


def _past_limit(entry: TimedProcess, now: float) -> bool:
    idle_for = None if entry.last_active is None else now - entry.last_active
    return is_overtime(entry.limits, now - entry.start) or is_idle(entry.limits, idle_for)
