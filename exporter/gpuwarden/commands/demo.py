"""`gpuwarden demo`: its options, its loop, and how it ends."""

import argparse
import signal
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.stack import grafana, terminal
from gpuwarden.stack.programs import ProgramEnded, find
from gpuwarden.stack.servers import Stack, running
from gpuwarden.stack.webhook import Notification

_EXPECTED = {"an exclusive-mode violation": "GPUExclusiveModeViolation", "a runaway process": "GPURunawayProcess"}
_ENDINGS = signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGTERM
_LONGEST = 365 * 86400
_SECONDS_BETWEEN_SUMMARIES = 15


class _Ended(BaseException):
    """Not an Exception, so that nothing on the way out takes it for a failure."""


def configure(parser: argparse.ArgumentParser) -> None:
    about = "end this long after starting, with status 0 only if a violation and a runaway were notified"
    parser.add_argument("--duration", type=arguments.duration, help=f"{about} (default: run until Ctrl-C)")


def main(options: argparse.Namespace) -> int:
    if options.duration is not None and not 0 < options.duration <= _LONGEST:
        raise ConfigError("--duration: must be above 0, and at most 365d")
    prometheus, alertmanager = find("prometheus"), find("alertmanager", "prometheus-alertmanager")
    notifications: list[Notification] = []
    try:
        with suppress(_Ended), tempfile.TemporaryDirectory(prefix="gpuwarden-demo-") as folder:
            _arrange_ending(options.duration)
            terminal.announce()
            with running(Path(folder), prometheus, alertmanager, {"cluster": "demo"}) as stack:
                notifications = stack.receiver.notifications
                terminal.introduce(stack, grafana.start(stack))
                _watch(stack)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GpuwardenError(f"the demo cannot go on: {error}") from None
    if options.duration:
        if lacking := missing(notifications):
            raise GpuwardenError(f"ended before a notification of {' or '.join(lacking)} arrived; allow a minute")
        terminal.say(f"Notifications of {' and '.join(_EXPECTED)} arrived.")
    return 0


def missing(notifications: Iterable[Notification]) -> list[str]:
    """What the demo is there to show, and has not yet."""
    names = [notification.labels["alertname"] for notification in notifications if notification.firing]
    return [what for what, prefix in _EXPECTED.items() if not any(name.startswith(prefix) for name in names)]


def _arrange_ending(duration: float | None) -> None:
    def end(*_: object) -> NoReturn:
        for number in _ENDINGS:
            signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not cut the cleaning up short
        raise _Ended

    for number in _ENDINGS:
        signal.signal(number, end)
    signal.setitimer(signal.ITIMER_REAL, duration or 0)


def _watch(stack: Stack) -> NoReturn:
    shown, summary_due = 0, 0.0
    while True:
        try:
            stack.programs.check()
        except ProgramEnded as error:
            if error.name != grafana.NAME:
                raise
            terminal.say(f"Going on without dashboards: {error}")
        if time.monotonic() >= summary_due:
            terminal.summarize(stack.prometheus)
            summary_due = time.monotonic() + _SECONDS_BETWEEN_SUMMARIES
        for notification in stack.receiver.notifications[shown:]:
            terminal.show(notification)
            shown += 1
        stack.advance()
        time.sleep(1)
