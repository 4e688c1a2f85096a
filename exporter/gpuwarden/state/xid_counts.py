"""Counts a GPU's Xid errors once, though NVML and the kernel log both report most of them."""

from collections import Counter
from collections.abc import Iterable

_PAIRING_SAMPLES = 3  # the two sources are read a moment apart, so a twin can arrive with a later sample


class XidCounts:
    def __init__(self) -> None:
        self.totals: dict[str, int] = {}
        self.last_seen: dict[str, float] = {}
        # By code: reports still without a twin (positive from NVML, negative from the log), and samples left to wait.
        self._unpaired: dict[int, tuple[int, int]] = {}

    def add(self, from_nvml: Iterable[int], from_log: Iterable[int], now: float, nvml_answered: bool) -> None:
        events, logged = Counter(from_nvml), Counter(from_log)
        for code in {*events, *logged, *self._unpaired}:
            balance, samples_left = self._unpaired.pop(code, (0, 0))
            if new := max(max(balance, 0) + events[code], max(-balance, 0) + logged[code]) - abs(balance):
                self.totals = self.totals | {str(code): self.totals.get(str(code), 0) + new}
                self.last_seen = self.last_seen | {str(code): round(now, 3)}
                samples_left = _PAIRING_SAMPLES
            balance += events[code] - logged[code]
            # A stuck GPU may deliver its events long after the log did.
            samples_left -= nvml_answered
            if balance and samples_left:
                self._unpaired[code] = balance, samples_left

    def recall(self, code: int, time: float) -> None:
        """One from before we started is dated, so that its alert outlasts a restart, but is not counted again."""
        self.last_seen = self.last_seen | {str(code): round(time, 3)}

    @property
    def waiting(self) -> bool:
        return bool(self._unpaired)
