"""Takes each runaway from its warning, through its grace, to a reprieve or its end.

Warnings live in memory alone. After a restart, every runaway gets a new one and a whole grace.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gpuwarden.enforce import messages
from gpuwarden.enforce.allowance import Allowance
from gpuwarden.enforce.cases import Case, Domain, NoEvidence, Outcome
from gpuwarden.enforce.events import EventLog
from gpuwarden.errors import ConfigError
from gpuwarden.host import clock
from gpuwarden.host.enforcer_reports import Notice, Report
from gpuwarden.model import Moment
from gpuwarden.policy.limits import Policy, Rule

Key = tuple[Any, ...]

_REPORT_ENDINGS_FOR = 3600  # so that the mail survives an outage of the monitoring


class _Warning(NamedTuple):
    case: Case
    due: float  # on the steady clock
    announced: int  # the same, as the owner was told it


class Enforcer:
    def __init__(
        self, domain: Domain, policy: Callable[[], Policy], now: Callable[[], Moment], log: EventLog, most_per_hour: int
    ) -> None:
        """`policy` raises ConfigError while there is none to trust."""
        self._domain, self._policy, self._now, self._log = domain, policy, now, log
        self._allowance = Allowance(most_per_hour)
        self._rules: tuple[Rule, ...] = ()
        self._last_round = now()
        self._warnings: dict[Key, _Warning] = {}
        self._under_way: dict[Key, Case] = {}
        self._settled: set[Key] = set()  # tried once, and not again while it stays a runaway
        self._spared: dict[Key, str] = {}
        self._ended: list[tuple[float, Notice]] = []
        self._paused = "", ""

    def run_round(self) -> Report:
        try:
            policy = self._policy()
            findings = self._domain.find(policy)
        except (ConfigError, NoEvidence) as error:
            self._withdraw_all(str(error))
            self._pause("evidence" if isinstance(error, NoEvidence) else "policy", str(error))
        else:
            if policy.rules != self._rules:
                self._withdraw_all("the policy has changed")
            elif clock.stepped(self._last_round, self._now()):
                self._withdraw_all("the clock was set, or the host suspended")
            self._rules = policy.rules
            if findings.work_seen:
                self._allowance.note_work()
            self._note_spared({case.key: case for case in findings.cases if case.spared})
            self._advance({case.key: case for case in findings.cases if not case.spared})
        self._collect_outcomes()
        self._last_round = self._now()
        return self._report()

    def stop(self) -> None:
        self._withdraw_all("the enforcer has stopped")
        for case in self._under_way.values():
            self._log.outcome(case, Outcome.UNCONFIRMED, "the enforcer was stopped meanwhile")

    def _advance(self, cases: Mapping[Key, Case]) -> None:
        for key, (warned, _, _) in list(self._warnings.items()):
            if not (case := cases.get(key)):
                self._withdraw(key, self._spared.get(key) or self._domain.why_cleared(warned))
            elif (case.reason, case.grace) != (warned.reason, warned.grace):
                self._withdraw(key, "a new warning replaces this one")
        self._settled &= cases.keys() | self._under_way.keys()
        held_back = ""
        for key, warning in list(self._warnings.items()):
            # The evidence itself must be from after the grace, so that work in its last second counts.
            if cases[key].seen >= warning.due and (now := self._now().steady) < cases[key].stale:
                if refusal := self._allowance.refusal(cases[key].reason, now):
                    held_back = refusal
                else:
                    self._end(cases[key], now)
        self._pause("limit" if held_back else "", held_back)
        for key, case in cases.items():
            if key not in self._warnings and key not in self._settled:
                self._warn(case)

    def _warn(self, case: Case) -> None:
        announced = int(self._now().wall + case.grace)
        self._log.warning(case, announced, told=self._tell(case, messages.warning(case, announced)))
        # However long that took, the grace starts now.
        self._warnings[case.key] = _Warning(case, self._now().steady + case.grace, announced)

    def _withdraw(self, key: Key, why: str) -> None:
        case = self._warnings.pop(key).case
        self._log.reprieve(case, why)
        self._tell(case, messages.reprieve(case, why))

    def _withdraw_all(self, why: str) -> None:
        for key in list(self._warnings):
            self._withdraw(key, why)

    def _end(self, case: Case, now: float) -> None:
        del self._warnings[case.key]
        self._allowance.spend(case.reason, now)
        self._settled.add(case.key)
        self._under_way[case.key] = case
        if not self._log.dry_run:
            self._domain.end(case)
        self._log.ending(case)

    def _collect_outcomes(self) -> None:
        for key, case in list(self._under_way.items()):
            if result := (Outcome.ENDED, "nothing was done") if self._log.dry_run else self._domain.outcome(case):
                del self._under_way[key]
                self._log.outcome(case, *result)
                self._tell(case, messages.outcome(case, result[0]))
                now = self._now()
                self._ended.append((now.steady, Notice(case.subject, case.reason, int(now.wall), result[0])))

    def _tell(self, case: Case, message: str) -> int:
        return 0 if self._log.dry_run else self._domain.tell(case, message)

    def _note_spared(self, cases: Mapping[Key, Case]) -> None:
        for key, case in cases.items():
            if self._spared.get(key) != case.spared:
                self._log.spared(case)
        self._spared = {key: case.spared for key, case in cases.items()}

    def _pause(self, cause: str, why: str) -> None:
        if (cause, why) != self._paused:
            self._log.write("paused", cause=cause, why=why) if cause else self._log.write("resumed")
        self._paused = cause, why

    def _report(self) -> Report:
        now, log = self._last_round, self._log
        self._ended = [(at, notice) for at, notice in self._ended if now.steady - at < _REPORT_ENDINGS_FOR]
        return Report(
            dry_run=log.dry_run,
            time=round(now.wall, 3),
            paused=self._paused[0],
            warnings=dict(log.warnings),
            reprieves=dict(log.reprieves),
            endings=dict(log.endings),
            pending=[Notice(case.subject, case.reason, announced) for case, _, announced in self._warnings.values()],
            ended=[notice for _, notice in self._ended],
        )
