"""Places in the queue, as they are posted on the board."""

import os
import time
import zlib
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from gpuwarden.host import procfs
from gpuwarden.model import Snapshot
from gpuwarden.sharing import board
from gpuwarden.sharing.choice import GpuRequest

START_UP = 20.0  # the longest that a command is taken to need, from its start to its place in the queue


class Ticket(NamedTuple):
    since: int  # nanoseconds after boot
    pid: int
    uid: int | None
    request: GpuRequest
    wanted: int = 0  # a bit for the index of each GPU that could suit it; 0 until it has looked
    within: int = 0  # a job that divides its own GPUs has a queue of its own, which this number names
    host: int = 0  # stands for the GPUs that the indices count, which differ between containers; 0 until it has looked
    stopped: bool = False
    posted_as: str = ""

    @property
    def key(self) -> tuple[int, int]:
        """Who it is, and its place by time. Processes that start within one tick have rising pids."""
        return self.since, self.pid

    @property
    def name(self) -> str:
        request = self.request
        flags = request.free_only | request.booking << 1
        numbers = request.gpus, flags, min(request.min_free, 2**48), self.wanted, self.within, self.host
        return f"{board.VERSION}/{self.pid}.{self.since}/wait={','.join(f'{number:x}' for number in numbers)}"

    @property
    def waited(self) -> float:
        return max(0.0, (now() - self.since) / 1e9)


def now() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def host_of(snapshot: Snapshot) -> int:
    """A lost GPU is left out, since only those who saw it before know its UUID."""
    return zlib.crc32(" ".join(gpu.uuid for gpu in snapshot.gpus if gpu.up).encode()) or 1


def command_given() -> int:
    """When this command was typed. Commands that start together reach the queue in any order."""
    stat = procfs.stat("/", os.getpid())
    return round(stat.started * 1e9) if stat and now() / 1e9 - stat.started < START_UP else now()


def tickets_in(posts: Iterable[board.Post]) -> list[Ticket]:
    """Oldest first."""
    tickets = {}
    for name, uid in posts:
        if name.startswith(f"{board.VERSION}/") and "/wait=" in name:
            with suppress(ValueError):  # anyone can bind any name
                ticket = _ticket(name, uid)
                tickets[ticket.key, uid] = ticket
    return sorted(tickets.values(), key=lambda ticket: ticket.key)


def _ticket(name: str, uid: int | None) -> Ticket:
    _, job, detail = name.split("/")
    pid, since = map(int, job.split("."))
    gpus, flags, min_free, wanted, within, host = (int(part, 16) for part in detail.removeprefix("wait=").split(","))
    if min(pid, gpus) < 1 or min(since, min_free, wanted) < 0:
        raise ValueError
    stopped = False
    if stat := procfs.stat("/", pid):  # in another container, or under hidepid, there is none
        since, stopped = max(since, round(stat.started * 1e9)), stat.stopped
    request = GpuRequest(gpus, min_free, free_only=bool(flags & 1), booking=bool(flags & 2), capped=True)
    return Ticket(since, pid, uid, request, wanted, within, host, stopped, name)


def by_user(tickets: Iterable[Ticket]) -> dict[int | None, deque[Ticket]]:
    lines: dict[int | None, deque[Ticket]] = {}
    for ticket in tickets:
        lines.setdefault(ticket.uid, deque()).append(ticket)
    return lines


def on_their_way(mine: Ticket, pids: Iterable[int]) -> list[int]:
    """Those that are waiting commands which this user gave just before, and have yet to reach the queue."""

    def coming(pid: int) -> bool:
        stat = procfs.stat("/", pid)
        if not stat or stat.stopped or now() / 1e9 - stat.started > START_UP:
            return False
        if (round(stat.started * 1e9), pid) >= mine.key or procfs.real_uid("/", pid) != mine.uid:
            return False
        line = procfs.read("/", pid, "cmdline")
        return _will_wait(line) and line != procfs.read("/", stat.parent, "cmdline")  # else it is a fork of `run`

    arrived = {part.partition(".")[0] for name, _ in board.read() for part in name.split("/")}
    return [pid for pid in pids if str(pid) not in arrived and coming(pid)]


def _will_wait(command_line: bytes) -> bool:
    """Not so a wrapper such as `timeout 1h gpuwarden run --wait`, which never comes itself."""
    program, *words = (os.path.basename(word) for word in command_line.partition(b"\0--\0")[0].split(b"\0"))
    waits = any(word.startswith(b"--wait") for word in words)
    return program.startswith(b"python") and b"gpuwarden" in words[:3] and waits
