"""From a request to a job's environment: look, choose, perhaps wait, perhaps reserve. It prints and sets nothing."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from gpuwarden.model import Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.limits import Policy
from gpuwarden.sampling.look import keep_looking, signals_deferred
from gpuwarden.sharing.choice import Candidate, GpuRequest, NoGpuError, choose, survey
from gpuwarden.sharing.devices import ORDER, PCI_ORDER, VISIBLE, in_pci_order, visible_devices
from gpuwarden.sharing.reservations import list_reservations

RETRY_INTERVAL = 1.0


class Pick(NamedTuple):
    chosen: list[Candidate]
    environment: dict[str, str]


def pick(
    request: GpuRequest, policy: Policy, *, wait: float, take: bool, on_refusal: Callable[[str, float], None]
) -> Pick:
    """With `take`, also reserve the GPUs. While it waits, `on_refusal` gets the reason and the seconds left."""
    deadline = time.monotonic() + wait
    plan = ReadingPlan(
        utilization="none" if request.free_only else "in_use", for_own_job=True, exiting=not (take or wait)
    )
    with closing(keep_looking(plan)) as snapshots:
        while True:
            try:
                return (_take if take else _choose)(next(snapshots), request, policy)
            except NoGpuError as refusal:
                if refusal.hopeless or (left := deadline - time.monotonic()) <= 0:
                    raise
                on_refusal(str(refusal), left)
                time.sleep(min(left, RETRY_INTERVAL))


def _choose(snapshot: Snapshot, request: GpuRequest, policy: Policy) -> Pick:
    chosen = choose(survey(visible_devices(snapshot), policy, list_reservations()), request)
    if not request.by_index:
        return Pick(chosen, {VISIBLE: ",".join(candidate.device.uuid for candidate in chosen)})
    indices = [in_pci_order(snapshot).index(candidate.device.gpu) for candidate in chosen]
    return Pick(chosen, {VISIBLE: ",".join(map(str, indices)), ORDER: PCI_ORDER})


def _take(snapshot: Snapshot, request: GpuRequest, policy: Policy) -> Pick:
    from gpuwarden.sharing.reserving import reserve, taking_turns  # `pick` need not import `socket`

    with signals_deferred(), taking_turns():  # no Ctrl-Z during a turn, which others wait for
        chosen, environment = _choose(snapshot, request, policy)
        return Pick(chosen, environment | reserve(candidate.device.uuid for candidate in chosen))
