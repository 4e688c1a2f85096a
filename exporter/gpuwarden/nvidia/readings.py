"""Where each telemetry reading comes from, and how often. `metrics/declarations.py` declares its metric.

NVML's constants are given by name, less `NVML_`, so that the serving process can read this without importing pynvml.
"""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from gpuwarden.model import Reading
from gpuwarden.units import MIB


class Pace(Enum):
    EVERY_SAMPLE = 1
    SLOW = 2
    ONCE = 3


class Call(NamedTuple):
    """nvmlDeviceGet<function>(handle, *arguments). `pick` finds the number in a larger answer, or None."""

    function: str
    arguments: tuple[str | int, ...] = ()
    pick: Callable[[Any], float | None] | None = None


class Field(NamedTuple):
    """NVML_FI_DEV_<name>, summed over `scopes`. Before driver `since`, its number meant something else."""

    name: str
    scopes: tuple[int, ...] = (0,)
    since: tuple[int, ...] = ()


Ways: TypeAlias = list[Call | Field]  # the first that the card supports is used


class Source(NamedTuple):
    collector: str
    pace: Pace
    ways: Ways | Mapping[str, Ways]  # by label value, if the metric has a label
    convert: Callable[[float], Reading] = float
    lowest: float = 0  # outside these bounds, the driver's number is a marker or a fault
    highest: float = 2**63 - 2
    label_values: tuple[str, ...] = ()  # those that `convert` makes, for the reference
    once_gone: float | None = None  # the value if the card stops knowing of it, after which it is still asked for


def per(divisor: float) -> Callable[[float], float]:
    return lambda value: value / divisor


def times(factor: float) -> Callable[[float], float]:
    return lambda value: value * factor


def _first(answer: Any) -> float:
    return float(answer[0])


def _licensed(answer: Any) -> float | None:
    features = answer.gridLicensableFeatures[: answer.licensableFeaturesCount]
    return any(feature.featureState for feature in features) if answer.isGridLicenseSupported else None


def _each(function: str, arguments: Mapping[str, str | int]) -> dict[str, Ways]:
    """One call for each label value."""
    return {label: [Call(function, (argument,))] for label, argument in arguments.items()}


def _by_ecc_type(corrected: str, uncorrected: str) -> dict[str, Ways]:
    return {"corrected": [Field(corrected)], "uncorrected": [Field(uncorrected)]}


def _clock_events(mask: float) -> dict[str, float]:
    return {reason: int(mask) >> bit & 1 for bit, reason in enumerate(_CLOCK_EVENTS)}


def _recovery_action(code: float) -> dict[str, float]:
    return {_RECOVERY_ACTIONS[int(code)] if code < len(_RECOVERY_ACTIONS) else f"code_{code:.0f}": 1}


