"""`gpuwarden up`: its options, start-up and loop."""

import argparse
import fcntl
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gpuwarden.cluster.prometheus import PrometheusError
from gpuwarden.commands import site_options
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.stack import channels, grafana, terminal, trial_notification
from gpuwarden.stack.programs import find, find_alertmanager
from gpuwarden.stack.supervision import supervise, until_signalled
from gpuwarden.stack.this_host import HostStack
from gpuwarden.text import printable
from gpuwarden.units import format_size

EXAMPLES = """
gpuwarden up site
gpuwarden up site --hosts node1,node2 --slack-webhook-file webhook.txt --test-notification
gpuwarden up site --smtp-server localhost --mail-to admins@example.org --mail-domain example.org
"""

_OPTIONS = {
    "history": {
        "retention_time": ("DURATION", "how long Prometheus keeps data"),
        "retention_size": ("SIZE", "past this size, it deletes the oldest data"),
    },
    "servers, all on 127.0.0.1": {
        "exporter": ("auto|yes|no", "run one here; auto does so if there are GPUs"),
        **{f"{name}_port": ("PORT", "") for name in ("exporter", "prometheus", "alertmanager", "grafana")},
    },
}
_FIRST_SCRAPES = 40  # seconds in which Prometheus should have tried every host


def configure(parser: argparse.ArgumentParser) -> None:
    site_options.configure(parser, _OPTIONS)


def main(options: argparse.Namespace) -> int:
    with until_signalled() as requests, ExitStack() as held:  # first, so that an early SIGHUP does not end it
        site = site_options.open_site(options)
        prometheus, alertmanager = find("prometheus"), find_alertmanager()
        stack = HostStack(site)
        held.enter_context(_locked(stack.data))
        site_options.refresh(site, if_edited="What the file lacks is added for this run only.")
        with stack.running(prometheus, alertmanager):
            _introduce(stack)
            if options.test_notification:
                _test_notifications(stack)
            reported, deadline = False, time.monotonic() + _FIRST_SCRAPES
            for _ in supervise(stack, requests):
                with suppress(PrometheusError):
                    reported = reported or terminal.report_targets(stack.prometheus, time.monotonic() < deadline)
    return 0


@contextmanager
def _locked(data: Path) -> Iterator[None]:
    """Make the folder for data, which holds users' names, and keep a second `up` out of it."""
    with ExitStack() as held:
        try:
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(held.enter_context((data / "up.lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(printable(f"{data.parent}: another `gpuwarden up` is running on it")) from None
        except OSError as error:
            raise ConfigError(printable(f"{error.filename or data}: {error.strerror}")) from None
        yield


def _introduce(stack: HostStack) -> None:
    options, free = stack.site.options, format_size(shutil.disk_usage(stack.data).free)
    history = f"{options.retention_time} or {options.retention_size} at most, in {stack.data} ({free} free)"
    notifications = " and ".join(stack.channels) or "none are sent; see --slack-webhook-file and --mail-to"
    parts = {"Grafana": grafana.start(stack), **stack.about, "History": history, "Notifications": notifications}
    terminal.introduce(stack, parts, ["status", "report"])
    terminal.say("", "Notifications also appear here." + " Ctrl-C stops everything." * sys.stdout.isatty(), "")


def _test_notifications(stack: HostStack) -> None:
    if not stack.channels:
        trial_notification.post_alert(stack.address("alertmanager"))
        terminal.say("A test notification will appear here, after the wait that every alert has.")
        return
    try:
        trial_notification.send(stack.site, stack.site.additions(channels.FILE))
    except GpuwardenError as error:  # a chat service that is down is no reason to stop watching
        terminal.say(f"gpuwarden: {error}")
