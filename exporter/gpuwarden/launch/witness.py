"""Tells a signal that was sent to our whole process group from one that was sent to us alone.

The command shares our group, so it has had the first kind (Ctrl-C, `kill %1`) already, and many programs take a second
interrupt to mean "quit without saving". The kernel does not say which kind a signal is. So an idle `cat` sits in the
group with every signal blocked: what is pending there was sent to the group.
"""

import os
import signal
from contextlib import suppress

from gpuwarden.host import procfs


class Witness:
    def __init__(self) -> None:
        self.pid: int | None = None
        self._input, self._lifeline = os.pipe()  # closes if we are killed, which ends the witness
        self._unclaimed = 0
        self._start()

    def saw(self, number: int) -> bool:
        """Whether the group was sent this signal since the last such question."""
        if pending := self._pending():
            self._unclaimed |= pending
            self.dismiss()  # only a new process has nothing pending
            self._start()
        bit = self._unclaimed & 1 << number - 1
        self._unclaimed ^= bit
        return bool(bit)

    def dismiss(self) -> None:
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            self.pid = None

    def _start(self) -> None:
        streams = [(os.POSIX_SPAWN_DUP2, self._input, 0), (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        with suppress(OSError):  # without a witness, every signal is passed on
            self.pid = os.posix_spawnp("cat", ["cat"], {}, file_actions=streams, setsigmask=signal.valid_signals())

    def _pending(self) -> int:
        return procfs.Status("/", self.pid).mask(b"ShdPnd") if self.pid else 0