_CLOCKS = {"graphics": "CLOCK_GRAPHICS", "sm": "CLOCK_SM", "memory": "CLOCK_MEM", "video": "CLOCK_VIDEO"}
_PCIE_DIRECTIONS = {"transmit": "PCIE_UTIL_TX_BYTES", "receive": "PCIE_UTIL_RX_BYTES"}
_CLOCK_EVENTS = (
    *("idle", "applications_clocks", "power_cap", "hardware_slowdown", "sync_boost"),
    *("software_thermal", "hardware_thermal", "power_brake", "display_clocks"),
)
_RECOVERY_ACTIONS = (
    *("none", "reset", "reboot", "drain_p2p", "drain_and_reset"),
    *("recover_imex_domain", "bus_reset", "system_reboot"),
)
_THROTTLES: dict[str, Ways] = {
    "power_cap": [Field("PERF_POLICY_POWER")],
    "sync_boost": [Field("PERF_POLICY_SYNC_BOOST")],
    "software_thermal": [Field("CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN", since=(580, 82)), Field("PERF_POLICY_THERMAL")],
    "hardware_thermal": [Field("CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN", since=(580, 82))],
    "power_brake": [Field("CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN", since=(580, 82))],
}
_LINKS, _ALL_LINKS = tuple(range(36)), (0xFFFFFFFF,)
_NVLINK_DATA: dict[str, Ways] = {
    "transmit": [Field("NVLINK_THROUGHPUT_DATA_TX", _ALL_LINKS)],
    "receive": [Field("NVLINK_THROUGHPUT_DATA_RX", _ALL_LINKS)],
}
# Generations of NVLink keep their errors in different fields.
_NVLINK_ERRORS: dict[str, Ways] = {
    "crc": [
        Field("NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL"),
        Field("NVLINK_ERROR_DL_CRC", _LINKS),
        Field("NVLINK_COUNT_RCV_ERRORS", _LINKS),
    ],
    "replay": [Field("NVLINK_REPLAY_ERROR_COUNT_TOTAL"), Field("NVLINK_ERROR_DL_REPLAY", _LINKS)],
    "recovery": [
        Field("NVLINK_RECOVERY_ERROR_COUNT_TOTAL"),
        Field("NVLINK_ERROR_DL_RECOVERY", _LINKS),
        Field("NVLINK_COUNT_LINK_RECOVERY_EVENTS", _LINKS),
    ],
}
_THRESHOLDS = _each(
    "TemperatureThreshold",
    {
        "shutdown": "TEMPERATURE_THRESHOLD_SHUTDOWN",
        "slowdown": "TEMPERATURE_THRESHOLD_SLOWDOWN",
        "memory_max": "TEMPERATURE_THRESHOLD_MEM_MAX",
        "gpu_max": "TEMPERATURE_THRESHOLD_GPU_MAX",
    },
)
_EVENT_MASK: Ways = [Call("CurrentClocksEventReasons"), Call("CurrentClocksThrottleReasons")]
_MEMORY_BUS: Ways = [Call("UtilizationRates", pick=lambda rates: rates.memory)]

COLDEST, HOTTEST = 1, 150  # cards without a sensor answer 0
FAST, SLOW, ONCE = Pace

SOURCES = {
    "memory_temperature_celsius": Source("cooling", FAST, [Field("MEMORY_TEMP")], lowest=COLDEST, highest=HOTTEST),
    "temperature_threshold_celsius": Source("cooling", ONCE, _THRESHOLDS, lowest=COLDEST, highest=HOTTEST),
    "fan_speed_ratio": Source("cooling", SLOW, [Call("FanSpeed")], per(100), highest=200),
    "power_watts": Source("power", FAST, [Call("PowerUsage")], per(1000), lowest=1, highest=10_000_000),
    "power_limit_watts": Source("power", FAST, [Call("EnforcedPowerLimit")], per(1000), lowest=1, highest=10_000_000),
    "energy_joules_total": Source("power", SLOW, [Call("TotalEnergyConsumption")], per(1000)),
    "memory_bus_activity_ratio": Source("activity", FAST, _MEMORY_BUS, per(100), highest=100),
    "encoder_activity_ratio": Source(
        "activity", FAST, [Call("EncoderUtilization", pick=_first)], per(100), highest=100
    ),
    "decoder_activity_ratio": Source(
        "activity", FAST, [Call("DecoderUtilization", pick=_first)], per(100), highest=100
    ),
    "clock_hertz": Source("clocks", FAST, _each("ClockInfo", _CLOCKS), times(1e6), highest=50_000),
    "clock_max_hertz": Source("clocks", ONCE, _each("MaxClockInfo", _CLOCKS), times(1e6), lowest=1, highest=50_000),
    "performance_state": Source("clocks", FAST, [Call("PerformanceState")], highest=15),
    "clock_event_active": Source("clocks", FAST, _EVENT_MASK, _clock_events, label_values=_CLOCK_EVENTS),
    "throttled_seconds_total": Source("clocks", SLOW, _THROTTLES, per(1e9)),
    "persistence_enabled": Source("settings", SLOW, [Call("PersistenceMode")], highest=1),
    "vgpu_licensed": Source("settings", SLOW, [Call("GridLicensableFeatures", pick=_licensed)]),
    "ecc_enabled": Source("health", SLOW, [Field("ECC_CURRENT")], highest=1),
    "ecc_errors_total": Source("health", FAST, _by_ecc_type("ECC_SBE_VOL_TOTAL", "ECC_DBE_VOL_TOTAL")),
    "ecc_lifetime_errors_total": Source("health", SLOW, _by_ecc_type("ECC_SBE_AGG_TOTAL", "ECC_DBE_AGG_TOTAL")),
    "remapped_rows": Source("health", SLOW, _by_ecc_type("REMAPPED_COR", "REMAPPED_UNC")),
    "row_remap_pending": Source("health", SLOW, [Field("REMAPPED_PENDING")], bool),
    "row_remap_failed": Source("health", FAST, [Field("REMAPPED_FAILURE")], bool),
    "retired_pages": Source("health", SLOW, _by_ecc_type("RETIRED_SBE", "RETIRED_DBE")),
    "retired_pages_pending": Source("health", SLOW, [Field("RETIRED_PENDING")], bool),
    "recovery_action": Source(
        "health", FAST, [Field("GET_GPU_RECOVERY_ACTION")], _recovery_action, label_values=_RECOVERY_ACTIONS
    ),
    "pcie_generation": Source("pcie", SLOW, [Call("CurrPcieLinkGeneration")], lowest=1, highest=16),
    "pcie_max_generation": Source("pcie", ONCE, [Call("MaxPcieLinkGeneration")], lowest=1, highest=16),
    "pcie_width_lanes": Source("pcie", SLOW, [Call("CurrPcieLinkWidth")], lowest=1, highest=32),
    "pcie_max_width_lanes": Source("pcie", ONCE, [Call("MaxPcieLinkWidth")], lowest=1, highest=32),
    "pcie_replays_total": Source("pcie", SLOW, [Field("PCIE_REPLAY_COUNTER")]),
    "pcie_throughput_bytes_per_second": Source(
        "pcie-throughput", FAST, _each("PcieThroughput", _PCIE_DIRECTIONS), times(1024)
    ),
    "nvlink_up": Source(
        "nvlink",
        SLOW,
        _each("NvLinkState", {str(link): link for link in _LINKS}),
        lambda state: state > 0,
        highest=3,
        once_gone=0,
    ),
    "nvlink_data_bytes_total": Source("nvlink", SLOW, _NVLINK_DATA, times(1024)),
    "nvlink_errors_total": Source("nvlink", SLOW, _NVLINK_ERRORS),
}

