"""Mean utilization since the previous sample, from the driver's own buffer of samples.

GPM's graphics activity is only the second choice: it reads 0 while a card copies at full speed.
"""

import pynvml

from gpuwarden.host import clock
from gpuwarden.model import Moment, Utilization, Work
from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.profiling import Profiler
from gpuwarden.nvidia.values import unpack_samples

BUFFER_REACH = 14.0
DRAIN_EVERY = 10.0
FIRST_LOOK = 10.0  # how far back to look when there is no previous sample
LONGEST_SPACING = 2.0  # a wider gap before a sample is time that the buffer has dropped
_USUAL_SPACING = 0.2


class UtilizationMeter:
    def __init__(self, card: GuardedHandle, profiler: Profiler | None, spot: bool = False) -> None:
        self._card, self._profiler, self._spot_only = card, profiler, spot
        self._previous: Moment | None = None
        self._covered_until = 0.0  # on the wall clock, which is the buffer's
        self._pending: list[tuple[float, float, float]] = []  # each sample's end, length and percent
        self._last: list[tuple[float, float, float]] = []
        self.buffered = False

    def read(self, now: Moment) -> Utilization | None:
        if self._spot_only:
            return self._card.read("utilization", lambda: self._spot(0.0))
        previous, self._previous = self._previous, now
        continuous = previous is not None and not clock.stepped(previous, now)
        if not continuous:
            self._covered_until, self._pending = now.wall - FIRST_LOOK, []
        self._last = []
        elapsed = now.steady - previous.steady if previous else 0.0
        mean = self._card.read(
            "utilization",
            lambda: self._from_buffer(now, elapsed),
            lambda: self._from_gpm(now),
            lambda: self._spot(elapsed),
        )
        return mean if continuous or not mean else mean._replace(seconds=0.0)

    def timeline(self, now: Moment) -> tuple[Work, ...]:
        """The samples behind the last mean."""
        return tuple(Work(now.wall - end, seconds, percent / 100) for end, seconds, percent in self._last)

    def drain(self, now: Moment) -> None:
        """Empty the buffer between samples that are further apart than it reaches."""
        if self.buffered and self._previous and not clock.stepped(self._previous, now):
            self._card.read("utilization_buffer", lambda: self._collect(now))

    def _from_buffer(self, now: Moment, elapsed: float) -> Utilization | None:
        self.buffered = False
        self._collect(now)
        self.buffered = True
        self._last, self._pending = self._pending, []
        if observed := sum([seconds for _, seconds, _ in self._last]):
            busy = sum([seconds * percent for _, seconds, percent in self._last]) / 100
            return Utilization(round(busy / observed, 6), observed)
        if now.wall - self._covered_until < LONGEST_SPACING:
            return self._spot(0.0)  # the next sample will cover this time
        self._covered_until, self.buffered = now.wall, False
        return self._spot(elapsed)

    def _collect(self, now: Moment) -> None:
        try:
            value_type, samples = pynvml.nvmlDeviceGetSamples(
                self._card.handle, pynvml.NVML_GPU_UTILIZATION_SAMPLES, round(self._covered_until * 1e6)
            )
        except pynvml.NVMLError as error:
            if code_of(error) == pynvml.NVML_ERROR_NOT_FOUND:
                return
            raise
        for microseconds, percent in sorted(unpack_samples(samples, value_type)):
            if self._covered_until < (time := microseconds / 1e6) < now.wall + LONGEST_SPACING:
                spacing, self._covered_until = time - self._covered_until, time
                if 0 <= percent <= 100:
                    self._pending.append((time, spacing if spacing < LONGEST_SPACING else _USUAL_SPACING, percent))

    def _from_gpm(self, now: Moment) -> Utilization | None:
        if self._profiler is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return self._profiler.utilization(now)

    def _spot(self, seconds: float) -> Utilization | None:
        percent = pynvml.nvmlDeviceGetUtilizationRates(self._card.handle).gpu
        return Utilization(percent / 100, seconds) if percent <= 100 else None
