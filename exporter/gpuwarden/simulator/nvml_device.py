"""NVML's functions about one device. Each gets the card that its handle stands for, and writes through pointers."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_int, c_uint, c_ulonglong, c_void_p
from functools import partial
from typing import Any

from gpuwarden.simulator import nvml_types as types
from gpuwarden.simulator import tables
from gpuwarden.simulator.c_library import Exports, F, Refusal, fail
from gpuwarden.simulator.card import SimulatedCard

FUNCTIONS = Exports()
UINT, ULONGLONG = POINTER(c_uint), POINTER(c_ulonglong)

_BUFFERED = 71  # how many utilization samples the driver keeps
_SPOT_WINDOW = 0.2


def getter(name: str, *argument_types: Any) -> Callable[[F], F]:
    return FUNCTIONS(f"nvmlDeviceGet{name}", c_void_p, *argument_types)


def write_text(text: str, buffer: int, size: int) -> None:
    encoded = text.encode() + b"\0"
    ctypes.memmove(buffer, encoded, len(encoded) if len(encoded) <= size else fail(types.INSUFFICIENT_SIZE))


def _number(name: str, pointer: Any, read: Callable[[SimulatedCard], float]) -> None:
    @getter(name, pointer)
    def get(card: SimulatedCard, out: Any) -> None:
        out[0] = min(round(read(card)), types.NOT_AVAILABLE)


def _text(name: str, read: Callable[[SimulatedCard], object]) -> None:
    getter(name, c_void_p, c_uint)(lambda card, buffer, size: write_text(str(read(card)), buffer, size))


def _numbered(key: str, labels: Sequence[str | None], card: SimulatedCard, number: int, out: Any) -> None:
    out[0] = round(card.setting(key, labels[number] if number < len(labels) else fail(types.INVALID_ARGUMENT)))


def _codec(key: str, card: SimulatedCard, percent: Any, period: Any) -> None:
    percent[0], period[0] = round(card.setting(key)), 100_000


def _clock_events(card: SimulatedCard) -> int:
    return sum(tables.CLOCK_EVENTS[reason] for reason in card.setting("clock_events"))


def _list_processes(kinds: Sequence[str], card: SimulatedCard, count: Any, records: Any) -> None:
    device = card.mig_device
    listed = [
        process
        for process in card.processes()
        if process["kind"] in kinds and (not device or process["compute_instance"] == device["compute_instance"])
    ]
    room, count[0] = count[0], len(listed)
    for number, process in enumerate(listed if room >= len(listed) else fail(types.INSUFFICIENT_SIZE)):
        memory = types.NOT_AVAILABLE if process["memory"] is None else process["memory"]
        instances = (device["gpu_instance"], device["compute_instance"]) if device else (types.NO_INSTANCE,) * 2
        records[number] = types.ProcessInfo(process["pid"], memory, *instances)


_text("Name", lambda card: card.setting("name") + (f" MIG {card.mig_device['profile']}" if card.mig_device else ""))
_text("UUID", lambda card: (card.mig_device or card.entry())["uuid"])
_text("VbiosVersion", lambda card: card.setting("vbios"))
_number("ComputeMode", UINT, lambda card: tables.COMPUTE_MODES[card.setting("compute_mode")])
_number("PowerUsage", UINT, lambda card: 1000 * card.setting("power"))
_number("EnforcedPowerLimit", UINT, lambda card: 1000 * card.setting("power_limit"))
_number("TotalEnergyConsumption", ULONGLONG, lambda card: 1000 * card.setting("energy"))
_number("CurrentClocksEventReasons", ULONGLONG, _clock_events)
_number("CurrentClocksThrottleReasons", ULONGLONG, _clock_events)
_number("MinorNumber", UINT, lambda card: card.setting("minor"))
_number("MaxMigDeviceCount", UINT, lambda card: 7)
_number("GpuInstanceId", UINT, lambda card: (card.mig_device or fail())["gpu_instance"])
_number("ComputeInstanceId", UINT, lambda card: (card.mig_device or fail())["compute_instance"])
getter("EncoderUtilization", UINT, UINT)(partial(_codec, "encoder"))
getter("DecoderUtilization", UINT, UINT)(partial(_codec, "decoder"))
for name, key in tables.PLAIN.items():
    _number(name, UINT, partial(SimulatedCard.setting, key=key))
for name, (key, labels) in tables.NUMBERED.items():
    getter(name, c_uint, UINT)(partial(_numbered, key, labels))
for name, kinds in tables.LISTS.items():
    for version in "v2", "v3":
        getter(f"{name}RunningProcesses_{version}", UINT, POINTER(types.ProcessInfo))(partial(_list_processes, kinds))


@getter("PciInfo_v3", POINTER(types.PciInfo))
def _pci_info(card: SimulatedCard, out: Any) -> None:
    bus = card.setting("bus")
    out[0] = types.PciInfo(legacy_bus_id=b"0000:%02X:00.0" % bus, bus=bus, bus_id=b"00000000:%02X:00.0" % bus)


@getter("TemperatureV", POINTER(types.Temperature))
def _temperature(card: SimulatedCard, out: Any) -> None:
    types.require_version(out[0], 1)
    out[0].temperature = fail(types.INVALID_ARGUMENT) if out[0].sensor else card.setting("temperature")


@getter("MarginTemperature", POINTER(types.Margin))
def _margin(card: SimulatedCard, out: Any) -> None:
    types.require_version(out[0], 1)
    out[0].margin = card.setting("margins", "current")


@getter("PowerManagementLimitConstraints", UINT, UINT)
def _power_constraints(card: SimulatedCard, lowest: Any, highest: Any) -> None:
    lowest[0], highest[0] = 1000, round(1000 * card.setting("power_max_limit"))


@getter("GpuFabricInfo", POINTER(types.Fabric))
def _fabric(card: SimulatedCard, out: Any) -> None:
    out[0] = types.Fabric(state=tables.FABRIC_STATES[card.entry()["fabric"]])


@getter("MemoryInfo", POINTER(types.Memory))
def _memory(card: SimulatedCard, out: Any) -> None:
    total, reserved, used = card.memory()
    out[0] = types.Memory(total=total, free=total - used - (reserved or 0), used=used + (reserved or 0))


@getter("MemoryInfo_v2", POINTER(types.MemoryV2))
def _memory_v2(card: SimulatedCard, out: Any) -> None:
    types.require_version(out[0], 2)
    total, reserved, used = card.memory()
    if reserved is None:
        fail(types.FUNCTION_NOT_FOUND)
    out[0] = types.MemoryV2(out[0].version, total=total, reserved=reserved, free=total - used - reserved, used=used)


@getter("MigMode", UINT, UINT)
def _mig_mode(card: SimulatedCard, current: Any, pending: Any) -> None:
    if not card.entry()["mig_capable"]:
        fail()
    current[0], pending[0] = card.entry()["mig"] is not None, card.setting("mig_pending")


@getter("NvLinkState", c_uint, UINT)
def _nvlink_state(card: SimulatedCard, link: int, out: Any) -> None:
    links = card.setting("nvlinks")
    out[0] = links[link] == 1 if link < len(links) else fail(types.INVALID_ARGUMENT)


@getter("NvLinkRemotePciInfo_v2", c_uint, POINTER(types.PciInfo))
def _nvlink_peer(card: SimulatedCard, link: int, out: Any) -> None:
    peers = card.setting("nvlink_peers")
    bus = 0x10 + (peers[link] if link < len(peers) else fail(types.INVALID_ARGUMENT))
    out[0] = types.PciInfo(bus=bus, bus_id=b"00000000:%02X:00.0" % bus)


@getter("MemoryAffinity", c_uint, POINTER(ctypes.c_ulong), c_uint)
def _memory_affinity(card: SimulatedCard, size: int, nodes: Any, scope: int) -> None:
    nodes[0] = 1 << card.setting("cpu_node")


@getter("CudaComputeCapability", UINT, UINT)
def _capability(card: SimulatedCard, major: Any, minor: Any) -> None:
    major[0], minor[0] = (card.setting("cuda", f"compute_capability_{part}") for part in ("major", "minor"))


@getter("GridLicensableFeatures_v4", POINTER(types.Features))
def _licences(card: SimulatedCard, out: Any) -> None:
    if (licensed := card.entry()["vgpu_licensed"]) is not None:
        out[0].supported, out[0].count, out[0].features[0].state = 1, 1, licensed


@getter("FieldValues", c_int, POINTER(types.FieldValue))
def _field_values(card: SimulatedCard, count: int, fields: Any) -> None:
    for field in fields[:count]:
        try:
            field.type, number = _field(card, field.id, field.scope)
            field.code, field.union = 0, types.in_union(field.type, number)
        except Refusal as refusal:
            field.code, field.union = refusal.code, types.RUBBISH


def _field(card: SimulatedCard, field: int, scope: int) -> tuple[int, float]:
    if field not in tables.FIELDS:
        return types.UNSIGNED_LONG_LONG, _nvlink_field(card, field, scope)
    key, label, value_type = tables.FIELDS[field]
    value = card.setting(key, label)
    if key == "throttled":
        value = 1e9 * (value + card.total(label, rate=label in card.setting("clock_events")))
    return value_type, value


def _nvlink_field(card: SimulatedCard, field: int, scope: int) -> float:
    """A scenario has totals, which the links share as evenly as whole numbers allow."""
    links, generation = len(card.setting("nvlinks")), card.setting("nvlink_generation")
    if field == tables.NVLINK_STATE:
        return float(card.setting("nvlinks")[scope] if scope < links else fail(types.INVALID_ARGUMENT))
    if field in tables.NVLINK_DATA:
        total, summed = round(card.setting("nvlink_data", tables.NVLINK_DATA[field])), scope == types.ALL_LINKS
    else:
        total = round(card.setting("nvlink_errors", tables.NVLINK_ERRORS[generation].get(field) or fail()))
        summed = generation <= 3
    return float(total if summed else (total + scope) // links if scope < links else fail(types.INVALID_ARGUMENT))


@getter("UtilizationRates", POINTER(types.Rates))
def _rates(card: SimulatedCard, out: Any) -> None:
    now = card.now().wall
    out[0] = types.Rates(gpu=card.percent_busy(now - _SPOT_WINDOW, now), memory=round(card.setting("memory_bus")))


@getter("Samples", c_uint, c_ulonglong, UINT, UINT, POINTER(types.Sample))
def _samples(card: SimulatedCard, kind: int, since: int, value_type: Any, count: Any, out: Any) -> None:
    now, spacing = card.now().wall, round(1e6 * card.setting("sample_spacing"))
    steady = card.percent_busy(now - _SPOT_WINDOW, now)
    if kind != tables.GPU_SAMPLES:
        steady = card.setting("memory_bus") if kind == tables.MEMORY_SAMPLES else fail()
    value_type[0] = types.UNSIGNED_INT
    if not out:
        count[0] = _BUFFERED
        return
    newest = int(now * 1e6) // spacing * spacing
    times = range(newest, max(since, newest - _BUFFERED * spacing), -spacing)[: count[0]] or fail(types.NOT_FOUND)
    bursty, union = kind == tables.GPU_SAMPLES and card.entry()["period"], types.in_union(types.UNSIGNED_INT, steady)
    for number, time in enumerate(times):
        if bursty:
            union = types.in_union(types.UNSIGNED_INT, card.percent_busy((time - spacing) / 1e6, time / 1e6))
        out[number] = time, union
    count[0] = len(times)


@getter("ProcessUtilization", POINTER(types.ProcessSample), UINT, c_ulonglong)
def _process_utilization(card: SimulatedCard, out: Any, count: Any, since: int) -> None:
    now = card.now().wall
    card.percent_busy(now - _SPOT_WINDOW, now)  # refused together with the GPU's own
    working = card.working_since(since / 1e6) or fail(types.NOT_FOUND)
    room, count[0] = count[0] if out else 0, len(working)
    for number, p in enumerate(working if room >= len(working) else fail(types.INSUFFICIENT_SIZE)):
        pid = p["sampled_as"] or p["pid"]
        out[number] = types.ProcessSample(pid, round(now * 1e6), sm=round(p["utilization"]), encoder=p["encoder"])
