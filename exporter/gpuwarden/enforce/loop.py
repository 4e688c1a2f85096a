"""Runs a round on a timer, and publishes what came of it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from gpuwarden.enforce.enforcer import Enforcer
from gpuwarden.enforce.events import EventLog
from gpuwarden.host.enforcer_reports import Report, path_of, write_report
from gpuwarden.metrics.encoder import CONTENT_TYPE
from gpuwarden.metrics.exposition import EnforcerExposition
from gpuwarden.web import Page, Server

_REPORT_LIFETIME = 60  # beyond the interval; a round with a stuck driver takes some of it


def run(enforcer: Enforcer, interval: float, publish: Callable[[Report], None]) -> None:
    """Until a signal's handler raises."""
    try:
        while True:
            due = time.monotonic() + interval
            publish(enforcer.run_round())
            time.sleep(max(due - time.monotonic(), interval / 10))
    finally:
        enforcer.stop()


class ReportFile:
    """For the host's exporter and for `status`."""

    def __init__(self, log: EventLog, interval: float) -> None:
        self._log, self._lifetime, self._path = log, interval + _REPORT_LIFETIME, path_of(log.dry_run)
        self._failing = False

    def publish(self, report: Report) -> None:
        try:
            write_report(report, self._lifetime)
        except OSError as error:
            if not self._failing:
                why = f"cannot write {self._path} ({error.strerror}), so there is no mail and `status` shows no warning"
                self._log.write("trouble", why=why)
            self._failing = True
        else:
            self._failing = False

    def close(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)


class MetricsPage:
    """For a host that has no exporter."""

    def __init__(self, address: str, config_file: str | None) -> None:
        self._exposition, self._server = EnforcerExposition(), Server(address, config_file)
        self._server.start()

    def publish(self, report: Report) -> None:
        self._server.publish({"/metrics": Page(self._exposition.render([report]), CONTENT_TYPE)})

    def close(self) -> None:
        self._server.close()
