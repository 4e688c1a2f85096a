"""Runs a command as a child that behaves, to the terminal and to whoever sends signals, as if it were this process."""

import errno
import os
import resource
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from gpuwarden.errors import GpuwardenError
from gpuwarden.host import procfs, syscalls
from gpuwarden.launch.tree import Member, TimeLimit, Tree
from gpuwarden.launch.witness import Witness
from gpuwarden.streams import say
from gpuwarden.text import printable

TIMED_OUT, NOT_STARTED, NOT_EXECUTABLE, NOT_FOUND = 124, 125, 126, 127  # as timeout(1) has them

_SIGNALS = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_SUSPENDING = signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU


def run_command(command: Sequence[str], limit: TimeLimit | None, leave: Callable[[list[Member]], None]) -> int:
    """The command's exit status, negative for a signal. `leave` gets the processes that it left running, if any."""
    # Signals are blocked and fetched one by one, so none is lost and no handler interrupts anything.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, the kernel would discard the status

    def become_command() -> int:
        signal.signal(signal.SIGCHLD, on_child)
        _undo_python_start_up()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        error = syscalls.execute(command)
        cause = "command not found" if error == errno.ENOENT else os.strerror(error)
        say(f"cannot run {command[0]!r}: {cause}")
        return NOT_FOUND if error == errno.ENOENT else NOT_EXECUTABLE

    def supervise() -> int:
        return _supervise(become_command, printable(os.path.basename(command[0])), limit, leave)

    if limit:
        Member.myself()
    if _has_other_family():
        # Their orphans would look like the command's, so leave the adopting to a process that has none.
        return _Relay(lambda: end_like(supervise())).finish()
    return supervise()


def end_like(status: int) -> int:
    """The status to exit with. If a signal ended the command, the same signal ends this process."""
    if status >= 0:
        return status
    # A shell leaves a loop at Ctrl-C only if its child died of the signal.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _take_default_action(-status)
    return 128 - status  # a container's first process is immune


def _supervise(
    become_command: Callable[[], int], name: str, limit: TimeLimit | None, leave: Callable[[list[Member]], None]
) -> int:
    syscalls.adopt_orphans()
    relay = _Relay(become_command)
    if limit:
        deadline = time.monotonic() + limit.seconds
        syscalls.continue_after(limit.seconds)
        while relay.status is None and (left := deadline - time.monotonic()) > 0:
            relay.step(left)
        relay.reap()
        if relay.status is None:
            relay.may_suspend = False
            (family := _Family(relay)).end(name, limit)
            while not family.kill():
                pass
            return TIMED_OUT
    status = relay.finish()
    with suppress(GpuwardenError):  # without our own /proc, they cannot be found
        if _has_children() and (work := Tree(Member.myself()).members()):
            leave(work)
    return status


class _Family(Tree):
    """Our own descendants. We adopt the orphans, so the kernel can tell for certain when none is left."""

    def __init__(self, relay: "_Relay") -> None:
        super().__init__(Member.myself(), spares=lambda pid: pid == relay.witness.pid)
        self._relay = relay

    def _gone(self) -> bool:
        self._relay.reap()
        if self._relay.status is not None:
            self._relay.witness.dismiss()
        return not _has_children()

    def _pause(self, seconds: float) -> None:
        self._relay.step(seconds)

    def _kill(self, members: list[Member]) -> None:
        super()._kill(members)
        # A script that keeps restarting itself has a new pid before /proc is read through. This list is quicker,
        # and a child's pid is its own until we reap it.
        for pid in map(int, reversed(procfs.read("/", os.getpid(), f"task/{os.getpid()}/children").split())):
            if not self._spares(pid):
                with suppress(PermissionError):
                    os.kill(pid, signal.SIGKILL)


class _Relay:
    """A forked child. Only this class reaps it, so its pid is its own for as long as `status` is None."""

    def __init__(self, body: Callable[[], int]) -> None:
        self.status: int | None = None  # negative for a signal
        self.may_suspend = True
        self._suspending: int | None = None
        parent = os.getpid()
        self._pid = os.fork()
        if self._pid == 0:
            status = NOT_STARTED
            try:
                syscalls.die_with(parent)  # SIGKILL is the one signal that cannot be passed on
                status = body()
            finally:
                os._exit(status)
        self.witness = Witness()

    def finish(self) -> int:
        while self.status is None:
            self.step(86400)
        self.witness.dismiss()
        return self.status

    def step(self, timeout: float) -> None:
        """Deal with the next signal, if one comes in time."""
        received = signal.sigtimedwait(_SIGNALS, min(timeout, 86400))
        self.reap()
        if received is None or self.status is not None:
            return
        if received.si_signo != signal.SIGCHLD:
            self._pass_on(received)
        if self._suspending and self.may_suspend and self._stopped():
            number, self._suspending = self._suspending, None
            _take_default_action(number)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._pid and self.status is None:
                    self.status = os.waitstatus_to_exitcode(ended[1])
                elif ended[0] == self.witness.pid:
                    self.witness.pid = None

    def _pass_on(self, received: signal.struct_siginfo) -> None:
        number = received.si_signo
        if number in (*_SUSPENDING, signal.SIGCONT):
            self._suspending = None if number == signal.SIGCONT else number
        already_has_it = self.witness.saw(number) and os.getpgid(self._pid) == os.getpgrp()
        if not already_has_it and received.si_pid not in (self._pid, os.getpid()):
            with suppress(PermissionError):
                os.kill(self._pid, number)

    def _stopped(self) -> bool:
        with suppress(ChildProcessError):  # it has just ended
            return os.waitid(os.P_PID, self._pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
        return False


def _take_default_action(number: int) -> None:
    with suppress(OSError):  # SIGKILL has no other
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])


def _undo_python_start_up() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Python sets this where no locale is set. The kernel still has the environment as it was.
    with suppress(OSError), open("/proc/self/environ", "rb") as original:
        if b"\0LC_CTYPE=" not in b"\0" + original.read():
            os.environ.pop("LC_CTYPE", None)


def _has_other_family() -> bool:
    """A shell that executed us may have left us children, and a container's first process gets every orphan."""
    return _has_children() or os.getpid() == 1


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
