"""`gpuwarden release`."""

import os
import time
from argparse import ArgumentParser, Namespace

from gpuwarden.errors import GpuwardenError
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.look import look
from gpuwarden.sharing.devices import find_devices
from gpuwarden.sharing.keepers import end_booking
from gpuwarden.sharing.reservations import Reservation, list_reservations
from gpuwarden.streams import say

PATIENCE = 10.0
EXAMPLES = """
gpuwarden release
gpuwarden release 2
sudo gpuwarden release --user ada
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("gpus", nargs="*", metavar="GPU", help="an index or a UUID (default: all that you reserved)")
    parser.add_argument("--user", metavar="NAME", help="end this user's reservations instead; only root may")


def main(options: Namespace) -> int:
    uuids = None
    if names := [name for listed in options.gpus for name in listed.split(",")]:
        snapshot = look(ReadingPlan())
        uuids = {device.uuid for name in names for device in find_devices(snapshot, name)}

    def bookings() -> list[Reservation]:
        found = [one for one in list_reservations() if one.until and (uuids is None or one.uuid in uuids)]
        if options.user:
            return [one for one in found if options.user in (one.user, str(one.uid))]
        return [one for one in found if one.uid == os.getuid()]

    if not (ending := bookings()):
        raise GpuwardenError("there is no such reservation to release")
    if os.getuid() not in (0, ending[0].uid):
        raise GpuwardenError("only root may release another user's reservations")
    deadline = time.monotonic() + PATIENCE
    while left := bookings():
        if time.monotonic() > deadline:
            raise GpuwardenError(f"the process that keeps {left[0].uuid} does not answer; it may be stopped")
        for booking in left:
            end_booking(booking)
        time.sleep(0.02)
    say(f"released {', '.join(booking.uuid for booking in ending)}")
    return 0
