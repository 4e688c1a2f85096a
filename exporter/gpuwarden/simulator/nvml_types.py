"""NVML's structures and codes, as nvml.h lays them out. They are not pynvml's, so that a slip on either side shows."""

from ctypes import Structure, c_char, c_double, c_int, c_ubyte, c_uint, c_ulonglong, c_void_p, sizeof
from typing import Any

from gpuwarden.simulator.c_library import fail

UNINITIALIZED, INVALID_ARGUMENT, NOT_FOUND, INSUFFICIENT_SIZE, TIMEOUT = 1, 2, 6, 7, 10
FUNCTION_NOT_FOUND, GPU_IS_LOST, ARGUMENT_VERSION_MISMATCH = 13, 15, 25
UNSIGNED_INT, UNSIGNED_LONG_LONG, SIGNED_INT = 1, 3, 5  # of a union
NOT_AVAILABLE, NO_INSTANCE, ALL_LINKS = 2**64 - 1, 2**32 - 1, 2**32 - 1
RUBBISH = 0xDEADBEEF_DEADBEEF


def _struct(**members: Any) -> Any:
    return type("Struct", (Structure,), {"_fields_": list(members.items())})


def require_version(struct: Any, version: int) -> None:
    if struct.version != sizeof(struct) | version << 24:
        fail(ARGUMENT_VERSION_MISMATCH)


def in_union(value_type: int, number: float) -> int:
    """The union's eight bytes. Those that its type does not cover hold rubbish."""
    if value_type == UNSIGNED_LONG_LONG:
        return min(round(number), NOT_AVAILABLE)
    return RUBBISH >> 32 << 32 | round(number) % 2**32


# fmt: off
PciInfo = _struct(legacy_bus_id=c_char * 16, domain=c_uint, bus=c_uint, device=c_uint, device_id=c_uint,
                  subsystem_id=c_uint, bus_id=c_char * 32)
Temperature = _struct(version=c_uint, sensor=c_uint, temperature=c_int)
Margin = _struct(version=c_uint, margin=c_int)
Fabric = _struct(cluster=c_ubyte * 16, status=c_uint, clique=c_uint, state=c_ubyte)
Memory = _struct(total=c_ulonglong, free=c_ulonglong, used=c_ulonglong)
MemoryV2 = _struct(version=c_uint, total=c_ulonglong, reserved=c_ulonglong, free=c_ulonglong, used=c_ulonglong)
GpuInstance = _struct(device=c_void_p, id=c_uint, profile=c_uint, start=c_uint, size=c_uint)
Rates = _struct(gpu=c_uint, memory=c_uint)
Sample = _struct(time=c_ulonglong, union=c_ulonglong)
FieldValue = _struct(id=c_uint, scope=c_uint, time=c_ulonglong, latency=c_ulonglong, type=c_uint, code=c_uint,
                     union=c_ulonglong)
ProcessInfo = _struct(pid=c_uint, memory=c_ulonglong, gpu_instance=c_uint, compute_instance=c_uint)
ProcessSample = _struct(pid=c_uint, time=c_ulonglong, sm=c_uint, memory=c_uint, encoder=c_uint, decoder=c_uint)
Feature = _struct(code=c_uint, state=c_uint, info=c_char * 128, product=c_char * 128, enabled=c_uint, expiry=c_uint * 4)
Features = _struct(supported=c_int, count=c_uint, features=Feature * 3)
Event = _struct(device=c_void_p, type=c_ulonglong, data=c_ulonglong, gpu_instance=c_uint, compute_instance=c_uint)
GpmSupport = _struct(version=c_uint, supported=c_uint)
GpmMetric = _struct(id=c_uint, code=c_uint, value=c_double, names=c_void_p * 3)
GpmRequest = _struct(version=c_uint, count=c_uint, first=c_void_p, second=c_void_p, metrics=GpmMetric * 210)
# fmt: on
