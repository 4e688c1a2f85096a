"""A job's processes, followed by parentage: leaving the process group or the session does not hide one."""

import os
import select
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from gpuwarden.errors import GpuwardenError
from gpuwarden.host import procfs, syscalls
from gpuwarden.units import format_duration

KILL_AFTER = 2.0
POLL_INTERVAL = 0.05
KILL_PATIENCE = 10.0  # freeing a large GPU context takes seconds; a process in a stuck driver call never ends


class Member(NamedTuple):
    """One process. A later one with the same pid has another start time."""

    pid: int
    started: float

    @classmethod
    def myself(cls) -> "Member":
        stat = procfs.stat("/", os.getpid())
        if not stat or os.readlink("/proc/self") != str(os.getpid()):
            raise GpuwardenError("a time limit needs the /proc of this PID namespace, to find the job's processes")
        return cls(os.getpid(), stat.started)

    def running(self) -> bool:
        status, stat = procfs.read("/", self.pid, "status"), procfs.stat("/", self.pid)
        # A process whose first thread has ended also shows as a zombie.
        ended = b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status
        return stat is not None and stat.started == self.started and not ended

    def send(self, number: int) -> None:
        # The handle is opened before the check, so it cannot be that of a process that took over the pid.
        with self._handle() as handle, suppress(ProcessLookupError, PermissionError):
            if not self.running():
                return
            if handle is None:
                os.kill(self.pid, number)
            else:
                syscalls.signal_pidfd(handle, number)

    def outlives(self, deadline: float) -> bool:
        """Wait until the process ends, or time.monotonic() reaches the deadline."""
        with self._handle() as handle:
            while self.running():
                if (left := deadline - time.monotonic()) <= 0:
                    return True
                if handle is None:
                    time.sleep(min(left, 0.5))
                else:
                    select.select([handle], [], [], min(left, 86400))
        return False

    @contextmanager
    def _handle(self) -> Iterator[int | None]:
        handle = syscalls.open_pidfd(self.pid)
        try:
            yield handle
        finally:
            if handle is not None:
                os.close(handle)


class TimeLimit(NamedTuple):
    seconds: float
    kill_after: float = KILL_AFTER


class Tree:
    """A process and its descendants, less the caller and any that `spares` names by pid."""

    def __init__(self, root: Member, spares: Callable[[int], bool] = lambda pid: False) -> None:
        self._known = [root]
        self._spares = spares

    def end(self, name: str, limit: TimeLimit, pause: Callable[[float], object] = time.sleep) -> None:
        """Send SIGTERM, then SIGKILL to what is left, and say why. `pause` waits for at most so many seconds."""
        members = self._members()
        _say(f"{name} reached its time limit of {format_duration(limit.seconds)}: sending SIGTERM to {_count(members)}")
        for member in members:
            member.send(signal.SIGTERM)
            member.send(signal.SIGCONT)  # a stopped process cannot act on the first
        if not (members := self._wait(limit.kill_after, pause)):
            return
        _say(f"still running after {format_duration(limit.kill_after)}: sending SIGKILL to {_count(members)}")
        if members := self._wait(KILL_PATIENCE, pause, signal.SIGKILL):
            pids = ", ".join(str(member.pid) for member in members)
            _say(f"could not end pid {pids}: stuck in the kernel, or running as another user")

    def _wait(self, seconds: float, pause: Callable[[float], object], number: int | None = None) -> list[Member]:
        """Who is left after this long, if each is sent the signal whenever it is seen."""
        deadline = time.monotonic() + seconds
        # One look can miss a process that is changing parents.
        while members := self._members() or self._members():
            if (left := deadline - time.monotonic()) <= 0:
                break
            if number:
                for member in members:
                    member.send(number)
            pause(min(left, POLL_INTERVAL))
        return members

    def _members(self) -> list[Member]:
        """Parents first. Those seen before stay members even if the root has ended."""
        children = defaultdict(list)
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            if stat := procfs.stat("/", pid):
                children[stat.parent].append(Member(pid, stat.started))
        found: dict[Member, None] = {}
        queue = list(self._known)
        for member in queue:
            # Checked after the listing, so that its pid was its own all the while.
            if member not in found and member.running():
                found[member] = None
                queue += children[member.pid]
        self._known = list(found)
        return [member for member in found if member.pid != os.getpid() and not self._spares(member.pid)]


def _count(members: list[Member]) -> str:
    return "1 process" if len(members) == 1 else f"{len(members)} processes"


def _say(message: str) -> None:
    # A closed, full or paused stream must not save the job.
    with suppress(OSError):
        if select.select([], [2], [], 0.1)[1]:
            os.write(2, f"gpuwarden: {message}\n".encode())
