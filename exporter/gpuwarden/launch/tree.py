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
from gpuwarden.host.scripts import script_of
from gpuwarden.streams import say
from gpuwarden.units import format_duration

# These wait for their commands, and pass no signal on.
SHELLS = {"sh", "ash", "bash", "busybox", "csh", "dash", "fish", "ksh", "tcsh", "zsh"}
# These carry a job's output, and end by themselves after it. Ended before, they would break its pipe.
_FILTERS = {"awk", "cat", "gawk", "grep", "gzip", "logger", "mawk", "sed", "tee", "ts"}
# These would pass SIGTERM on to a trainer and its workers at once. They end by themselves after their commands.
_LAUNCHERS = {"timeout", "torchrun", "torch.distributed.launch", "torch.distributed.run"}
KILL_AFTER = 30.0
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
        stat = procfs.stat("/", self.pid)
        return stat is not None and stat.started == self.started and not stat.zombie

    def passes_nothing_on(self) -> bool:
        """Whether SIGTERM has to go to its children too."""
        ignored = procfs.Status("/", self.pid).mask(b"SigIgn")
        return self._program() in SHELLS or bool(ignored >> signal.SIGTERM - 1 & 1)

    def carries_output(self) -> bool:
        return self._program() in _FILTERS and self._link("fd/0").startswith("pipe:")

    def is_launcher(self) -> bool:
        return (script_of(self.pid) or self._program()) in _LAUNCHERS

    def _program(self) -> str:
        stat = procfs.stat("/", self.pid)  # a script's short name is its own, but another user's `exe` is closed
        return os.path.basename(self._link("exe")).removesuffix(" (deleted)") or (stat.command if stat else "")

    def _link(self, name: str) -> str:
        with suppress(OSError):
            return os.readlink(f"/proc/{self.pid}/{name}")
        return ""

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
    """Processes and their descendants, less the caller and any that `spares` names by pid."""

    def __init__(self, *roots: Member, spares: Callable[[int], bool] = lambda pid: False) -> None:
        self._known = list(roots)
        self._spares = spares
        self._parents: dict[Member, int] = {}
        self._warned: set[Member] = set()

    def end(self, name: str, limit: TimeLimit) -> None:
        """End it because of its time limit, and say so."""
        say(f"{name} reached its time limit of {format_duration(limit.seconds)}: sending SIGTERM")
        if self.terminate(limit.kill_after):
            return
        say(f"still running after {format_duration(limit.kill_after)}: sending SIGKILL to {_count(self.members())}")
        if not self.kill():
            pids = ", ".join(str(member.pid) for member in self.members())
            say(f"could not end pid {pids}: stuck in the kernel, or running as another user")

    def terminate(self, seconds: float) -> bool:
        """Send SIGTERM from the top down, so that a program can save while its workers live. Says whether all ended."""
        members = self.members()
        self._warn(members, through_shells=True)
        for member in members:
            member.send(signal.SIGCONT)  # a stopped process cannot act on SIGTERM
        # What a shell starts from now on is its cleaning up.
        return self._wait(seconds, lambda members: self._warn(members, through_shells=False))

    def kill(self) -> bool:
        """Says whether all ended."""
        return self._wait(KILL_PATIENCE, self._kill)

    def members(self) -> list[Member]:
        """Parents first. Those seen before stay members even if the root has ended."""
        children, parents = defaultdict(list), {}
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            if stat := procfs.stat("/", pid):
                children[stat.parent].append(member := Member(pid, stat.started))
                parents[member] = stat.parent
        found: dict[Member, int] = {}
        queue = list(self._known)
        for member in queue:
            # Checked after the listing, so that its pid was its own all the while.
            if member not in found and member.running():
                found[member] = parents.get(member, 0)
                queue += children[member.pid]
        self._known, self._parents = list(found), found
        return [member for member in found if member.pid != os.getpid() and not self._spares(member.pid)]

    def _warn(self, members: list[Member], through_shells: bool) -> None:
        shielding, due = {member.pid for member in members}, []
        for member in members:
            if member not in self._warned and self._parents[member] not in shielding and not member.carries_output():
                if not (launcher := member.is_launcher()):
                    due.append(member)
                if launcher or (through_shells and member.passes_nothing_on()):
                    shielding.remove(member.pid)
        self._warned.update(due)
        for member in due:
            member.send(signal.SIGTERM)

    def _kill(self, members: list[Member]) -> None:
        for member in members:
            member.send(signal.SIGKILL)

    def _wait(self, seconds: float, act: Callable[[list[Member]], None]) -> bool:
        deadline = time.monotonic() + seconds
        while (members := self.members()) or not self._gone():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            act(members)
            self._pause(min(left, POLL_INTERVAL))
        return True

    def _gone(self) -> bool:
        return not self.members()  # one look can miss a process that is changing parents

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)


def _count(members: list[Member]) -> str:
    # A script that keeps restarting itself can slip past one listing.
    return {0: "what is left", 1: "1 process"}.get(len(members), f"{len(members)} processes")
