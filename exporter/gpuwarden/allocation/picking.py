"""From a request to the value of CUDA_VISIBLE_DEVICES: look, choose, perhaps wait, perhaps reserve."""

import os
import sys
import time
from contextlib import closing, nullcontext
from typing import NamedTuple

from gpuwarden.allocation.choice import Candidate, NoGpuError, Request, choose, survey
from gpuwarden.allocation.devices import ORDER, PCI_ORDER, VISIBLE, in_pci_order, visible_devices
from gpuwarden.allocation.look import keep_looking, signals_deferred
from gpuwarden.allocation.reservations import list_reservations, reserve, taking_turns
from gpuwarden.driver import Needs
from gpuwarden.model import Snapshot
from gpuwarden.policy import Policy
from gpuwarden.units import format_duration

RETRY_INTERVAL = 1.0
LOG_INTERVAL = 60.0


class Pick(NamedTuple):
    chosen: list[Candidate]
    visible_devices: str


def pick(request: Request, policy: Policy, wait: float = 0, *, take: bool = False) -> Pick:
    """With `take`, also reserve the GPUs and make them the visible ones. Without, the caller only reports them."""
    deadline = time.monotonic() + wait
    needs = Needs(utilization="none" if request.free_only else "occupied", exiting=not (take or wait))
    with closing(_Progress(wait)) as progress, closing(keep_looking(needs)) as snapshots:
        for snapshot in snapshots:
            try:
                picked = _attempt(snapshot, request, policy, take)
                break
            except NoGpuError as refusal:
                if refusal.hopeless or (left := deadline - time.monotonic()) <= 0:
                    raise
                progress.show(str(refusal), left)
                time.sleep(min(left, RETRY_INTERVAL))
    shortage = "no GPU is free" if request.gpus == 1 else "too few GPUs are free"
    for candidate in picked.chosen:
        if not candidate.free:
            print(f"gpuwarden: {shortage}, so sharing {candidate.device.label}: {candidate.holders}", file=sys.stderr)
    if take:
        os.environ[VISIBLE] = picked.visible_devices
        if request.by_index:
            os.environ[ORDER] = PCI_ORDER
    return picked


def _attempt(snapshot: Snapshot, request: Request, policy: Policy, take: bool) -> Pick:
    devices = visible_devices(snapshot)
    # No Ctrl-Z during a turn, which others wait for.
    with signals_deferred(), taking_turns() if take else nullcontext():
        chosen = choose(survey(devices, policy, list_reservations()), request)
        names = [candidate.device.uuid for candidate in chosen]
        if take:
            reserve(names)
    if request.by_index:
        names = [str(in_pci_order(snapshot).index(candidate.device.gpu)) for candidate in chosen]
    return Pick(chosen, ",".join(names))


class _Progress:
    """Gives the reasons once. Then a terminal gets a line that counts down, and a log gets one a minute."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._live = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._logged_at: float | None = None

    def show(self, refusal: str, left: float) -> None:
        if self._logged_at is None:
            self._write(f"gpuwarden: waiting up to {format_duration(self._wait)}: {refusal}\n")
            self._logged_at = left
        line = f"gpuwarden: waiting, {format_duration(round(left))} left"
        if self._live:
            self._write(f"\r{line}\x1b[K")
        elif self._logged_at - left >= LOG_INTERVAL:
            self._write(f"{line}\n")
            self._logged_at = left

    def close(self) -> None:
        if self._live and self._logged_at is not None:
            self._write("\r\x1b[K")

    def _write(self, text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
