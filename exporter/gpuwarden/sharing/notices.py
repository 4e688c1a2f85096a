"""Tells a person on stderr what picking is waiting for, and whom they will share with."""

import os
import sys
from contextlib import closing

from gpuwarden.policy.limits import Policy
from gpuwarden.sharing.choice import GpuRequest
from gpuwarden.sharing.picking import Pick, pick
from gpuwarden.units import format_duration

LOG_INTERVAL = 60.0


def pick_with_notices(request: GpuRequest, policy: Policy, *, wait: float, take: bool) -> Pick:
    with closing(_Progress(wait)) as progress:
        picked = pick(request, policy, wait=wait, take=take, on_refusal=progress.show)
    shortage = "no GPU is free" if request.gpus == 1 else "too few GPUs are free"
    for candidate in picked.chosen:
        if not candidate.free:
            _write(f"gpuwarden: {shortage}, so sharing {candidate.device.label}: {candidate.holders}\n")
    return picked


class _Progress:
    """Gives the reasons once. Then a terminal gets a line that counts down, and a log gets one a minute."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._live = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._logged_at: float | None = None

    def show(self, refusal: str, left: float) -> None:
        if self._logged_at is None:
            _write(f"gpuwarden: waiting up to {format_duration(self._wait)}: {refusal}\n")
            self._logged_at = left
        line = f"gpuwarden: waiting, {format_duration(round(left))} left"
        if self._live:
            _write(f"\r{line}\x1b[K")
        elif self._logged_at - left >= LOG_INTERVAL:
            _write(f"{line}\n")
            self._logged_at = left

    def close(self) -> None:
        if self._live and self._logged_at is not None:
            _write("\r\x1b[K")


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
