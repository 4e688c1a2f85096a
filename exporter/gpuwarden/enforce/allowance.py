"""Limits the harm that wrong evidence can do: a driver fault that makes everything look idle must not empty a host."""

from collections import deque

from gpuwarden.enforce.cases import Reason

_HOUR = 3600


class Allowance:
    def __init__(self, most: int) -> None:
        self._most = most
        self._times: deque[float] = deque(maxlen=most)
        self._idle_since_work = 0

    def note_work(self) -> None:
        self._idle_since_work = 0

    def refusal(self, reason: Reason, now: float) -> str:
        """Empty if one more may be ended."""
        if reason is Reason.IDLE and self._idle_since_work >= self._most:
            return f"{self._most} were ended as idle, and no GPU has been seen to work since"
        if len(self._times) == self._most and now - self._times[0] < _HOUR:
            return f"{self._most} were ended within the last hour"
        return ""

    def spend(self, reason: Reason, now: float) -> None:
        self._times.append(now)
        self._idle_since_work += reason is Reason.IDLE
