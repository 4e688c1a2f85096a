"""One simulated GPU or MIG device: what each nvmlDeviceGet function answers about it."""

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import pynvml

from gpuwarden.model import Moment
from gpuwarden.simulator import tables
from gpuwarden.simulator.scenario import Entry, mean_load

_BUFFERED = 71  # how many utilization samples the driver keeps
_SAMPLE = struct.Struct("QI4x")  # the bytes of nvmlSample_t


def fail(code: int = pynvml.NVML_ERROR_NOT_SUPPORTED) -> NoReturn:
    raise pynvml.NVMLError(code)


class SimulatedCard:
    def __init__(
        self, index: int, entry: Callable[[], Entry], now: Callable[[], Moment], mig_device: Entry | None = None
    ) -> None:
        self.index, self.entry, self._now, self._mig_device = index, entry, now, mig_device
        self._totals: dict[object, float] = defaultdict(float)
        self._totalled_at: dict[object, float] = {}

    def answer(self, function: str, *arguments: Any) -> Any:
        if self._mig_device and self._mig_device not in (self.entry()["mig"] or ()):
            fail(pynvml.NVML_ERROR_INVALID_ARGUMENT)  # a handle from before the GPU was re-sliced
        if function in tables.PLAIN:
            return self.setting(tables.PLAIN[function])
        if function in tables.NUMBERED:
            key, labels = tables.NUMBERED[function]
            return self.setting(key, labels[arguments[0]])
        if function.endswith(("RunningProcesses_v2", "RunningProcesses_v3")):
            return self._list(tables.LISTS[function.partition("Running")[0]])
        return getattr(self, f"_{function}", lambda *_: fail(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND))(*arguments)

    def setting(self, key: str, label: str | None = None) -> Any:
        value = self.entry()[key]
        if value == "auto":
            value = getattr(self, f"_auto_{key}")()
        if value is not None and label is not None:
            value = value.get(label)
        return fail() if value is None else value

    def profile(self, gpu_instance: int | None, seconds: float) -> dict[int, float]:
        """GPM's metrics over the last `seconds`, by id."""
        gpu, now = self.entry(), self._now().wall
        if gpu_instance is None:
            load = mean_load(gpu, now - seconds, now)
        else:
            load = min(100, sum(p["utilization"] for p in gpu["processes"] if p["gpu_instance"] == gpu_instance))
        values = {tables.GPM[name]: full * load / 100 for name, full in gpu["gpm"].items() if full is not None}
        return values if gpu["utilization"] is None else values | {1: load}

    def _load(self) -> float:
        return float(self.entry()["utilization"] or 0) / 100

    def _whole_gpu_load(self, start: float, end: float) -> int:
        self.setting("utilization")
        return fail() if self.entry()["mig"] is not None else round(mean_load(self.entry(), start, end))

    def _total(self, key: object, rate: float) -> float:
        """A counter that has grown at `rate` since it was last read."""
        now = self._now().steady
        self._totals[key] += rate * (now - self._totalled_at.get(key, now))
        self._totalled_at[key] = now
        return self._totals[key]

    def _auto_bus(self) -> int:
        return 0x10 + self.index

    def _auto_power(self) -> float:
        idle = float(self.entry()["idle_power"])
        return idle + 0.97 * self._load() * (float(self.entry()["power_limit"] or idle) - idle)

    def _auto_energy(self) -> float:
        return self._total("energy", self.setting("power"))

    def _auto_memory_bus(self) -> int:
        return round(31 * self._load())

    def _auto_clocks(self) -> Any:
        return self.entry()["max_clocks" if self._load() else "idle_clocks"]

    def _auto_clock_events(self) -> list[str]:
        return ["power_cap"] if self._load() > 0.95 else [] if self._load() else ["idle"]

    def _auto_nvlink_data(self) -> dict[str, float]:
        rates = {"transmit": 9e6, "receive": 8e6}
        return {way: self._total(way, rate * self._load()) for way, rate in rates.items()}

    def _processes(self) -> list[Entry]:
        processes: list[Entry] = self.entry()["processes"]
        device = self._mig_device
        return [p for p in processes if not device or p["gpu_instance"] == device["gpu_instance"]]

    def _list(self, kinds: Sequence[str]) -> list[SimpleNamespace]:
        device = self._mig_device
        return [
            SimpleNamespace(pid=p["pid"], usedGpuMemory=p["memory"])
            for p in self._processes()
            if p["kind"] in kinds and (not device or p["compute_instance"] == device["compute_instance"])
        ]

    def _Name(self) -> str:
        return str(self.setting("name")) + (f" MIG {self._mig_device['profile']}" if self._mig_device else "")

    def _UUID(self) -> Any:
        return (self._mig_device or self.entry())["uuid"]

    def _PciInfo(self) -> SimpleNamespace:
        return SimpleNamespace(busId=f"00000000:{self.setting('bus'):02X}:00.0")

    def _ComputeMode(self) -> int:
        return tables.COMPUTE_MODES[self.setting("compute_mode")]

    def _PowerUsage(self) -> int:
        return round(1000 * float(self.setting("power")))

    def _EnforcedPowerLimit(self) -> int:
        return round(1000 * float(self.setting("power_limit")))

    def _TotalEnergyConsumption(self) -> int:
        return round(1000 * float(self.setting("energy")))

    def _EncoderUtilization(self) -> list[int]:
        return [self.setting("encoder"), 100_000]

    def _DecoderUtilization(self) -> list[int]:
        return [self.setting("decoder"), 100_000]

    def _CurrentClocksEventReasons(self) -> int:
        return sum(tables.CLOCK_EVENTS[reason] for reason in self.setting("clock_events"))

    _CurrentClocksThrottleReasons = _CurrentClocksEventReasons

    def _GridLicensableFeatures(self) -> SimpleNamespace:
        licensed = self.entry()["vgpu_licensed"]
        features = [] if licensed is None else [SimpleNamespace(featureState=int(licensed))]
        return SimpleNamespace(
            isGridLicenseSupported=len(features), licensableFeaturesCount=len(features), gridLicensableFeatures=features
        )

    def _NvLinkState(self, link: int) -> Any:
        links = self.setting("nvlinks")
        return links[link] if link < len(links) else fail(pynvml.NVML_ERROR_INVALID_ARGUMENT)

    def _MemoryInfo(self, version: int | None = None) -> SimpleNamespace:
        device = self._mig_device
        total = device["memory"] if device else self.setting("memory_total")
        reserved = 0 if device else self.entry()["memory_reserved"]
        used = (device or self.entry())["orphaned_memory"] + sum(p["memory"] or 0 for p in self._processes())
        used = min(used, total - (reserved or 0))
        if not version:
            return SimpleNamespace(total=total, used=used + (reserved or 0), free=total - used - (reserved or 0))
        if reserved is None:
            fail(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
        return SimpleNamespace(total=total, used=used, reserved=reserved, free=total - used - reserved)

    def _FieldValues(self, wanted: Sequence[tuple[int, int]]) -> list[SimpleNamespace]:
        return [self._field(number) for number, _ in wanted]

    def _field(self, number: int) -> SimpleNamespace:
        try:
            key, label = tables.FIELDS.get(number) or fail()
            if key.startswith("nvlink"):
                self.setting("nvlinks")
            value = self.setting(key, label)
            if key == "throttled":
                value = 1e9 * (value + self._total(label, label in self.setting("clock_events")))
            return SimpleNamespace(nvmlReturn=0, valueType=3, value=SimpleNamespace(ullVal=round(value)))
        except pynvml.NVMLError as error:
            return SimpleNamespace(nvmlReturn=error.value)

    def _UtilizationRates(self) -> SimpleNamespace:
        now = self._now().wall
        return SimpleNamespace(gpu=self._whole_gpu_load(now - 0.2, now), memory=self.setting("memory_bus"))

    def _Samples(self, _: int, since: int) -> tuple[int, list[bytes]]:
        now = self._now().wall
        steady = self._whole_gpu_load(now - 0.2, now)
        spacing = round(1e6 * self.setting("sample_spacing"))
        newest = int(now * 1e6) // spacing * spacing
        times = range(newest, max(since, newest - _BUFFERED * spacing), -spacing)
        bursty = self.entry()["period"]
        loads = [self._whole_gpu_load((time - spacing) / 1e6, time / 1e6) if bursty else steady for time in times]
        samples = [_SAMPLE.pack(*sample) for sample in zip(times, loads, strict=True)]
        return 1, samples or fail(pynvml.NVML_ERROR_NOT_FOUND)

    def _ProcessUtilization(self, since: int) -> list[SimpleNamespace]:
        self._whole_gpu_load(since / 1e6 - 1, self._now().wall)
        return [
            SimpleNamespace(pid=p["pid"], smUtil=round(p["utilization"]), memUtil=0, encUtil=p["encoder"], decUtil=0)
            for p in self._processes()
            if p["utilization"] or p["encoder"]
        ] or fail(pynvml.NVML_ERROR_NOT_FOUND)

    def _MigMode(self) -> list[int]:
        return [int(self.entry()["mig"] is not None)] * 2 if self.entry()["mig_capable"] else fail()

    def _MaxMigDeviceCount(self) -> int:
        return 7

    def _MigDeviceHandleByIndex(self, slot: int) -> "SimulatedCard":
        devices = self.setting("mig")
        device = devices[slot] if slot < len(devices) else fail(pynvml.NVML_ERROR_NOT_FOUND)
        return SimulatedCard(self.index, self.entry, self._now, device)

    def _GpuInstanceId(self) -> Any:
        return (self._mig_device or fail())["gpu_instance"]

    def _ComputeInstanceId(self) -> Any:
        return (self._mig_device or fail())["compute_instance"]
