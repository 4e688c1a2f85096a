"""Ends a long-running program at a signal, wherever it is, and lets it clean up."""

import signal
import sys
import threading
from queue import SimpleQueue
from typing import NoReturn


class Stopped(SystemExit):
    """Left uncaught, it ends the program with status 0."""


def catch_requests(*endings: int) -> SimpleQueue[int]:
    """As `stop_at_signals`. SIGHUP, SIGUSR1 and SIGUSR2 go into the queue, unless they are among `endings`."""
    requests: SimpleQueue[int] = SimpleQueue()
    for number in signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(number, lambda caught, _: requests.put(caught))
    stop_at_signals(*endings)
    return requests


def stop_at_signals(*further: int) -> None:
    """Raise Stopped in the main thread at SIGINT, SIGTERM or one of `further`."""
    numbers = signal.SIGINT, signal.SIGTERM, *further

    def stop(*_: object) -> NoReturn:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not cut the cleaning up short
        raise Stopped(0)

    def try_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finalizer or a fork hook."""
        if lost.exc_type is Stopped:
            signal.signal(signal.SIGTERM, stop)
            threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGTERM)).start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = try_again
    for number in numbers:
        signal.signal(number, stop)
