"""What an owner is told."""

import time

from gpuwarden.enforce.cases import Case, Outcome, Reason
from gpuwarden.units import format_duration


def warning(case: Case, due: float) -> str:
    when = f"{time.strftime('%H:%M %Z on %b %d', time.localtime(due))}, in {format_duration(case.grace)}"
    what = "It" if case.subject.job_id else "It and its child processes"
    if case.reason is Reason.IDLE:
        remedy = "To keep it, give its GPU some work before then, or ask an administrator to exempt it."
    else:
        remedy = "Save its work before then, or ask an administrator for a longer limit."
    return f"Your {_name(case)} {_offence(case)}. {what} will be ended at {when}. {remedy}"


def reprieve(case: Case, why: str) -> str:
    return f"The warning about your {_name(case)} is withdrawn: {why}."


def outcome(case: Case, result: Outcome) -> str:
    verb = {Outcome.FAILED: "could not be ended", Outcome.UNCONFIRMED: "was told to end"}.get(result, "was ended")
    return f"Your {_name(case)} {verb}. It {_offence(case)}."


def _name(case: Case) -> str:
    subject = case.subject
    name = f"job {subject.job_id}" if subject.job_id else f"process {subject.pid} ({subject.command})"
    return f"{name} on {subject.place}"


def _offence(case: Case) -> str:
    lasted, limit = format_duration(round(case.lasted)), format_duration(case.limit)
    verb = "has computed nothing" if case.reason is Reason.IDLE else "has held its GPU"
    return f"{verb} for {lasted}, and the limit is {limit}"
