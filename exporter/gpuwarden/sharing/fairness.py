"""Whose turn it is. Every waiter works this out for itself, from its own look, so none has to trust another."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuwarden.host import procfs
from gpuwarden.model import Process
from gpuwarden.policy.holders import holding
from gpuwarden.policy.limits import Policy
from gpuwarden.policy.ownership import is_service
from gpuwarden.sharing.choice import Candidate, NoGpuError, Quota, choose, held_by, quota_of
from gpuwarden.sharing.reservations import families
from gpuwarden.sharing.tickets import Ticket, by_user, now

# A request for several GPUs that has waited this long goes first, however many its user holds, and the GPUs that it
# waits for get no further jobs.
SENIORITY = 600.0
# A program that did not come through `run`, and is this old, is taken for one that stays, as a notebook does.
SETTLED = 86400.0


class Turn(NamedTuple):
    ticket: Ticket
    ready: bool  # whether it can start now
    takes: set[str]  # the devices that it starts on, or that are being saved up for it
    awaits: set[str]  # those that no later waiter may have

    def kept(self, from_waiter: bool) -> set[str]:
        return self.awaits if from_waiter or is_senior(self.ticket) else self.takes


def is_senior(ticket: Ticket) -> bool:
    return ticket.request.gpus > 1 and ticket.waited > SENIORITY


def turns(tickets: Sequence[Ticket], candidates: Sequence[Candidate], policy: Policy) -> Iterator[Turn]:
    """The tickets, which come oldest first, in the order in which they are served."""
    lines = by_user(tickets)
    held = {uid: held_by(uid, candidates) for uid in lines}
    gone: set[str] = set()
    capped, in_vain = set(), set()

    def priority(uid: int | None) -> tuple[object, ...]:
        first = lines[uid][0]
        return -1 if is_senior(first) else len(held[uid]), first.key

    while lines:
        uid = min(lines, key=priority)
        ticket = lines[uid].popleft()
        if not lines[uid]:
            del lines[uid]
        # Behind GPUs that stay taken, a long queue would otherwise ask the same question hundreds of times.
        question = uid, ticket.request, ticket.wanted, len(gone)
        turn = Turn(ticket, False, set(), set())
        if uid not in capped and question not in in_vain:
            left = [one._replace(uid=uid) for one in candidates if one.device.uuid not in gone]
            quota = quota_of(uid, policy, held[uid])
            turn = _turn(ticket, left, quota)
            if not turn.ready and quota and len(quota.held) + ticket.request.gpus > quota.most >= ticket.request.gpus:
                # Nothing is saved up for a user who may not have it, and their later jobs stay behind this one.
                capped.add(uid)
                turn = Turn(ticket, False, set(), set())
            if not turn.awaits:
                in_vain.add(question)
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
        ready = {one.device.uuid for one in wanted if not one.obstacle(request)}
        attainable = ready | {one.device.uuid for one in wanted if not one.barred(request) and _will_be_left(one)}
        if refusal.hopeless or len(attainable) < request.gpus:  # saving up would only leave GPUs idle
            return Turn(ticket, False, set(), set())
        return Turn(ticket, False, ready, attainable)
    return Turn(ticket, True, chosen, chosen)


def _will_be_left(one: Candidate) -> bool:
    """Whether it is held, and only by jobs that can be expected to end."""
    holders = holding(one.slot.processes) if one.slot else []
    stats = {
        pid: procfs.stat("/", pid) for pid in [job.pid for job in holders] + [job.pid for job in one.claims] if pid
    }

    def stays(process: Process) -> bool:
        stat = stats.get(process.pid)
        if stat and not stat.zombie and now() / 1e9 - stat.started > SETTLED:
            return families([process]).isdisjoint(claim.pid for claim in one.reservations)
        return is_service(process.owner._replace(unit=procfs.system_unit("/", process.pid)))  # a quick look has no unit

    return not (one.free or any(map(stays, holders)) or any(stat and stat.stopped for stat in stats.values()))
