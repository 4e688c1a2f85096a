"""The enforcer's log, with one line of JSON for each event, and its counts."""

import json
import time
from collections.abc import Callable

from gpuwarden.enforce.cases import Case, Outcome, Reason
from gpuwarden.model import Moment


class EventLog:
    def __init__(self, write_line: Callable[[str], None], now: Callable[[], Moment], dry_run: bool) -> None:
        """`write_line` must raise if it fails, so that nothing is done off the record."""
        self._write_line, self._now, self.dry_run = write_line, now, dry_run
        self.warnings: dict[str, int] = dict.fromkeys(Reason, 0)
        self.reprieves: dict[str, int] = dict.fromkeys(Reason, 0)
        self.endings: dict[str, int] = dict.fromkeys(Outcome, 0)

    def write(self, event: str, **facts: object) -> None:
        mode = {"dry_run": True} if self.dry_run else {}
        self._write_line(json.dumps({"time": _iso(self._now().wall), "event": event, **mode, **facts}))

    def warning(self, case: Case, due: float, told: int) -> None:
        self._about("warning", case, grace_seconds=case.grace, due=_iso(due), told=told)
        self.warnings[case.reason] += 1

    def reprieve(self, case: Case, why: str) -> None:
        self._about("reprieve", case, why=why)
        self.reprieves[case.reason] += 1

    def spared(self, case: Case) -> None:
        self._about("spared", case, why=case.spared)

    def ending(self, case: Case) -> None:
        self._about("ending", case)

    def outcome(self, case: Case, outcome: Outcome, remark: str) -> None:
        self._about("outcome", case, outcome=outcome, why=remark)
        self.endings[outcome] += 1

    def _about(self, event: str, case: Case, **facts: object) -> None:
        subject = {key: value for key, value in case.subject._asdict().items() if value}
        verdict = {"reason": case.reason, "lasted_seconds": round(case.lasted, 1), "limit_seconds": case.limit}
        self.write(event, **subject, uid=case.uid, **facts, **verdict, **case.evidence)


def _iso(wall: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(wall))
