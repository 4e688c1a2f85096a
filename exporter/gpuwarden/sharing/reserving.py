"""Makes the reservations that `reservations.py` lists."""

import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from gpuwarden.sharing import board
from gpuwarden.sharing.reservations import INHERITED

TURN_TIMEOUT = 0.1
_NOTE_PIECE = 48  # hex digits; a socket's name has 107 bytes


class Hold:
    """Holds devices until it is released, or this process and its forks have ended. An executed program holds none."""

    def __init__(self, uuids: Iterable[str], *, alone: bool = False, until: int | None = None, note: str = "") -> None:
        self.job, self.uuids, self.until = f"{os.getpid()}.{time.monotonic_ns()}", list(uuids), until
        details, digits = [f"until={until}"] * bool(until) + ["alone"] * alone, note.encode().hex()
        details += [f"note{at // _NOTE_PIECE}={digits[at:][:_NOTE_PIECE]}" for at in range(0, len(digits), _NOTE_PIECE)]
        # The details go up first and come down last, so that the reservation is never seen without them.
        names = [f"{board.VERSION}/{self.job}/{detail}" for detail in details]
        names += [f"{uuid}/{self.job}" for uuid in self.uuids]
        self.descriptors = [board.post(name).detach() for name in names]

    @property
    def environment(self) -> dict[str, str]:
        """What tells the job which reservations are its own."""
        return {INHERITED: f"{os.environ.get(INHERITED, '')} {self.job}".strip()}

    def release(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())


@contextmanager
def taking_turns() -> Iterator[None]:
    """Spare jobs that start together from choosing the same GPU and having to choose again.

    Nothing rests on it, so a turn that never ends costs the others only the timeout.
    """
    deadline = time.monotonic() + TURN_TIMEOUT
    with socket.socket(socket.AF_UNIX) as turn:
        while time.monotonic() < deadline:
            with suppress(OSError):
                turn.bind("\0gpuwarden-turn")
                break
            time.sleep(0.005)
        yield
