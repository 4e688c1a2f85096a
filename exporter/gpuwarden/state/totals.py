"""The counters that a user, a service and a job all have."""


class Totals:
    """GPU-seconds and joules. None means that none of it could be known yet."""

    def __init__(self) -> None:
        self.held = 0.0
        self.busy: float | None = None
        self.wasted: float | None = None
        self.energy: float | None = None
        self.last_seen = 0.0  # on the steady clock

    def add(self, held: float, busy: float | None, wasted: float | None) -> None:
        self.held += held
        if busy is not None and wasted is not None:
            self.busy, self.wasted = (self.busy or 0) + busy, (self.wasted or 0) + wasted

    def add_energy(self, joules: float) -> None:
        self.energy = (self.energy or 0) + joules
