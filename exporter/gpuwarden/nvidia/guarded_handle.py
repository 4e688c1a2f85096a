"""A GPU's handle, which keeps one failing reading from costing the others, and remembers what the card lacks."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pynvml

from gpuwarden.nvidia.errors import UNSUPPORTED, code_of, fault_of, raise_if_fatal

T = TypeVar("T")


class GuardedHandle:
    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.failures: dict[str, str] = {}
        self.needs_reset = False
        self.newly_unsupported: list[str] = []
        self._refused: dict[str, int] = {}  # how many of each reading's ways the card has refused

    def read(self, reading: str, *ways: Callable[[], T]) -> T | None:
        """The answer of the first way that the card supports, or None. A refused way is never tried again."""
        for way in ways[self._refused.get(reading, 0) :]:
            try:
                return way()
            except Exception as error:
                if not self.refused(reading, error, len(ways)):
                    break
        return None

    def try_read(self, reading: str, *ways: Callable[[], T]) -> T | None:
        """For what only refines another reading, so that its absence or failure is no news."""
        answer = self.read(reading, *ways)
        self.failures.pop(reading, None)
        if reading in self.newly_unsupported:
            self.newly_unsupported.remove(reading)
        return answer

    def supports(self, reading: str) -> bool:
        """Whether the first way of reading it has never been refused."""
        return reading not in self._refused

    def way(self, reading: str, ways: Sequence[T]) -> T | None:
        number = self._refused.get(reading, 0)
        return ways[number] if number < len(ways) else None

    def refused(self, reading: str, error: Exception, ways: int) -> bool:
        """Record an error, and say whether it rules out this way of reading for good."""
        raise_if_fatal(error)
        if code_of(error) == pynvml.NVML_ERROR_RESET_REQUIRED:  # a fault of the GPU, and not of this reading
            self.needs_reset = True
            return False
        if code_of(error) not in UNSUPPORTED:
            self.failures[reading] = fault_of(error).message
            return False
        self._refused[reading] = self._refused.get(reading, 0) + 1
        if self._refused[reading] == ways:
            self.newly_unsupported.append(reading)
        return True
