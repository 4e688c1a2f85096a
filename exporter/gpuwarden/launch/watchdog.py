"""Puts a time limit on the calling program. A separate process keeps it, so it needs nothing from this interpreter."""

import os
import signal
import subprocess
import sys
import time

from gpuwarden.errors import GpuwardenError
from gpuwarden.host import syscalls
from gpuwarden.interpreter import command_for
from gpuwarden.launch.tree import Member, TimeLimit, Tree
from gpuwarden.text import printable


def start_watchdog(limit: TimeLimit) -> None:
    program = Member.myself()
    numbers = *program, time.monotonic() + limit.seconds, *limit
    name = os.path.basename(sys.argv[0]) if sys.argv and sys.argv[0][:1] not in ("", "-") else "python"
    command = command_for(__name__, "watch", printable(name), *map(str, numbers))
    # In its own session, the watchdog outlasts a Ctrl-C or Ctrl-Z that the program survives.
    if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, cwd="/", start_new_session=True):
        raise GpuwardenError("the process that keeps the time limit did not start")
    syscalls.adopt_orphans()
    if program.pid == 1 and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        # From inside its container, the first process gets only the signals that it has a handler for.
        syscalls.libc.signal(signal.SIGTERM, syscalls.libc._exit)


def watch(name: str, pid: str, *numbers: str) -> None:
    if os.fork():
        os._exit(0)  # so that the watchdog is no child for the program to wait for
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it ends with the program, which may be given time to save
    started, deadline, seconds, kill_after = map(float, numbers)
    program = Member(int(pid), started)
    if program.outlives(deadline):
        Tree(program).end(name, TimeLimit(seconds, kill_after))
