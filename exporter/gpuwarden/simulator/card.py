"""What one simulated GPU or MIG device is doing. `nvml_device.py` gives that in NVML's forms."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from gpuwarden.model import Moment
from gpuwarden.simulator.c_library import fail
from gpuwarden.simulator.scenario import Entry, mean_load


class SimulatedCard:
    def __init__(
        self, index: int, entry: Callable[[], Entry], now: Callable[[], Moment], mig_device: Entry | None = None
    ) -> None:
        self.index, self.entry, self.now, self.mig_device = index, entry, now, mig_device
        self._totals: dict[object, float] = defaultdict(float)
        self._totalled_at: dict[object, float] = {}
        self._last_work: dict[int, tuple[float, Entry]] = {}

    def setting(self, key: str, label: str | None = None) -> Any:
        """A key of the scenario. One that is null is not supported."""
        value = self.entry()[key]
        if value == "auto":
            value = getattr(self, f"_auto_{key}")()
        if value is not None and label is not None:
            value = value.get(label)
        return fail() if value is None else value

    def processes(self) -> list[Entry]:
        """Those that draw on its memory."""
        processes: list[Entry] = self.entry()["processes"]
        device = self.mig_device
        return [p for p in processes if not device or p["gpu_instance"] == device["gpu_instance"]]

    def working_since(self, since: float) -> list[Entry]:
        """The living processes that have worked after that time, as they last did."""
        now, known = self.now().wall, self._last_work
        seen = ((now, p) if p["utilization"] or p["encoder"] else known.get(p["pid"]) for p in self.processes())
        self._last_work = {process["pid"]: (time, process) for time, process in filter(None, seen)}
        return [process for time, process in self._last_work.values() if time > since + 1e-3]

    def memory(self) -> tuple[int, int | None, int]:
        """Total, reserved and used."""
        device = self.mig_device
        total = device["memory"] if device else self.setting("memory_total")
        reserved = 0 if device else self.entry()["memory_reserved"]
        used = (device or self.entry())["orphaned_memory"] + sum(p["memory"] or 0 for p in self.processes())
        return total, reserved, min(used, total - (reserved or 0))

    def percent_busy(self, start: float, end: float) -> int:
        self.setting("utilization")
        return fail() if self.entry()["mig"] is not None else round(mean_load(self.entry(), start, end))

    def profile(self, gpu_instance: int | None, seconds: float) -> dict[str, float]:
        """GPM's metrics over the last `seconds`."""
        gpu, now = self.entry(), self.now().wall
        if gpu_instance is None:
            load = mean_load(gpu, now - seconds, now)
        else:
            load = min(100, sum(p["utilization"] for p in gpu["processes"] if p["gpu_instance"] == gpu_instance))
        values = {name: full * load / 100 for name, full in gpu["gpm"].items() if full is not None}
        if not load and "sm" in values and gpu_instance is None:
            values["sm"] = gpu["light_work"]
        return values if gpu["utilization"] is None else values | {"graphics": load}

    def total(self, key: object, rate: float) -> float:
        """A counter that has grown at `rate` since it was last read."""
        now = self.now().steady
        self._totals[key] += rate * (now - self._totalled_at.get(key, now))
        self._totalled_at[key] = now
        return self._totals[key]

    def _load(self) -> float:
        return float(self.entry()["utilization"] or 0) / 100

    def _auto_bus(self) -> int:
        return 0x10 + self.index

    def _auto_minor(self) -> int:
        return self.index

    def _auto_mig_pending(self) -> bool:
        return self.entry()["mig"] is not None

    def _auto_power(self) -> float:
        idle = float(self.entry()["idle_power"])
        return idle + 0.97 * self._load() * (float(self.entry()["power_limit"] or idle) - idle)

    def _auto_power_max_limit(self) -> Any:
        return self.entry()["power_limit"]

    def _auto_energy(self) -> float:
        return self.total("energy", self.setting("power"))

    def _auto_memory_bus(self) -> int:
        return round(31 * self._load())

    def _auto_clocks(self) -> Any:
        return self.entry()["max_clocks" if self._load() else "idle_clocks"]

    def _auto_clock_events(self) -> list[str]:
        return ["power_cap"] if self._load() > 0.95 else [] if self._load() else ["idle"]

    def _auto_nvlink_data(self) -> dict[str, float]:
        rates = {"transmit": 9e6, "receive": 8e6}
        return {way: self.total(way, rate * self._load()) for way, rate in rates.items()}
