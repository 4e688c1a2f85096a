"""libnvidia-ml: its start, its handles, and the objects that it allocates for events and profiling."""

import itertools
from collections import Counter
from collections.abc import Callable
from ctypes import POINTER, c_uint, c_ulonglong, c_void_p
from typing import Any

from gpuwarden.model import Moment
from gpuwarden.simulator import nvml_device, tables
from gpuwarden.simulator import nvml_types as types
from gpuwarden.simulator.c_library import NOT_SUPPORTED, CLibrary, Exports, fail
from gpuwarden.simulator.card import SimulatedCard
from gpuwarden.simulator.faults import apply_faults
from gpuwarden.simulator.nvml_device import UINT, write_text
from gpuwarden.simulator.scenario import Entry

_exports = Exports()
_POINTER = POINTER(c_void_p)
# Addresses are wider than an int, as a real library's are, so one that is cut short is not valid.
_HANDLES, _ALLOCATIONS = 0x7F00_0000_0000, 0x7E00_0000_0000
_SHORTEST_GPM_WINDOW = 0.1


class SimulatedNvml(CLibrary):
    def __init__(self, scenario: Callable[[], Entry], now: Callable[[], Moment]) -> None:
        super().__init__(_exports | nvml_device.FUNCTIONS)
        self._scenario, self._now = scenario, now
        self._cards: dict[int, SimulatedCard] = {}
        self._addresses = itertools.count(_ALLOCATIONS, 16)
        self.users = 0  # starts, less shutdowns
        self.allocations: dict[int, Entry] = {}
        self.calls: Counter[str] = Counter()

    @property
    def nvmlErrorString(self) -> Callable[[int], bytes]:
        return lambda code: b"simulated error %d" % code

    def _call(self, name: str, body: Callable[..., None], *arguments: Any) -> None:
        if name in nvml_device.FUNCTIONS:
            body(self._enter(name, arguments[0]), *arguments[1:])
        else:
            self._enter_system(name)
            body(self, *arguments)

    def _enter_system(self, name: str) -> None:
        self.calls[name] += 1
        if not self.users and name != "nvmlInitWithFlags":
            fail(types.UNINITIALIZED)
        apply_faults(self._scenario, name, gpu=None)

    def _enter(self, name: str, handle: int) -> SimulatedCard:
        self.calls[name] += name in nvml_device.FUNCTIONS
        card = self._cards.get(handle) or fail(types.INVALID_ARGUMENT if self.users else types.UNINITIALIZED)
        apply_faults(self._scenario, name, card.index)
        if card.mig_device and card.mig_device not in (card.entry()["mig"] or ()):
            fail(types.INVALID_ARGUMENT)  # a handle from before the GPU was re-sliced
        return card

    def _allocated(self, address: int, kind: str) -> Entry:
        found = self.allocations.get(address)
        return found if found and found["kind"] == kind else fail(types.INVALID_ARGUMENT)

    def _allocate(self, kind: str) -> int:
        self.allocations[address := next(self._addresses)] = {"kind": kind}
        return address

    def _free(self, address: int, kind: str) -> None:
        self._allocated(address, kind)
        del self.allocations[address]

    @_exports("nvmlInitWithFlags", c_uint)
    def _start(self, flags: int) -> None:
        self.users += 1

    @_exports("nvmlShutdown")
    def _shut_down(self) -> None:
        self.users -= 1
        if not self.users:
            self._cards.clear()

    @_exports("nvmlSystemGetDriverVersion", c_void_p, c_uint)
    def _driver_version(self, buffer: int, size: int) -> None:
        write_text(f"{self._scenario()['driver']}-simulated", buffer, size)

    @_exports("nvmlSystemGetCudaDriverVersion", UINT)
    def _cuda_version(self, out: Any) -> None:
        major, _, minor = str(self._scenario()["cuda"]).partition(".")
        out[0] = 1000 * int(major) + 10 * int(minor or 0)

    @_exports("nvmlDeviceGetCount_v2", UINT)
    def _count(self, out: Any) -> None:
        out[0] = len(self._scenario()["gpus"])

    @_exports("nvmlDeviceGetHandleByIndex_v2", c_uint, _POINTER)
    def _handle(self, index: int, out: Any) -> None:
        apply_faults(self._scenario, "nvmlDeviceGetHandleByIndex_v2", index)
        out[0] = _HANDLES + 256 * index
        self._cards.setdefault(out[0], SimulatedCard(index, lambda: self._scenario()["gpus"][index], self._now))

    @_exports("nvmlDeviceGetMigDeviceHandleByIndex", c_void_p, c_uint, _POINTER)
    def _mig_handle(self, parent: int, slot: int, out: Any) -> None:
        card = self._enter("nvmlDeviceGetMigDeviceHandleByIndex", parent)
        devices = card.setting("mig")
        device = devices[slot] if slot < len(devices) else fail(types.NOT_FOUND)
        out[0] = parent + 1 + slot
        self._cards[out[0]] = SimulatedCard(card.index, card.entry, self._now, device)

    @_exports("nvmlDeviceGetGpuInstanceById", c_void_p, c_uint, _POINTER)
    def _gpu_instance(self, parent: int, gpu_instance: int, out: Any) -> None:
        instances = [one["gpu_instance"] for one in self._enter("nvmlDeviceGetGpuInstanceById", parent).setting("mig")]
        self._mig_handle(parent, [*instances, gpu_instance].index(gpu_instance), out)

    @_exports("nvmlGpuInstanceGetInfo", c_void_p, POINTER(types.GpuInstance))
    def _gpu_instance_info(self, handle: int, out: Any) -> None:
        device = self._enter("nvmlGpuInstanceGetInfo", handle).mig_device or fail()
        out[0].start = fail() if device["placement"] is None else device["placement"]

    @_exports("nvmlEventSetCreate", _POINTER)
    def _create_events(self, out: Any) -> None:
        out[0] = self._allocate("events")

    @_exports("nvmlEventSetFree", c_void_p)
    def _free_events(self, events: int) -> None:
        self._free(events, "events")

    @_exports("nvmlDeviceRegisterEvents", c_void_p, c_ulonglong, c_void_p)
    def _register(self, handle: int, mask: int, events: int) -> None:
        card = self._enter("nvmlDeviceRegisterEvents", handle)
        self._allocated(events, "events").update(handle=handle, mask=mask, delivered=len(card.setting("xids")))

    @_exports("nvmlEventSetWait_v2", c_void_p, POINTER(types.Event), c_uint)
    def _next_event(self, address: int, out: Any, milliseconds: int) -> None:
        events = self._allocated(address, "events")
        xids = self._cards[events["handle"]].setting("xids") if events.get("mask", 0) & tables.XID_EVENTS else []
        if events.get("delivered", 0) >= len(xids):
            fail(types.TIMEOUT)
        out[0] = types.Event(events["handle"], tables.XID_EVENTS, xids[events["delivered"]], *(types.NO_INSTANCE,) * 2)
        events["delivered"] += 1

    @_exports("nvmlGpmQueryDeviceSupport", c_void_p, POINTER(types.GpmSupport))
    def _gpm_support(self, handle: int, out: Any) -> None:
        card = self._enter("nvmlGpmQueryDeviceSupport", handle)
        out[0].supported = bool(card.entry()["gpm"]) if out[0].version == 1 else fail(types.ARGUMENT_VERSION_MISMATCH)

    @_exports("nvmlGpmSampleAlloc", _POINTER)
    def _create_gpm_sample(self, out: Any) -> None:
        out[0] = self._allocate("gpm")

    @_exports("nvmlGpmSampleFree", c_void_p)
    def _free_gpm_sample(self, sample: int) -> None:
        self._free(sample, "gpm")

    @_exports("nvmlGpmSampleGet", c_void_p, c_void_p)
    def _take_gpm_sample(self, handle: int, sample: int) -> None:
        self._stamp(sample, self._enter("nvmlGpmSampleGet", handle), gpu_instance=None)

    @_exports("nvmlGpmMigSampleGet", c_void_p, c_uint, c_void_p)
    def _take_mig_gpm_sample(self, handle: int, gpu_instance: int, sample: int) -> None:
        card = self._enter("nvmlGpmMigSampleGet", handle)
        if all(device["gpu_instance"] != gpu_instance for device in card.setting("mig")):
            fail(types.INVALID_ARGUMENT)
        self._stamp(sample, card, gpu_instance)

    def _stamp(self, sample: int, card: SimulatedCard, gpu_instance: int | None) -> None:
        card.setting("gpm")
        self._allocated(sample, "gpm").update(of=(card, gpu_instance), time=self._now().steady)

    @_exports("nvmlGpmMetricsGet", POINTER(types.GpmRequest))
    def _gpm_metrics(self, pointer: Any) -> None:
        request = pointer[0]
        first, second = self._allocated(request.first, "gpm"), self._allocated(request.second, "gpm")
        if request.version != 1:
            fail(types.ARGUMENT_VERSION_MISMATCH)
        if (
            "of" not in first
            or first["of"] != second.get("of")
            or second["time"] - first["time"] < _SHORTEST_GPM_WINDOW
        ):
            fail(types.INVALID_ARGUMENT)
        card, gpu_instance = second["of"]
        values = card.profile(gpu_instance, seconds=second["time"] - first["time"])
        for metric in request.metrics[: request.count]:
            value = values.get(tables.GPM.get(metric.id))
            metric.code, metric.value = (NOT_SUPPORTED, -1) if value is None else (0, value)
