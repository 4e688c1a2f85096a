"""Claims on GPUs: by jobs that the driver may not list yet, and by people who have booked them."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from gpuwarden.host import procfs
from gpuwarden.host.users import UserNames
from gpuwarden.model import Allocation, Process, Snapshot
from gpuwarden.policy.holders import holding
from gpuwarden.sharing import board
from gpuwarden.text import printable

# Lists the reservations of the jobs that we are part of, so that a job's own GPUs are not refused to it.
INHERITED = "GPUWARDEN_RESERVATIONS"
LONGEST_BOOKING = 30 * 86400
NAMES = UserNames()
_NOTE_PIECE = 48  # hex digits; a socket's name has 107 bytes


class Reservation(NamedTuple):
    uuid: str
    uid: int | None
    user: str
    pid: int | None  # known only if that user has such a process here
    age: float
    job: str = ""
    alone: bool = False
    until: int | None = None  # the Unix time at which a booking ends; None for a job's reservation
    note: str = ""

    @property
    def inherited(self) -> bool:
        """Whether this process is part of the job that made it."""
        return self.job in os.environ.get(INHERITED, "").split()

    def covers(self, process: Process) -> bool:
        """Whether the process is part of the job that made the reservation."""
        return self.pid is not None and (self.pid == process.pid or self.pid in procfs.ancestors(process.pid))


class Hold:
    """Holds devices until it is released, or this process and its forks have ended. An executed program holds none."""

    def __init__(self, uuids: Iterable[str], *, alone: bool = False, until: int | None = None, note: str = "") -> None:
        self.job, self.uuids, self.until = f"{os.getpid()}.{time.monotonic_ns()}", list(uuids), until
        details, digits = [f"until={until}"] * bool(until) + ["alone"] * alone, note.encode().hex()
        details += [f"note{at // _NOTE_PIECE}={digits[at:][:_NOTE_PIECE]}" for at in range(0, len(digits), _NOTE_PIECE)]
        # The details go up first and come down last, so that the reservation is never seen without them.
        names = [f"{board.VERSION}/{self.job}/{detail}" for detail in details]
        names += [f"{uuid}/{self.job}" for uuid in self.uuids]
        self.descriptors = [board.post(name).detach() for name in names]

    @property
    def environment(self) -> dict[str, str]:
        """What tells the job which reservations are its own."""
        return {INHERITED: f"{os.environ.get(INHERITED, '')} {self.job}".strip()}

    def release(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())


def list_reservations(*, own: bool = False) -> list[Reservation]:
    """Those of other jobs, and with `own` also those of the jobs that this process is part of."""
    return [claim for claim in reservations_in(board.glance()) if own or not claim.inherited]


def reservations_in(posts: Sequence[board.Post]) -> list[Reservation]:
    claims = []
    details: dict[tuple[str, int | None], dict[str, str]] = {}  # by uid too, so that nobody can add to another's
    for name, uid in posts:
        match name.split("/"):
            case [board.VERSION, job, detail]:
                key, _, value = detail.partition("=")
                details.setdefault((job, uid), {})[key] = value
            case [uuid, job]:
                claims.append((uuid, job, uid))
    NAMES.start_sample()
    reservations = []
    for uuid, job, uid in sorted(claims, key=lambda claim: claim[:2]):
        with suppress(ValueError):  # anyone can bind any name
            reservations.append(_reservation(uuid, job, uid, details.get((job, uid), {})))
    return reservations


def _reservation(uuid: str, job: str, uid: int | None, details: dict[str, str]) -> Reservation:
    pid, since = map(int, job.split("."))
    until = int(details["until"]) if "until" in details else None
    if not job.replace(".", "").isdecimal() or not (until is None or 0 < until - time.time() <= 2 * LONGEST_BOOKING):
        raise ValueError
    note = bytes.fromhex("".join(details.get(f"note{digit}", "") for digit in range(10))) if until else b""
    confirmed = until is None and uid is not None and procfs.real_uid("/", pid) == uid
    age = max(0.0, time.monotonic() - since / 1e9)
    user, text = "" if uid is None else NAMES.get(uid), printable(note.decode(errors="replace"))
    return Reservation(uuid, uid, user, pid if confirmed else None, age, job, "alone" in details, until, text)


def starting(reservations: Iterable[Reservation], processes: Iterable[Process]) -> list[Reservation]:
    """The reservations whose jobs are not among the holders yet."""
    holders = holding(processes)
    return [claim for claim in reservations if not any(map(claim.covers, holders))]


def with_reservations(snapshot: Snapshot, reservations: Sequence[Reservation]) -> Snapshot:
    """The snapshot as the exporter counts it: each user's reservation of a device is an allocation."""
    if not reservations:
        return snapshot
    claims = dict.fromkeys(Allocation(claim.uuid, uid=claim.uid, user=claim.user) for claim in reservations)
    gpus = []
    for gpu in snapshot.gpus:
        uuids = {gpu.uuid, *(device.uuid for device in gpu.mig_devices or ())} if gpu.up else set()
        gpus.append(gpu._replace(allocations=(*gpu.allocations, *(one for one in claims if one.uuid in uuids))))
    return snapshot._replace(gpus=tuple(gpus))
