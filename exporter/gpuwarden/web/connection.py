"""One client's socket, with a time limit for each stage of a request."""

import io
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

REQUEST_SECONDS = 10  # for the TLS handshake and a whole request
REPLY_SECONDS = 30
IDLE_SECONDS = 330  # Prometheus gives up an idle connection at 300 s, and should be the one to close it

_CHUNK = 16 * 1024


class Connection(io.RawIOBase):
    """Belongs to one thread. Others may only set `woken` or call `drop`."""

    def __init__(self, client: socket.socket, peer: str) -> None:
        self.socket, self.peer = client, peer
        self.woken = threading.Event()
        self._dropped = False
        self.allow(REQUEST_SECONDS)

    def allow(self, seconds: float) -> None:
        """Start the clock on the next stage. Bytes that trickle in or out do not restart it."""
        self.since = time.monotonic()
        self._deadline = self.since + seconds

    def timed_socket(self) -> socket.socket:
        """The socket, set up so that its next operation ends by the deadline."""
        self.socket.settimeout(self._seconds_left())
        return self.socket

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self.timed_socket().recv_into(buffer):
            return count
        raise ConnectionAbortedError  # http.server would take the end of input for the end of a request

    def send(self, head: bytes, body: bytes) -> None:
        # A small reply leaves in one piece, and a large body is never copied.
        for part in (memoryview(head + body[:_CHUNK]), memoryview(body)[_CHUNK:]):
            while part:
                part = part[self.timed_socket().send(part) :]

    def drain(self) -> None:
        """Closing with input unread would reset the connection, and the client could lose our last reply."""
        self.allow(REQUEST_SECONDS)
        self.socket.shutdown(socket.SHUT_WR)
        while self.timed_socket().recv(_CHUNK):
            pass

    def wait_until(self, done: Callable[[], bool]) -> None:
        """`done` is asked again each time `woken` is set."""
        while not done():
            self.woken.wait(self._seconds_left())
            self.woken.clear()

    def drop(self) -> None:
        """Make the connection's thread give up whatever it is waiting for."""
        self._dropped = True
        self.woken.set()
        with suppress(OSError):
            # SSLSocket's own method turns encryption off first, under a thread that may be sending.
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def _seconds_left(self) -> float:
        if self._dropped:
            raise ConnectionAbortedError
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        return left
