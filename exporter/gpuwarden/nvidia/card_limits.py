"""Holds readings against the card's own limits: fills in the temperature limits, and drops what cannot be true."""

import pynvml

from gpuwarden.model import Reading
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.readings import COLDEST, HOTTEST
from gpuwarden.nvidia.values import unpack_field

# Real spikes reach about twice a card's rating. The false readings that some laptops give are over three times it.
_BEYOND_BELIEF = 2.5
# The field for memory is left out: the driver gives no margin of the memory's own to hold it against.
_MARGIN_FIELDS = {
    "shutdown": pynvml.NVML_FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT,
    "slowdown": pynvml.NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT,
    "gpu_max": pynvml.NVML_FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT,
}
_THRESHOLDS = "temperature_threshold_celsius"


class CardLimits:
    def __init__(self, card: GuardedHandle, thresholds: bool) -> None:
        self._card, self._wants_thresholds = card, thresholds
        self._rated_watts: float | None = None
        self._limit_margins: dict[str, float] | None = None
        self._thresholds: dict[str, float] = {}

    def apply(self, readings: dict[str, Reading], temperature: float | None, slow: bool) -> None:
        if slow and self._wants_thresholds:
            missing = _THRESHOLDS not in readings and temperature is not None
            self._thresholds = self._from_margins(temperature or 0) if missing else {}
        if self._thresholds:
            readings[_THRESHOLDS] = self._thresholds
        watts, limit = readings.get("power_watts"), readings.get("power_limit_watts")
        if isinstance(watts, float) and not self._could_draw(watts, limit if isinstance(limit, float) else 0):
            del readings["power_watts"]
        clocks, fastest = readings.get("clock_hertz"), readings.get("clock_max_hertz")
        if isinstance(clocks, dict) and isinstance(fastest, dict):
            false = [name for name, rate in clocks.items() if name in fastest and rate > _BEYOND_BELIEF * fastest[name]]
            for name in false:
                del clocks[name]

    def _could_draw(self, watts: float, limit: float) -> bool:
        if watts <= _BEYOND_BELIEF * limit:
            return True
        # The limit in force may have only just been lowered, so the highest that can be set decides.
        if self._rated_watts is None:
            self._rated_watts = self._card.try_read(
                "power_rating",
                lambda: pynvml.nvmlDeviceGetPowerManagementLimitConstraints(self._card.handle)[1] / 1000,
                lambda: pynvml.nvmlDeviceGetPowerManagementDefaultLimit(self._card.handle) / 1000,
            )
        rating = max(self._rated_watts or 0, limit)
        return not rating or watts <= _BEYOND_BELIEF * rating

    def _from_margins(self, temperature: float) -> dict[str, float]:
        """From Ada on, a card may give only degrees of headroom: how many it has now, and how many at each limit."""
        margin = self._card.try_read(
            "temperature_margin", lambda: pynvml.nvmlDeviceGetMarginTemperature(self._card.handle)
        )
        if margin is None:
            return {}
        if self._limit_margins is None:
            self._limit_margins = self._card.try_read("temperature_limit_margins", self._read_limit_margins)
        limits = {name: temperature + margin - left for name, left in (self._limit_margins or {}).items()}
        return {name: degrees for name, degrees in limits.items() if COLDEST <= degrees <= HOTTEST}

    def _read_limit_margins(self) -> dict[str, float]:
        fields = pynvml.nvmlDeviceGetFieldValues(self._card.handle, list(_MARGIN_FIELDS.values()))
        named = zip(_MARGIN_FIELDS, fields, strict=True)
        return {name: unpack_field(field) for name, field in named if not field.nvmlReturn}