FITNESS_READINGS = "ecc_errors_total", "row_remap_failed", "recovery_action"

# By NVML_GPM_METRIC_<name>: the reading, its label value if it has one, and the factor to base units.
GPM_UTILIZATION = {"GRAPHICS_UTIL": ("utilization_ratio", "", 0.01)}  # costs twenty times as much as all the others
_UNITS = {
    "SM_UTIL": ("sm_activity_ratio", "", 0.01),
    "SM_OCCUPANCY": ("sm_occupancy_ratio", "", 0.01),
    "DRAM_BW_UTIL": ("dram_activity_ratio", "", 0.01),
    "INTEGER_UTIL": ("pipe_activity_ratio", "integer", 0.01),
    "ANY_TENSOR_UTIL": ("pipe_activity_ratio", "tensor", 0.01),
    "FP64_UTIL": ("pipe_activity_ratio", "fp64", 0.01),
    "FP32_UTIL": ("pipe_activity_ratio", "fp32", 0.01),
    "FP16_UTIL": ("pipe_activity_ratio", "fp16", 0.01),
}
MIG_PROFILING = GPM_UTILIZATION | _UNITS
PROFILING = _UNITS | {
    "PCIE_TX_PER_SEC": ("pcie_throughput_bytes_per_second", "transmit", MIB),
    "PCIE_RX_PER_SEC": ("pcie_throughput_bytes_per_second", "receive", MIB),
    "NVLINK_TOTAL_RX_PER_SEC": ("nvlink_throughput_bytes_per_second", "receive", MIB),
    "NVLINK_TOTAL_TX_PER_SEC": ("nvlink_throughput_bytes_per_second", "transmit", MIB),
}


def store(readings: dict[str, Any], name: str, label: str, value: Reading) -> None:
    if label:
        readings.setdefault(name, {})[label] = value
    else:
        readings[name] = value
