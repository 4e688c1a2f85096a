"""Waiting in the queue.

The oldest waiters of two users take turns to look at the driver, and wake whoever can start. The rest sleep. So the
driver's load does not grow with the queue, and no one user can put the queue to sleep.
"""

import math
import os
import select
import socket
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import zip_longest

from gpuwarden.errors import DriverError, GpuwardenError
from gpuwarden.host import procfs
from gpuwarden.model import LIBRARY_NOT_FOUND, Snapshot
from gpuwarden.policy.limits import Policy
from gpuwarden.sampling.look import keep_looking, working
from gpuwarden.sharing import board
from gpuwarden.sharing.choice import Candidate, GpuRequest, NoGpuError, survey
from gpuwarden.sharing.devices import devices_of, visible_devices
from gpuwarden.sharing.fairness import Turn, turns
from gpuwarden.sharing.picking import Pick, Terms, attempt, plan_for
from gpuwarden.sharing.reservations import reservations_in
from gpuwarden.sharing.tickets import Ticket, by_user, host_of, now, on_their_way, tickets_in

LOOK_INTERVAL = 0.2
PATIENCE = 5.0  # whoever could start for this long, and has not, is passed over
PASSED_OVER_FOR = 60.0
LONGEST_SLEEP = 15.0
_LOOK, _REORDER = b"look", b"reorder"


