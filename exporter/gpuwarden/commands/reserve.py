"""`gpuwarden reserve`."""

from argparse import ArgumentParser, Namespace

from gpuwarden.commands import arguments, pick
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.sharing.keepers import keep_booking
from gpuwarden.sharing.picking import Terms
from gpuwarden.sharing.reservations import LONGEST_BOOKING, list_reservations
from gpuwarden.streams import say
from gpuwarden.text import printable
from gpuwarden.units import format_time

LONGEST_NOTE = 200  # bytes
EXAMPLES = """
gpuwarden reserve --for 4h --note "demo at five"
gpuwarden reserve -n 2 --model a100 --for 3d --wait
"""


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--for", dest="duration", type=arguments.duration, required=True, help="for how long, as 4h; at most 30d")
    add("--note", default="", metavar="TEXT", help="what others see in `status`")
    pick.configure(parser)


def main(options: Namespace) -> int:
    note = printable(options.note)
    if not 0 < options.duration <= LONGEST_BOOKING:
        raise ConfigError("--for: must be above 0 and at most 30d")
    if len(note.encode()) > LONGEST_NOTE:
        raise ConfigError(f"--note: must be at most {LONGEST_NOTE} bytes")
    pick.require_usable_format(options)
    picked = pick.pick_as_asked(options, Terms(take=True, booked_for=options.duration, note=note))
    assert picked.hold and picked.hold.until
    if any(claim.job == picked.hold.job and claim.uid is None for claim in list_reservations()):
        raise GpuwardenError("this kernel does not say whose a reservation is; `reserve` needs Linux 5.3")
    keep_booking(picked.hold)
    labels = ", ".join(candidate.device.label for candidate in picked.chosen)
    say(f"reserved {labels} until {format_time(picked.hold.until)}; `gpuwarden release` ends that sooner")
    pick.show(picked, options)
    return 0
