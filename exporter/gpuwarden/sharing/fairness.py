"""Whose turn it is. Every waiter works this out for itself, from its own look, so none has to trust another."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuwarden.policy.limits import Policy
from gpuwarden.sharing.choice import Candidate, NoGpuError, Quota, choose, held_by, quota_of
from gpuwarden.sharing.tickets import Ticket

# A request for several GPUs that has waited this long goes first, however many its user holds.
SENIORITY = 600.0


class Turn(NamedTuple):
    ticket: Ticket
    ready: bool  # whether it can start now
    takes: set[str]  # the devices that it starts on, or that are being saved up for it
    awaits: set[str]  # those that no later waiter may have


def turns(tickets: Sequence[Ticket], candidates: Sequence[Candidate], policy: Policy) -> Iterator[Turn]:
    """The tickets, which come oldest first, in the order in which they are served."""
    lines: dict[int | None, deque[Ticket]] = {}
    for ticket in tickets:
        lines.setdefault(ticket.uid, deque()).append(ticket)
    held = {uid: held_by(uid, candidates) for uid in lines}
    gone: set[str] = set()
    capped = set()

    def priority(uid: int | None) -> tuple[object, ...]:
        first = lines[uid][0]
        return -1 if first.request.gpus > 1 and first.waited > SENIORITY else len(held[uid]), first.key

    while lines:
        uid = min(lines, key=priority)
        ticket = lines[uid].popleft()
        if not lines[uid]:
            del lines[uid]
        left = [one._replace(uid=uid) for one in candidates if one.device.uuid not in gone]
        turn = Turn(ticket, False, set(), set())
        if left and uid not in capped:
            quota = quota_of(uid, policy, held[uid])
            turn = _turn(ticket, left, quota)
            if not turn.ready and quota and len(quota.held) + ticket.request.gpus > quota.most >= ticket.request.gpus:
                # Nothing is saved up for a user who may not have it, and their later jobs stay behind this one.
                capped.add(uid)
                turn = Turn(ticket, False, set(), set())
        gone |= turn.awaits
        if turn.ready:
            held[uid] = held[uid] | turn.takes
        yield turn


def _turn(ticket: Ticket, left: Sequence[Candidate], quota: Quota | None) -> Turn:
    request = ticket.request
    wanted = [one for one in left if not ticket.wanted or ticket.wanted >> one.device.gpu.index & 1]
    try:
        chosen = {one.device.uuid for one in choose(wanted, request, quota)}
    except NoGpuError as refusal:
        attainable = [one for one in wanted if not one.barred(request)]
        if refusal.hopeless or len(attainable) < request.gpus:  # saving up would only leave GPUs idle
            return Turn(ticket, False, set(), set())
        ready = {one.device.uuid for one in attainable if not one.obstacle(request)}
        return Turn(ticket, False, ready, {one.device.uuid for one in attainable})
    return Turn(ticket, True, chosen, chosen)
