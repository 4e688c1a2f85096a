"""From a request and one look to a job's environment: choose, and perhaps reserve. It prints and sets nothing."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from gpuwarden.model import Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.limits import Policy
from gpuwarden.sampling.look import signals_deferred
from gpuwarden.sharing import board
from gpuwarden.sharing.choice import Candidate, GpuRequest, choose, held_by, quota_of, survey
from gpuwarden.sharing.devices import ORDER, PCI_ORDER, VISIBLE, devices_of, in_pci_order, visible_devices
from gpuwarden.sharing.reservations import Hold, reservations_in

# Gives the devices that are due to those ahead in the queue.
Queue = Callable[[Snapshot, Sequence[board.Post]], Collection[str]]


class Terms(NamedTuple):
    wait: float = 0
    take: bool = False  # reserve the GPUs
    since: int | None = None  # when the command was given, as a ticket counts
    booked_for: float | None = None
    note: str = ""


class Pick(NamedTuple):
    chosen: list[Candidate]
    environment: dict[str, str]
    hold: Hold | None = None


def plan_for(request: GpuRequest, terms: Terms) -> ReadingPlan:
    return ReadingPlan(
        utilization="none" if request.free_only else "in_use",
        for_own_job=True,
        exiting=not (terms.take or terms.wait),
        capability=request.min_capability is not None,
        topology=request.gpus > 1,
    )


def attempt(
    snapshot: Snapshot, request: GpuRequest, policy: Policy, terms: Terms, queue: Queue = lambda *_: ()
) -> Pick:
    if not terms.take:
        return _choose(snapshot, request, policy, board.glance(), queue)
    while True:
        with signals_deferred(), board.taking_turns():
            before = board.read()
            chosen, environment, _ = _choose(snapshot, request, policy, before, queue)
            until = None if terms.booked_for is None else int(time.time() + terms.booked_for) + 1
            hold = Hold((one.device.uuid for one in chosen), alone=request.free_only, until=until, note=terms.note)
            # Of two jobs that chose at once, the later to reserve is sure to see the other here.
            if not _overtaken(chosen, policy, hold.job, set(board.read()) - set(before)):
                return Pick(chosen, environment | hold.environment, hold)
            hold.release()
        time.sleep(os.urandom(1)[0] / 5000)


def _overtaken(chosen: Sequence[Candidate], policy: Policy, job: str, news: Collection[board.Post]) -> bool:
    """Whether a reservation has appeared that the choice should have counted."""
    uuids = {slot.uuid for one in chosen for slot in one.device.gpu.slots or ()}
    capped = quota_of(os.getuid(), policy, set()) is not None
    claims = [claim for claim in reservations_in(list(news)) if claim.job != job]
    return any(claim.uuid in uuids or (capped and claim.uid == os.getuid()) for claim in claims)


def _choose(snapshot: Snapshot, request: GpuRequest, policy: Policy, posts: list[board.Post], queue: Queue) -> Pick:
    claims, quota = reservations_in(posts), None
    if request.capped:
        quota = quota_of(os.getuid(), policy, held_by(os.getuid(), survey(devices_of(*snapshot.gpus), policy, claims)))
    candidates = survey(visible_devices(snapshot), policy, [claim for claim in claims if not claim.inherited])
    chosen = choose(candidates, request, quota, kept=queue(snapshot, posts))
    if not request.by_index:
        return Pick(chosen, {VISIBLE: ",".join(candidate.device.uuid for candidate in chosen)})
    indices = [in_pci_order(snapshot).index(candidate.device.gpu) for candidate in chosen]
    return Pick(chosen, {VISIBLE: ",".join(map(str, indices)), ORDER: PCI_ORDER})
