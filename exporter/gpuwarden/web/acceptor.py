"""Accepts connections, gives each a thread, and limits their number."""

import ctypes
import errno
import logging
import resource
import signal
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from gpuwarden.web.connection import Connection

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256

_FEW_CONNECTIONS = 8
_M_ARENA_MAX = -8


class Acceptor:
    """Takes the place of socketserver's loop, which polls while idle and has no limit on connections."""

    def __init__(self, listener: socket.socket, serve: Callable[[Connection], None]) -> None:
        self._listener, self._serve = listener, serve
        self._capacity = min(MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        self._lock = threading.Lock()
        self._open: dict[Connection, threading.Thread] = {}
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        self._closed = False

    def start(self) -> None:
        # glibc would give threads up to eight heaps for each core, and keep them: 30 MiB after one burst of clients.
        _call_glibc("mallopt", _M_ARENA_MAX, 1)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # interrupts accept()
        if self._thread.is_alive():
            self._thread.join()
        self._listener.close()
        while self._shed():
            pass

    def _run(self) -> None:
        # A signal that lands on another thread would not wake the main one. New threads inherit the mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while not self._closed:
            try:
                client, (peer, *_) = self._listener.accept()
            except OSError as error:
                if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM) and not self._shed():
                    time.sleep(0.1)  # the client is still queued, so this would spin
            else:
                self._admit(Connection(client, peer))

    def _admit(self, connection: Connection) -> None:
        if len(self._open) >= self._capacity:
            self._shed()
        while True:
            thread = threading.Thread(target=self._attend, args=(connection,), name="client", daemon=True)
            with self._lock, suppress(RuntimeError):  # the host's limit on threads may be lower than ours
                thread.start()
                self._open[connection] = thread
                return
            if not self._shed():
                return connection.socket.close()

    def _attend(self, connection: Connection) -> None:
        try:
            self._serve(connection)
        except ConnectionError:
            pass
        except OSError as error:
            log.debug("dropped a connection from %s: %s", connection.peer, error)
        except Exception:
            log.exception("dropped a connection from %s", connection.peer)
        finally:
            with self._lock:  # so that _shed never acts on a descriptor that has been reused
                del self._open[connection]
                connection.socket.close()
                if len(self._open) == _FEW_CONNECTIONS:  # a burst is ending, so give its buffers back
                    _call_glibc("malloc_trim", 0)

    def _shed(self) -> bool:
        """Drop the longest-waiting connection of the address that has the most, so that a flood displaces itself."""
        with self._lock:
            if not self._open:
                return False
            held = Counter(connection.peer for connection in self._open)
            chosen = min(self._open, key=lambda connection: (-held[connection.peer], connection.since))
            thread = self._open[chosen]
            chosen.drop()
        thread.join()  # or a flood could start threads faster than they end
        return True


def _call_glibc(name: str, *arguments: int) -> None:
    with suppress(AttributeError):  # other C libraries lack these calls
        getattr(ctypes.CDLL(None), name)(*arguments)
