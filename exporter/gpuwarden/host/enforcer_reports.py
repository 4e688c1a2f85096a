"""What `gpuwarden enforce` tells the exporter and `status`, through a file that it replaces after each round.

So the program that can end processes needs no port, and its warnings travel with the host's other metrics.
"""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from gpuwarden import files
from gpuwarden.text import printable

_VERSION = 1
_LARGEST = 16 * 2**20


class Subject(NamedTuple):
    """A process or a job, as labels. What does not apply is empty."""

    pid: str = ""
    job_id: str = ""
    user: str = ""
    command: str = ""
    place: str = ""  # a process's GPUs, or a job's nodes
    system_account: str = ""


class Notice(NamedTuple):
    subject: Subject
    reason: str
    time: float  # when it is to be ended, or was
    outcome: str = ""


class Report(NamedTuple):
    dry_run: bool
    time: float
    paused: str
    warnings: Mapping[str, int]  # this and the next by reason
    reprieves: Mapping[str, int]
    endings: Mapping[str, int]  # by outcome
    pending: Sequence[Notice]
    ended: Sequence[Notice]


def path_of(dry_run: bool) -> str:
    folder = os.environ.get("GPUWARDEN_ENFORCER_DIRECTORY") or "/run/gpuwarden-enforce"  # only root can make this one
    return os.path.join(folder, "dry-run.json" if dry_run else "report.json")


def write_report(report: Report, lifetime: float) -> None:
    """Readers ignore it after `lifetime` seconds, so an enforcer that was killed leaves no warning standing."""
    import json

    content = {"version": _VERSION, "expires": time.monotonic() + lifetime, **report._asdict()}
    files.publish(path_of(report.dry_run), json.dumps(content))


def read_reports() -> list[Report]:
    """Of the enforcer and of a dry run, where they are running."""
    reports = []
    for dry_run in False, True:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            with open(os.open(path_of(dry_run), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                import json  # most hosts have no enforcer

                content = json.loads(file.read(_LARGEST))
            if content["version"] == _VERSION and time.monotonic() < content["expires"]:
                reports.append(_parse(dry_run, content))
    return reports


def _parse(dry_run: bool, content: Any) -> Report:
    def counts(key: str) -> dict[str, int]:
        return {printable(label): int(count) for label, count in content[key].items()}

    def notices(key: str) -> list[Notice]:
        return [
            Notice(Subject(*map(printable, subject)), printable(reason), int(when) % 2**33, printable(outcome))
            for subject, reason, when, outcome in content[key]
        ]

    return Report(
        dry_run=dry_run,
        time=float(content["time"]),
        paused=printable(content["paused"]),
        warnings=counts("warnings"),
        reprieves=counts("reprieves"),
        endings=counts("endings"),
        pending=notices("pending"),
        ended=notices("ended"),
    )
