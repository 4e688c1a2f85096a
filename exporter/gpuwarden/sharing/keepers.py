"""Processes that keep a reservation after the command that made it has returned."""

import os
import select
import socket
import struct
import subprocess
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from gpuwarden.errors import GpuwardenError
from gpuwarden.interpreter import command_for
from gpuwarden.launch.tree import Member, Tree
from gpuwarden.sharing import board
from gpuwarden.sharing.reservations import Hold, Reservation

LINGER = 120.0
_OVERLAP = 1.0  # someone may be choosing by a look from before the work opened the GPU


def keep_booking(hold: Hold) -> None:
    _hand_over(hold, "_until_released", str(hold.descriptors[0]), str(hold.until))


def end_booking(booking: Reservation) -> None:
    board.send(f"{board.VERSION}/{booking.job}/until={booking.until}", booking.uuid.encode())


def keep_for(hold: Hold, work: Sequence[Member]) -> None:
    """Until the work that a command left in the background has opened the GPUs, or has ended."""
    with suppress(GpuwardenError):
        members = (f"{pid}:{started}" for pid, started in work[:1000])
        _hand_over(hold, "_until_opened", str(LINGER), ",".join(hold.uuids), *members)


def _hand_over(hold: Hold, function: str, *arguments: str) -> None:
    # With none of our streams, and in a session of its own, it holds up neither a shell nor a pipe.
    nowhere = subprocess.DEVNULL
    command = command_for(__name__, function, ",".join(map(str, hold.descriptors)), *arguments)
    try:
        subprocess.Popen(
            command, stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=hold.descriptors, start_new_session=True
        )
    except OSError as error:
        raise GpuwardenError(f"the process that keeps the reservation did not start: {error.strerror}") from None


def _until_released(descriptors: str, inbox: str, until: str) -> None:
    os.chdir("/")
    sockets = {number: socket.socket(fileno=int(number)) for number in descriptors.split(",")}
    names = {held.getsockname().decode().split("/")[1]: held for held in sockets.values()}
    names.pop(board.VERSION)
    while names and (left := int(until) - time.time()) > 0:
        if select.select([sockets[inbox]], [], [], min(left, 60))[0]:  # the clock may be set meanwhile
            uuid, [(_, _, sender), *_], _, _ = sockets[inbox].recvmsg(128, socket.CMSG_SPACE(12))
            allowed = struct.unpack("iII", sender)[1] in (0, os.getuid())
            if allowed and (held := names.pop(uuid.decode(errors="replace"), None)):
                held.close()


def _until_opened(descriptors: str, seconds: str, uuids: str, *members: str) -> None:
    from gpuwarden.nvidia.plan import ReadingPlan
    from gpuwarden.sampling.look import keep_looking

    deadline = time.monotonic() + float(seconds)
    tree = Tree(*(Member(int(pid), float(started)) for pid, started in (one.split(":") for one in members)))
    unopened = set(uuids.split(","))
    with closing(keep_looking(ReadingPlan(fitness=False))) as snapshots:
        while unopened and time.monotonic() < deadline and (pids := {member.pid for member in tree.members()}):
            slots = (slot for gpu in next(snapshots).gpus for slot in gpu.slots or ())
            unopened -= {slot.uuid for slot in slots if any(process.pid in pids for process in slot.processes)}
            time.sleep(0.25 if unopened else _OVERLAP)
        for number in descriptors.split(","):
            os.close(int(number))
