"""Picks for a person: says on stderr what it is waiting for, and whom they will share with."""

import os
import time
from contextlib import closing, suppress

from gpuwarden.policy.limits import Policy
from gpuwarden.sampling.look import look, signals_deferred
from gpuwarden.sharing import board
from gpuwarden.sharing.choice import GpuRequest
from gpuwarden.sharing.picking import Pick, Terms, attempt, plan_for
from gpuwarden.streams import say, write_notice
from gpuwarden.units import format_duration

FOR_EVER = float("inf")
LOG_INTERVAL = 60.0


def pick_with_notices(request: GpuRequest, policy: Policy, terms: Terms) -> Pick:
    picked = _pick(request, policy, terms)
    shortage = "no GPU is free" if request.gpus == 1 else "too few GPUs are free"
    for candidate in picked.chosen:
        if not candidate.free:
            say(f"{shortage}, so sharing {candidate.device.label}: {candidate.holders}")
    return picked


def _pick(request: GpuRequest, policy: Policy, terms: Terms) -> Pick:
    snapshot = None
    if not terms.wait:
        with signals_deferred():
            snapshot = look(plan_for(request, terms))
        if not board.has_queue():
            return attempt(snapshot, request, policy, terms)
    from gpuwarden.sharing.waiting import Waiter  # most picks meet no queue

    with closing(_Progress(terms.wait)) as progress:
        return Waiter(request, policy, terms).wait(progress.show, snapshot)


class _Progress:
    """Gives the reasons once. Then a terminal gets a line that counts, and a log gets one a minute."""

    def __init__(self, wait: float) -> None:
        self._wait, self._began = wait, time.monotonic()
        self._live = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._logged_at: float | None = None

    def show(self, refusal: str, left: float) -> None:
        waited, endless = time.monotonic() - self._began, self._wait == FOR_EVER
        if self._logged_at is None:
            say(f"waiting{'' if endless else f' up to {format_duration(self._wait)}'}: {refusal}")
            self._logged_at = waited
        line = f"waiting, {format_duration(round(waited if endless else left))} {'so far' if endless else 'left'}"
        if self._live:
            if _in_foreground():
                write_notice(f"\rgpuwarden: {line}\x1b[K")
        elif waited - self._logged_at >= LOG_INTERVAL:
            say(line)
            self._logged_at = waited

    def close(self) -> None:
        if self._live and self._logged_at is not None and _in_foreground():
            write_notice("\r\x1b[K")


def _in_foreground() -> bool:
    """A job that waits in the background must not write over the prompt."""
    with suppress(OSError):
        return os.tcgetpgrp(2) == os.getpgrp()
    return False
