"""The CUDA device properties. Only for a short-lived process: cuInit takes much memory and never returns it."""

import ctypes
import os
import tempfile
import uuid
from collections.abc import Iterable

from gpuwarden.host.machine import Machine
from gpuwarden.model import Reading
from gpuwarden.nvidia.readings import store

# By CUdevice_attribute: the property, and its axis if it has one.
ATTRIBUTES = {
    1: ("max_threads_per_block", ""),
    **{2 + number: ("max_block_size", axis) for number, axis in enumerate("xyz")},
    **{5 + number: ("max_grid_size", axis) for number, axis in enumerate("xyz")},
    8: ("shared_memory_per_block_bytes", ""),
    9: ("constant_memory_bytes", ""),
    10: ("warp_size", ""),
    11: ("memory_pitch_bytes", ""),
    12: ("registers_per_block", ""),
    13: ("clock_rate_hertz", ""),
    14: ("texture_alignment_bytes", ""),
    15: ("device_overlap", ""),
    16: ("multiprocessors", ""),
    17: ("kernel_timeout_enabled", ""),
    18: ("integrated", ""),
    19: ("can_map_host_memory", ""),
    38: ("l2_cache_bytes", ""),
    75: ("compute_capability_major", ""),
    76: ("compute_capability_minor", ""),
}


class CudaError(Exception):
    """The argument is the code that CUDA gave."""


def read_properties(machine: Machine, uuids: Iterable[str]) -> dict[str, dict[str, Reading]]:
    """By UUID, since CUDA's order is not NVML's. No context is made: one would take an exclusive GPU."""
    # Before driver 570, a MIG device that CUDA can see hides every whole GPU. A broken GPU can stop it altogether.
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(uuids)
    # Given the real pipe directory, cuInit can start an MPS server under our uid.
    with tempfile.TemporaryDirectory() as os.environ["CUDA_MPS_PIPE_DIRECTORY"]:
        cuda = machine.load_library("libcuda.so.1")
        count = ctypes.c_int()
        if code := cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
            raise CudaError(code)
        return dict(filter(None, (_read_device(cuda, ordinal) for ordinal in range(count.value))))


def _read_device(cuda: ctypes.CDLL, ordinal: int) -> tuple[str, dict[str, Reading]] | None:
    device, identity = ctypes.c_int(), ctypes.create_string_buffer(16)
    get_uuid = getattr(cuda, "cuDeviceGetUuid_v2", None) or cuda.cuDeviceGetUuid  # the first is from CUDA 11.4
    if cuda.cuDeviceGet(ctypes.byref(device), ordinal) or get_uuid(identity, device):
        return None
    properties: dict[str, Reading] = {}
    value, size = ctypes.c_int(), ctypes.c_size_t()
    for attribute, (name, axis) in ATTRIBUTES.items():
        if not cuda.cuDeviceGetAttribute(ctypes.byref(value), attribute, device):
            store(properties, name, axis, value.value * (1000 if name.endswith("_hertz") else 1))  # from kHz
    if not cuda.cuDeviceTotalMem_v2(ctypes.byref(size), device):
        properties["global_memory_bytes"] = size.value
    return f"GPU-{uuid.UUID(bytes=identity.raw)}", properties
