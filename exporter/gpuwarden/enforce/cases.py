"""What the enforcer needs to know of a runaway, and of the host or cluster that it runs on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from gpuwarden.host.enforcer_reports import Subject
from gpuwarden.model import TextEnum
from gpuwarden.policy.limits import Policy


class Reason(TextEnum):
    IDLE = "idle"
    OVERTIME = "overtime"


class Outcome(TextEnum):
    ENDED = "ended"
    MEMORY_HELD = "memory_held"  # it is gone, but its memory has not come back
    UNCONFIRMED = "unconfirmed"
    FAILED = "failed"


class Case(NamedTuple):
    """A runaway that the policy says to end. Times are on the steady clock."""

    key: tuple[Any, ...]  # no other process or run of a job ever has it
    subject: Subject
    uid: int
    reason: Reason
    grace: float
    lasted: float  # how long it has been idle, or has held its GPU
    limit: float
    seen: float  # when the oldest of the evidence was taken
    stale: float  # when that becomes too old to act on
    evidence: Mapping[str, object]  # more for the log
    spared: str = ""  # why it must be left alone all the same


class Findings(NamedTuple):
    cases: Sequence[Case]
    work_seen: bool  # so the driver still tells work from idleness


class NoEvidence(Exception):
    """Nothing can be judged in this round."""


class Domain(Protocol):
    """This host's processes, or a cluster's jobs. Only `tell` and `end` change anything."""

    def find(self, policy: Policy) -> Findings:
        """From fresh evidence, or raises NoEvidence."""

    def why_cleared(self, case: Case) -> str:
        """Why the last findings no longer hold this case."""

    def tell(self, case: Case, message: str) -> int:
        """Tell the owner. Returns in how many places the message arrived."""

    def end(self, case: Case) -> None:
        """Begin to end it, without waiting."""

    def outcome(self, case: Case) -> tuple[Outcome, str] | None:
        """With a remark. None while the ending goes on."""
