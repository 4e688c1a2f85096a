"""The loop that looks after a running stack, and the signals that steer it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from gpuwarden.errors import GpuwardenError
from gpuwarden.stack import terminal
from gpuwarden.stack.servers import Stack
from gpuwarden.stack.webhook import Notification
from gpuwarden.stopping import Stopped, catch_requests


@contextmanager
def until_signalled(*endings: int) -> Iterator[SimpleQueue[int]]:
    """Leave the block quietly at SIGINT, SIGTERM or one of `endings`. The queue gets the signals for `supervise`."""
    with suppress(Stopped):
        yield catch_requests(*endings)


def supervise(stack: Stack, requests: SimpleQueue[int]) -> Iterator[list[Notification]]:
    """About once a second, for ever: show what has happened, start what has ended, and yield the notifications."""
    while True:
        for name, line in stack.programs.log():
            terminal.log(f"{name}: {line}")
        for event in stack.programs.revive():
            terminal.log(event)
        news = stack.receiver.take()
        yield news  # first, so that the caller has all that was shown when a signal ends the loop
        for notification in news:
            terminal.show(notification)
        with suppress(Empty):
            _obey(stack, requests.get(timeout=1))


def _obey(stack: Stack, number: int) -> None:
    if number != signal.SIGHUP:
        for name in stack.exporters:
            stack.programs.signal(name, number)
        return
    try:
        stack.reload()
        terminal.log("Reading the configuration again")
    except (GpuwardenError, OSError) as error:
        terminal.log(f"Keeping the old configuration: {error}")
