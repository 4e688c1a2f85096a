"""The host's clocks."""

import time

from gpuwarden.model import Moment


def now() -> Moment:
    return Moment(wall=time.time(), steady=time.monotonic(), uptime=time.clock_gettime(time.CLOCK_BOOTTIME))


def stepped(before: Moment, after: Moment) -> bool:
    """Whether the wall clock was set, or the host suspended, in between."""
    return abs((after.wall - before.wall) - (after.steady - before.steady)) > 1
