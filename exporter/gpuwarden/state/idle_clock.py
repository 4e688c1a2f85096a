"""How long something has done no work, counting only time for which that is known."""

_JITTER = 0.5


def has_gap(elapsed: float, watched: float) -> bool:
    """Whether some of the time since the previous sample lies beyond the reach of the evidence."""
    return elapsed > watched + _JITTER


class IdleClock:
    """On the steady clock, so that setting the time or suspending the host makes no runaway."""

    def __init__(self, last_active: float, known: bool = False) -> None:
        self.last_active = last_active
        self.known = known  # whether there has ever been evidence

    def advance(self, active: bool | None, *, now: float, elapsed: float, watched: float) -> None:
        """The evidence reaches `watched` seconds back. Without any, or with a gap, the clock pauses."""
        if active:
            self.last_active = now
        elif active is None or has_gap(elapsed, watched):
            self.last_active = min(now, self.last_active + elapsed)
        self.known = self.known or active is not None
