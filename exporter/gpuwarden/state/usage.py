"""GPU time and energy by user and by service."""

from gpuwarden.state.charges import Party
from gpuwarden.state.totals import Totals

FORGET_AFTER = 86400  # since one last held a GPU
MOST_USERS = 1000


class Usage:
    def __init__(self) -> None:
        self.totals: dict[tuple[str, str], Totals] = {}  # by user and a service's unit, least recently seen first

    def of(self, party: Party, now: float) -> Totals | None:
        """The part of an unknown owner goes to nobody. A job with no user, such as an empty pod, still counts."""
        if not party.user and not party.job_id:
            return None
        key = party.user, party.unit
        totals = self.totals[key] = self.totals.pop(key, Totals())
        totals.last_seen = now
        return totals

    def forget_old(self, now: float) -> None:
        while self.totals:
            key, totals = next(iter(self.totals.items()))
            if len(self.totals) <= MOST_USERS and now - totals.last_seen < FORGET_AFTER:
                return
            del self.totals[key]
