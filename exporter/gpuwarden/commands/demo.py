"""`gpuwarden demo`: its options, its loop, and how it ends."""

import argparse
import shlex
import signal
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gpuwarden.cluster.prometheus import PrometheusError
from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.stack import grafana, terminal
from gpuwarden.stack.programs import find, find_alertmanager
from gpuwarden.stack.simulated_hosts import FINISHED_JOB, SUBJECT, DemoStack
from gpuwarden.stack.supervision import supervise, until_signalled
from gpuwarden.stack.webhook import Notification

_EXPECTED = {"an exclusive-mode violation": "GPUExclusiveModeViolation", "a runaway process": "GPURunawayProcess"}
_LONGEST = 365 * 86400
_SECONDS_BETWEEN_SUMMARIES = 15


def configure(parser: argparse.ArgumentParser) -> None:
    about = "end this long after starting, with status 0 only if a violation and a runaway were notified"
    parser.add_argument("--duration", type=arguments.duration, help=f"{about} (default: run until Ctrl-C)")


def main(options: argparse.Namespace) -> int:
    if options.duration is not None and not 0 < options.duration <= _LONGEST:
        raise ConfigError("--duration: must be above 0, and at most 365d")
    prometheus, alertmanager = find("prometheus"), find_alertmanager()
    notifications: list[Notification] = []
    with (
        until_signalled(signal.SIGALRM, signal.SIGHUP) as requests,
        tempfile.TemporaryDirectory(prefix="gpuwarden-demo-") as folder,
    ):
        signal.setitimer(signal.ITIMER_REAL, options.duration or 0)
        terminal.say(f"Simulating {SUBJECT}...")
        stack = DemoStack(Path(folder), {"cluster": "demo"})
        with stack.running(prometheus, alertmanager):
            _introduce(stack)
            summary_due = 0.0
            for news in supervise(stack, requests):
                notifications += news
                stack.advance()
                if time.monotonic() >= summary_due:
                    with suppress(PrometheusError):  # while it is being started again
                        terminal.summarize(stack.prometheus)
                    summary_due = time.monotonic() + _SECONDS_BETWEEN_SUMMARIES
    if options.duration:
        if lacking := missing(notifications):
            raise GpuwardenError(f"ended before a notification of {' or '.join(lacking)} arrived; allow a minute")
        terminal.say(f"Notifications of {' and '.join(_EXPECTED)} arrived.")
    return 0


def missing(notifications: Iterable[Notification]) -> list[str]:
    """What the demo is there to show, and has not yet."""
    names = [notification.labels.get("alertname", "") for notification in notifications if notification.firing]
    return [what for what, prefix in _EXPECTED.items() if not any(name.startswith(prefix) for name in names)]


def _introduce(stack: DemoStack) -> None:
    hosts = {host: f"http://{address}" for host, address in stack.exporters.items()}
    commands = "status", "report --window 6h", f"job {FINISHED_JOB}"
    terminal.introduce(stack, {"Grafana": grafana.start(stack), **hosts}, commands)
    scenario = shlex.quote(str(stack.scenario_file(next(iter(hosts)))))
    terminal.say(f"  GPUWARDEN_SIMULATE={scenario} {terminal.program()} status")
    terminal.say("", "Notifications follow as Alertmanager delivers them. Ctrl-C stops everything.", "")
