"""GPM: true means of what the card's units did between two samples, on Hopper and newer."""

import math
from collections.abc import Mapping

import pynvml

from gpuwarden.model import Moment, Reading, Utilization
from gpuwarden.nvidia.errors import UNSUPPORTED
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.readings import GPM_UTILIZATION, MIG_PROFILING, PROFILING, store

_SHORTEST_WINDOW = 0.15  # GPM refuses samples under 100 ms apart


def has_gpm(card: GuardedHandle) -> bool:
    support = card.read("gpm_support", lambda: pynvml.nvmlGpmQueryDeviceSupport(card.handle))
    # If the question itself failed, sampling will tell.
    return bool(support.isSupportedDevice) if support else "gpm_support" in card.failures


class Profiler:
    """Of a GPU, or of one of its MIG instances."""

    def __init__(self, card: GuardedHandle, gpu_instance: int | None = None) -> None:
        self._card, self._gpu_instance = card, gpu_instance
        self._metrics = PROFILING if gpu_instance is None else MIG_PROFILING
        self._samples: list[object] = []
        self._sampled_at: float | None = None
        self._means: Mapping[str, Reading] | None = None
        self._window = 0.0  # the seconds that the last call added
        self.windows = 0  # how many have been opened
        self.sm_activity: float | None = None  # in the last one that ended, unrounded
        self._lacks_sm_activity = False

    @property
    def has_sm_activity(self) -> bool:
        return self._card.supports("gpm") and not self._lacks_sm_activity

    def read(self, now: Moment, due: bool) -> Mapping[str, Reading]:
        """The means over the last window. A new window ends when `due`, or as soon as one can if there is none."""
        self._window = 0.0
        too_soon = self._sampled_at is not None and now.steady - self._sampled_at < _SHORTEST_WINDOW
        if (due or self._means is None) and not too_soon:
            self._means, self.sm_activity = {}, None
            self.windows += 1
            self._card.read("gpm" if self._gpu_instance is None else "mig_gpm", lambda: self._measure(now))
        return self.means

    @property
    def means(self) -> Mapping[str, Reading]:
        return self._means or {}

    def utilization(self, now: Moment) -> Utilization | None:
        """For a card without the buffer of samples. This ends a window at every call."""
        self._metrics = self._metrics | GPM_UTILIZATION
        ratio = self.read(now, due=True).get("utilization_ratio")
        if isinstance(ratio, float):
            return Utilization(round(ratio, 3), self._window)  # an idle context reads about 0.0001
        if self._window or not self._card.supports("gpm"):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return None

    def close(self) -> None:
        while self._samples:
            pynvml.nvmlGpmSampleFree(self._samples.pop())

    def _measure(self, now: Moment) -> None:
        handle = self._card.handle
        while len(self._samples) < 2:
            self._samples.append(pynvml.nvmlGpmSampleAlloc())
        since, self._sampled_at = self._sampled_at, None
        self._samples.reverse()
        if self._gpu_instance is None:
            pynvml.nvmlGpmSampleGet(handle, self._samples[1])
        else:
            pynvml.nvmlGpmMigSampleGet(handle, self._gpu_instance, self._samples[1])
        self._sampled_at = now.steady
        self._means = None if since is None else self._compare()
        self._window = 0.0 if since is None else now.steady - since

    def _compare(self) -> dict[str, Reading]:
        request = pynvml.c_nvmlGpmMetricsGet_t(pynvml.NVML_GPM_METRICS_GET_VERSION, len(self._metrics), *self._samples)
        slots = request.metrics[: len(self._metrics)]
        for slot, metric in zip(slots, self._metrics, strict=True):
            slot.metricId = getattr(pynvml, f"NVML_GPM_METRIC_{metric}")
        pynvml.nvmlGpmMetricsGet(request)
        means: dict[str, Reading] = {}
        for slot, (name, label, factor) in zip(slots, self._metrics.values(), strict=True):
            value = slot.value * factor
            # Rounding in the driver can put a full unit a little over 100%.
            ceiling, tolerance = (1.0, 1.05) if name.endswith("_ratio") else (math.inf, 1e13)
            if not slot.nvmlReturn and 0 <= value <= tolerance:
                store(means, name, label, round(min(value, ceiling), 6))
            if name == "sm_activity_ratio":
                self.sm_activity = value if name in means else None
                self._lacks_sm_activity = slot.nvmlReturn in UNSUPPORTED
        return means
