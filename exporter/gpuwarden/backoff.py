"""Waits that double."""

import time


class Backoff:
    """Says when a trouble has lasted long enough to act on it. Each action doubles the wait for the next."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, max(first, longest)
        self.reset()

    def reset(self) -> None:
        self._wait, self._since = self._first, 0.0

    def note(self) -> None:
        self._since = self._since or time.monotonic()

    def due(self) -> bool:
        if not self._since or time.monotonic() < self._since + self._wait:
            return False
        self._wait, self._since = min(2 * self._wait, self._longest), 0.0
        return True
