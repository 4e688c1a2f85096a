"""Shares a GPU's energy out. Its counter is read only once a minute, so claims build up until the next reading."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Generic, TypeVar

from gpuwarden.model import Gpu

P = TypeVar("P", bound=Hashable)

IDLE_DRAW = 0.2  # what a card with a context draws at rest, beside what full work adds; it only weighs shares
_MOST_WATTS = 10_000  # a step beyond this is a fault of the counter
_LONGEST_WAIT = 600


class EnergyMeter(Generic[P]):
    def __init__(self) -> None:
        self._counter: float | None = None
        self._forget_claims()

    def pass_time(self, seconds: float, ratio: float | None) -> float:
        """Returns the weight of this time, of which parties may then claim parts."""
        weight = seconds * (IDLE_DRAW + (ratio or 0))
        self._seconds += seconds
        self._weight += weight
        return weight

    def claim(self, party: P, weight: float) -> None:
        self._claims[party] += weight

    def settle(self, gpu: Gpu) -> dict[P, float]:
        """Joules by party, if this sample tells how many there were. Without a counter, power times time serves."""
        counter, watts = gpu.readings.get("energy_joules_total"), gpu.readings.get("power_watts")
        if isinstance(counter, float):
            if counter == self._counter and self._seconds < _LONGEST_WAIT:
                return {}
            joules, self._counter = counter - (counter if self._counter is None else self._counter), counter
        else:
            joules, self._counter = self._seconds * watts if isinstance(watts, float) else 0.0, None
        believable = 0 < joules <= _MOST_WATTS * self._seconds
        shares = {party: joules * claim / self._weight for party, claim in self._claims.items()} if believable else {}
        self._forget_claims()
        return shares

    def restart(self) -> None:
        """After time that nobody watched."""
        self._counter = None
        self._forget_claims()

    def _forget_claims(self) -> None:
        self._claims: dict[P, float] = defaultdict(float)
        self._seconds = self._weight = 0.0
