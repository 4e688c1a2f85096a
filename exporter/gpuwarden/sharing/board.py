"""Where jobs tell each other what they hold and want: the names of abstract Unix sockets.

Anyone can list such names, none needs root or a file, and the kernel says whose each is and removes it with the last
process that holds it. After `gpuwarden/`, where JOB is `<pid>.<nanoseconds>`, they are:

    <uuid>/JOB                      a reservation
    v1/JOB/alone                    its job wants no company
    v1/JOB/until=<seconds>          it is a booking, which ends at this Unix time
    v1/JOB/note<digit>=<hex>        a piece of the booking's note
    v1/JOB/wait=<numbers>           a place in the queue
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import socket

PREFIX, VERSION = "gpuwarden/", "v1"
TURN_TIMEOUT = 0.1


class Post(NamedTuple):
    name: str
    uid: int | None  # from the kernel, so it cannot be forged


def glance() -> list[Post]:
    """As `read`, for a short-lived command: most find nothing, and need not import `socket`."""
    return read() if _listed() else []


def has_queue() -> bool:
    return any("/wait=" in name for name in _listed())


def read() -> list[Post]:
    from gpuwarden.host.socket_owners import socket_owners

    try:
        return [Post(name.decode("ascii", "replace"), uid) for name, uid in socket_owners(PREFIX.encode())]
    except OSError:
        # A name with a newline in it can forge a row of this table, so no owner is taken from there.
        return [Post(name, None) for name in _listed()]


def post(name: str) -> "socket.socket":
    """The name is up until the socket is closed."""
    import socket

    holder = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        holder.setblocking(False)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        holder.bind(f"\0{PREFIX}{name}")
    except OSError:
        holder.close()
        raise
    return holder


def send(name: str, message: bytes) -> None:
    """To whoever holds the name, if they are there and have room for it."""
    import socket

    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.sendto(message, socket.MSG_DONTWAIT, f"\0{PREFIX}{name}")


@contextmanager
def taking_turns() -> Iterator[None]:
    """Spare jobs that start together from choosing the same GPU and having to choose again.

    Nothing rests on it, so a turn that never ends costs the others only the timeout.
    """
    import socket

    deadline = time.monotonic() + TURN_TIMEOUT
    with socket.socket(socket.AF_UNIX) as turn:
        while time.monotonic() < deadline:
            with suppress(OSError):
                turn.bind("\0gpuwarden-turn")
                break
            time.sleep(0.005)
        yield


def _listed() -> list[str]:
    try:
        with open("/proc/self/net/unix", "rb") as table:
            rows = table.read().split(f" @{PREFIX}".encode())[1:]
    except OSError:
        return []
    return [row.partition(b"\n")[0].decode("ascii", "replace") for row in rows]