class Waiter:
    """One request's way through the queue. One that does not wait has no place there, but lets others go first."""

    def __init__(self, request: GpuRequest, policy: Policy, terms: Terms) -> None:
        self._request, self._policy, self._terms = request, policy, terms
        outer = [claim.job for claim in reservations_in(board.read()) if claim.inherited]
        within = max((int(job.partition(".")[2]) for job in outer), default=0) % 2**24
        self._ticket = Ticket(terms.since or now(), os.getpid(), os.getuid(), request, within=within)
        self._place = board.post(self._ticket.name) if terms.wait else None
        self._snapshots: Generator[Snapshot, None, None] | None = None
        self._ready_since: dict[object, float] = {}
        self._passed_over: dict[object, float] = {}
        self._watchers: list[tuple[int, int]] = []  # as last seen
        self._pulse: tuple[list[bytes], float] = [], time.monotonic()  # of a lone watcher
        self._contested = False  # someone ahead is about to start, or to be passed over
        self._first = True
        self._no_driver = False  # none is installed, which is no passing fault

    def wait(self, on_refusal: Callable[[str, float], None], snapshot: Snapshot | None = None) -> Pick:
        """The first try is by `snapshot`, if the caller has just taken one."""
        deadline = time.monotonic() + self._terms.wait
        with closing(self):
            late = [int(pid) for pid in os.listdir("/proc") if pid.isdecimal()] if self._terms.since else []
            while (late := on_their_way(self._ticket, late)) and time.monotonic() < deadline:
                time.sleep(0.1 + len(late) / 50)
            while True:
                try:
                    return self._try(snapshot or self._look())
                except (NoGpuError, DriverError) as error:
                    refusal: GpuwardenError = error
                snapshot = None
                if self._no_driver or (isinstance(refusal, NoGpuError) and refusal.hopeless):
                    raise refusal
                if time.monotonic() >= deadline + 2 * PATIENCE * (self._contested and not self._place):
                    raise refusal
                if self._place:
                    self._sleep(deadline, partial(on_refusal, str(refusal)))
                else:
                    time.sleep(LOOK_INTERVAL)

    def close(self) -> None:
        self._let_go()
        if self._place:
            self._leave(self._place)

    def _leave(self, place: socket.socket) -> None:
        place.close()
        queue = [ticket for ticket in self._queue(board.read()) if ticket.key != self._ticket.key]
        _wake({*_succession(queue)[:4], *_watchers(queue)}, _REORDER)

    def _look(self) -> Snapshot:
        self._snapshots = self._snapshots or keep_looking(plan_for(self._request, self._terms))
        return next(self._snapshots)

    def _try(self, snapshot: Snapshot) -> Pick:
        self._contested = False
        self._no_driver = self._first and snapshot.fault is not None and snapshot.fault.code == LIBRARY_NOT_FOUND
        snapshot = working(snapshot)
        first, self._first = self._first, False
        self._post_wanted(snapshot)
        try:
            return attempt(snapshot, self._request, self._policy, self._terms, self._kept_for_others)
        except NoGpuError as refusal:
            refusal.hopeless &= first  # a GPU that has gone since may come back
            raise

    def _post_wanted(self, snapshot: Snapshot) -> None:
        suitable = survey(visible_devices(snapshot), self._policy, ())
        wanted = sum({1 << one.device.gpu.index for one in suitable if not one.mismatch(self._request)})
        if (ticket := self._ticket._replace(wanted=wanted, host=host_of(snapshot))) != self._ticket:
            if former := self._place:
                self._place = board.post(ticket.name)
                self._leave(former)
            self._ticket = ticket

    def _kept_for_others(self, snapshot: Snapshot, posts: Sequence[board.Post]) -> set[str]:
        """The devices that are due to those ahead. Whoever can start is woken."""
        claims = [claim for claim in reservations_in(posts) if not claim.inherited]
        candidates = survey(devices_of(*snapshot.gpus), self._policy, claims)
        order = self._turns(posts, candidates)
        ahead = order[: [turn.ticket.key for turn in order].index(self._ticket.key)]
        self._contested = any(turn.ready for turn in ahead)
        due = _due(order)
        _wake((ticket for ticket in due.values() if ticket.key != self._ticket.key), _LOOK)
        kept = {uuid for turn in ahead for uuid in turn.kept(from_waiter=self._place is not None)}
        mine = order[len(ahead)]
        if self._place and ahead and due.get(mine.ticket.uid) is not mine.ticket:
            kept |= {one.device.uuid for one in candidates if not one.obstacle(self._request)}
        return kept

    def _turns(self, posts: Sequence[board.Post], candidates: Sequence[Candidate]) -> list[Turn]:
        moment, mine = time.monotonic(), self._ticket
        self._passed_over = {who: until for who, until in self._passed_over.items() if until > moment}
        queue = self._queue(posts, newcomers=self._place is not None)
        others = [ticket for ticket in queue if ticket.key != mine.key and self._who(ticket) not in self._passed_over]
        mine = next((ticket for ticket in queue if ticket.key == mine.key and ticket.uid is None), mine)
        order = list(turns(sorted([*others, mine], key=lambda ticket: ticket.key), candidates, self._policy))
        ready = [ticket for ticket in _due(order).values() if ticket is not mine]
        self._ready_since = {ticket.key: self._ready_since.get(ticket.key, moment) for ticket in ready}
        for ticket in ready:
            if moment - self._ready_since[ticket.key] > PATIENCE:
                self._passed_over[self._who(ticket)] = moment + PASSED_OVER_FOR
        return order

    def _who(self, ticket: Ticket) -> object:
        """Another user is passed over as a whole, or a thousand dead tickets would each have to be waited out."""
        return ticket.key if ticket.uid in (None, self._ticket.uid) else ticket.uid

    def _queue(self, posts: Sequence[board.Post], newcomers: bool = False) -> list[Ticket]:
        """With `newcomers`, also those who have not looked yet, and so may be after our GPUs."""
        hosts = self._ticket.host, 0 if newcomers else self._ticket.host
        tickets = (ticket for ticket in tickets_in(posts) if ticket.host in hosts and not ticket.stopped)
        return [ticket for ticket in tickets if ticket.within == self._ticket.within]

    def _sleep(self, deadline: float, show: Callable[[float], None]) -> None:
        """Until it is time to look again."""
        assert self._place
        looked, inbox = time.monotonic(), select.poll()
        inbox.register(self._place, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0:
            show(left)
            pause, then_look = self._next_pause()
            due = time.monotonic() + pause
            messages = self._receive() if inbox.poll(math.ceil(1000 * min(left, pause))) else []
            if messages:  # anyone can send them, so they must not be able to keep us busy
                time.sleep(max(0.01, looked + LOOK_INTERVAL / 2 - time.monotonic()))
            if _LOOK in messages or (then_look and time.monotonic() + 0.05 >= due):
                return

    def _next_pause(self) -> tuple[float, bool]:
        """How long to sleep, and whether to look at the driver afterwards."""
        queue, me = self._queue(board.read()), self._ticket.key
        watchers = _watchers(queue) or [self._ticket]
        if self._watchers:  # those who take over from a killed or stopped watcher may be fast asleep
            _wake((ticket for ticket in watchers if ticket.key not in (me, *self._watchers)), _REORDER)
        self._watchers = [ticket.key for ticket in watchers]
        if me in self._watchers:
            return (self._watchers.index(me) * LOOK_INTERVAL - time.monotonic()) % (len(watchers) * LOOK_INTERVAL), True
        reserves = [ticket.key for ticket in _succession(queue) if ticket.key not in self._watchers]
        place = reserves.index(me) + 1 if me in reserves else 1
        if place == len(watchers) == 1 and self._frozen(watchers[0]):
            return LOOK_INTERVAL, True
        self._let_go()
        return min(LONGEST_SLEEP, LOOK_INTERVAL * place**2), False

    def _frozen(self, watcher: Ticket) -> bool:
        """Whether it has not been seen to run for a long while, as in a paused container."""
        switches = procfs.Status("/", watcher.pid).words(b"voluntary_ctxt_switches")
        if switches != self._pulse[0]:
            self._pulse = switches, time.monotonic()
        return time.monotonic() - self._pulse[1] > PATIENCE

    def _receive(self) -> list[bytes]:
        assert self._place
        messages: list[bytes] = []
        with suppress(BlockingIOError):
            while len(messages) < 1000:
                messages.append(self._place.recv(16))
        return messages

    def _let_go(self) -> None:
        if self._snapshots:
            self._snapshots.close()
            self._snapshots = None


def _due(order: Sequence[Turn]) -> dict[int | None, Ticket]:
    """Each user's next job that can start. Theirs start one after another, even when there are GPUs for several."""
    return {turn.ticket.uid: turn.ticket for turn in reversed(order) if turn.ready}


def _succession(queue: Sequence[Ticket]) -> list[Ticket]:
    """Each user's oldest, then each one's second, and so on. The nearer the front, the lighter one sleeps."""
    return [ticket for rank in zip_longest(*by_user(queue).values()) for ticket in rank if ticket]


def _watchers(queue: Sequence[Ticket]) -> list[Ticket]:
    return [line[0] for line in by_user(queue).values()][:2]


def _wake(tickets: Iterable[Ticket], message: bytes) -> None:
    for ticket in tickets:
        board.send(ticket.posted_as, message)
