"""Claims on GPUs by jobs that the driver may not list yet.

A reservation is an abstract Unix socket that is bound to `gpuwarden/<uuid>/<pid>.<time>` and never used. Anyone can
list such names, none needs root or a file, and the kernel removes each with the last process that holds it.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from gpuwarden.host import procfs
from gpuwarden.host.users import UserNames
from gpuwarden.model import Process
from gpuwarden.policy.holders import holding

# Lists the reservations of the jobs that we are part of, so that a job's own GPUs are not refused to it.
INHERITED = "GPUWARDEN_RESERVATIONS"
PREFIX = "gpuwarden/"


class Reservation(NamedTuple):
    uuid: str
    uid: int | None  # from the kernel, so it cannot be forged
    user: str
    pid: int | None  # known only if that user has such a process here
    age: float

    def covers(self, process: Process) -> bool:
        """Whether the process is part of the job that made the reservation."""
        pid = process.pid
        for _ in range(64):  # /proc changes as it is read, so it could show a loop
            if pid == self.pid or not (stat := procfs.stat("/", pid)):
                break
            pid = stat.parent
        return pid == self.pid


def list_reservations(*, own: bool = False) -> list[Reservation]:
    """Those of other jobs, and with `own` also those of the jobs that this process is part of."""
    with open("/proc/self/net/unix", encoding="ascii", errors="replace", newline="\n") as table:
        rows = [row.split() for row in table if PREFIX in row]
    if not rows:
        return []
    from gpuwarden.host.socket_owners import socket_owners  # most looks find none, and need not import `socket`

    ignored = [] if own else os.environ.get(INHERITED, "").split()
    owners = socket_owners()
    names = UserNames()
    reservations = []
    for row in rows:
        with suppress(ValueError):  # anyone can bind any name
            inode, name = row[6:]
            prefix, _, rest = name.partition(PREFIX)
            uuid, _, job = rest.rpartition("/")
            pid, since = map(int, job.split("."))
            if prefix == "@" and job not in ignored:
                uid = owners.get(int(inode))
                confirmed = uid is not None and procfs.real_uid("/", pid) == uid
                age = max(0.0, time.monotonic() - since / 1e9)
                user = "" if uid is None else names.get(uid)
                reservations.append(Reservation(uuid, uid, user, pid if confirmed else None, age))
    return reservations


def starting(reservations: Iterable[Reservation], processes: Iterable[Process]) -> list[Reservation]:
    """The reservations whose jobs are not among the holders yet."""
    holders = holding(processes)
    return [claim for claim in reservations if not any(map(claim.covers, holders))]
