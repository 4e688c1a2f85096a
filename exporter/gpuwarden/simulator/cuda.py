"""libcuda, as far as listing devices and their properties. Its order is the reverse of NVML's, as it may really be."""

import ctypes
import os
import re
from collections.abc import Callable
from ctypes import POINTER, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from gpuwarden.simulator import tables
from gpuwarden.simulator.c_library import CLibrary, Exports, fail
from gpuwarden.simulator.faults import apply_faults
from gpuwarden.simulator.scenario import Entry

_exports = Exports()
_INVALID_VALUE, _NOT_INITIALIZED, _NO_DEVICE, _MPS_CONNECTION_FAILED = 1, 3, 100, 805
_UUID = r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class SimulatedCuda(CLibrary):
    def __init__(self, scenario: Callable[[], Entry]) -> None:
        super().__init__(_exports)
        self._scenario = scenario
        self._devices: list[Entry] = []

    def _call(self, name: str, body: Callable[..., None], *arguments: Any) -> None:
        apply_faults(self._scenario, name, gpu=None)
        if name != "cuInit" and not self._devices:
            fail(_NOT_INITIALIZED)
        body(self, *arguments)

    @_exports("cuInit", c_uint)
    def _start(self, flags: int) -> None:
        # With the real pipe directory, the real library may start an MPS server.
        if "CUDA_MPS_PIPE_DIRECTORY" not in os.environ or os.listdir(os.environ["CUDA_MPS_PIPE_DIRECTORY"]):
            fail(_MPS_CONNECTION_FAILED)
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = [gpu for gpu in self._scenario()["gpus"] if gpu["cuda"] and re.fullmatch(_UUID, gpu["uuid"])]
        visible = [gpu for gpu in reversed(gpus) if chosen is None or gpu["uuid"] in chosen.split(",")]
        sliced = [gpu for gpu in visible if gpu["mig"] is not None]
        if sliced and int(self._scenario()["driver"].partition(".")[0]) < 570:
            visible = sliced[:1]
        self._devices = visible or fail(_NO_DEVICE)

    @_exports("cuDeviceGetCount", POINTER(c_int))
    def _count(self, out: Any) -> None:
        out[0] = len(self._devices)

    @_exports("cuDeviceGet", POINTER(c_int), c_int)
    def _device(self, out: Any, ordinal: int) -> None:
        out[0] = ordinal if 0 <= ordinal < len(self._devices) else fail(_INVALID_VALUE)

    @_exports("cuDeviceGetUuid_v2", c_void_p, c_int)
    def _uuid(self, out: int, device: int) -> None:
        ctypes.memmove(out, bytes.fromhex(self._devices[device]["uuid"].removeprefix("GPU").replace("-", "")), 16)

    @_exports("cuDeviceTotalMem_v2", POINTER(c_size_t), c_int)
    def _memory(self, out: Any, device: int) -> None:
        gpu = self._devices[device]
        out[0] = (gpu["memory_total"] or 0) - (gpu["memory_reserved"] or 0)

    @_exports("cuDeviceGetAttribute", POINTER(c_int), c_int, c_int)
    def _attribute(self, out: Any, attribute: int, device: int) -> None:
        key, _, axis = tables.CUDA_ATTRIBUTES[attribute].partition(".")
        value = self._devices[device]["cuda"].get(key)
        if value is None:
            fail(_INVALID_VALUE)
        out[0] = value[axis] if axis else value // 1000 if key.endswith("_hertz") else value
