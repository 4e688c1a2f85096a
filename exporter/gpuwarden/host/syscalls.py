"""System calls that Python lacks, or that some builds of it leave out."""

import ctypes
import os
import signal
import struct
import time
from collections.abc import Sequence

libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_SYS_PIDFD_SEND_SIGNAL, _SYS_PIDFD_OPEN = 424, 434  # the same on every architecture that has NVIDIA's driver


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends, so that none can leave our tree."""
    libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def die_with(parent: int) -> None:
    libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        signal.raise_signal(signal.SIGKILL)


def open_pidfd(pid: int) -> int | None:
    """A handle that stays with this process even if its pid is reused. Kernels before 5.3 have none."""
    handle: int = libc.syscall(_SYS_PIDFD_OPEN, pid, 0)
    return handle if handle >= 0 else None


def signal_pidfd(handle: int, number: int) -> None:
    libc.syscall(_SYS_PIDFD_SEND_SIGNAL, handle, number, None, 0)


def continue_after(seconds: float) -> None:
    """Have the kernel send us SIGCONT then, in case Ctrl-Z has stopped us. The timer ends with this process."""
    librt, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
    event = struct.pack("Pi", 0, signal.SIGCONT).ljust(64, b"\0")
    if librt.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0:
        once = struct.pack("4l", 0, 0, min(int(seconds), 2**31), int(seconds % 1 * 1e9))  # a struct itimerspec
        librt.timer_settime(timer, 0, once, None)


def execute(command: Sequence[str]) -> int:
    """Become the command, or return the errno. Unlike os.execvp, this runs a script that has no `#!` line."""
    arguments = (ctypes.c_char_p * (len(command) + 1))(*map(os.fsencode, command))
    libc.execvp(arguments[0], arguments)
    return ctypes.get_errno()
