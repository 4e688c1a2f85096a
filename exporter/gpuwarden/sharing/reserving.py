"""Makes the reservations that `reservations.py` lists."""

import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from gpuwarden.sharing.reservations import INHERITED, PREFIX

TURN_TIMEOUT = 5.0


def reserve(uuids: Iterable[str]) -> dict[str, str]:
    """Hold these devices until this process and its forks have ended. A program that it executes holds nothing.

    Returns the environment that tells the job which reservations are its own.
    """
    job = f"{os.getpid()}.{time.monotonic_ns()}"
    for uuid in uuids:
        claim = socket.socket(socket.AF_UNIX)
        claim.bind(f"\0{PREFIX}{uuid}/{job}")
        claim.detach()
    return {INHERITED: f"{os.environ.get(INHERITED, '')} {job}".strip()}


@contextmanager
def taking_turns() -> Iterator[None]:
    """Keep other jobs from choosing until this one has reserved.

    A turn lasts about a millisecond. One that outlasts the timeout belongs to a stopped process, which must not be
    able to lock everyone out.
    """
    deadline = time.monotonic() + TURN_TIMEOUT
    with socket.socket(socket.AF_UNIX) as turn:
        while time.monotonic() < deadline:
            with suppress(OSError):
                turn.bind("\0gpuwarden-turn")
                break
            time.sleep(0.005)
        yield
