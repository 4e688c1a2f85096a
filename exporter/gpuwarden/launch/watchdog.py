"""Puts a time limit on the calling program. A separate process keeps it, so it needs nothing from this interpreter."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from gpuwarden.errors import GpuwardenError
from gpuwarden.host import syscalls
from gpuwarden.interpreter import command_for
from gpuwarden.launch.tree import Member, TimeLimit, Tree
from gpuwarden.text import printable
from gpuwarden.units import Duration, as_seconds


class Limit:
    """A time limit on this program. As a context manager, it is cancelled at the end of the block."""

    def __init__(self, limit: TimeLimit) -> None:
        self._limit, self._began = limit, time.monotonic()
        self._watchdog: Member | None = _start_watchdog(limit, self._began)

    @property
    def remaining(self) -> float | None:
        """Seconds, or None once it is cancelled."""
        return max(0.0, self._began + self._limit.seconds - time.monotonic()) if self._watchdog else None

    def extend(self, by: Duration) -> None:
        """Move the limit this much later."""
        if not self._watchdog:
            raise GpuwardenError("this time limit was cancelled")
        self._limit = self._limit._replace(seconds=self._limit.seconds + as_seconds("by", by))
        successor = _start_watchdog(self._limit, self._began)
        self.cancel()
        self._watchdog = successor

    def cancel(self) -> None:
        if self._watchdog:
            self._watchdog.send(signal.SIGKILL)
            self._watchdog.outlives(time.monotonic() + 5)
            with suppress(ChildProcessError):  # it is ours to reap only if we had begun to adopt orphans
                os.waitpid(self._watchdog.pid, os.WNOHANG)
            self._watchdog = None

    def __enter__(self) -> "Limit":
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()


def _start_watchdog(limit: TimeLimit, began: float) -> Member:
    program = Member.myself()
    numbers = *program, began + limit.seconds, *limit
    name = os.path.basename(sys.argv[0]) if sys.argv and sys.argv[0][:1] not in ("", "-") else "python"
    command = command_for(__name__, "watch", printable(name), *map(str, numbers))
    # In its own session, the watchdog outlasts a Ctrl-C or Ctrl-Z that the program survives.
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, cwd="/", start_new_session=True)
    if not done.stdout:
        raise GpuwardenError("the process that keeps the time limit did not start")
    syscalls.adopt_orphans()
    if program.pid == 1 and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        # From inside its container, the first process gets only the signals that it has a handler for.
        syscalls.libc.signal(signal.SIGTERM, syscalls.libc._exit)
    pid, started = done.stdout.split()
    return Member(int(pid), float(started))


def watch(name: str, pid: str, *numbers: str) -> None:
    if os.fork():
        os._exit(0)  # so that the watchdog is no child for the program to wait for
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it ends with the program, which may be given time to save
    print(*Member.myself(), flush=True)
    os.dup2(0, 1)
    started, deadline, seconds, kill_after = map(float, numbers)
    program = Member(int(pid), started)
    if program.outlives(deadline):
        Tree(program).end(name, TimeLimit(seconds, kill_after))
