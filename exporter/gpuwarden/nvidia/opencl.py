"""Lists the OpenCL devices of every vendor. This loads the vendors' libraries, so do it in a short-lived process."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p
from functools import partial

from gpuwarden.model import OpenClDevice
from gpuwarden.text import printable

# From CL/cl.h
_TYPE, _COMPUTE_UNITS, _MAX_WORK_GROUP_SIZE, _CLOCK_MHZ = 0x1000, 0x1002, 0x1004, 0x100C
_GLOBAL_MEMORY, _LOCAL_MEMORY, _NAME, _VENDOR, _VERSION = 0x101F, 0x1023, 0x102B, 0x102C, 0x102F
_TYPE_BITS = {"gpu": 0x4, "accelerator": 0x8, "cpu": 0x2}
_ALL_TYPES = 0xFFFFFFFF


def read_devices() -> tuple[OpenClDevice, ...]:
    """In the loader's order. Empty with no OpenCL; a platform that fails costs only its own devices."""
    try:
        library = ctypes.CDLL("libOpenCL.so.1")
    except OSError:
        return ()
    return tuple(
        _describe(partial(library.clGetDeviceInfo, device))
        for platform in _handles(library.clGetPlatformIDs)
        for device in _handles(partial(library.clGetDeviceIDs, platform, c_uint64(_ALL_TYPES)))
    )


def _handles(list_into: Callable[..., int]) -> list[c_void_p]:
    count = c_uint()
    if list_into(0, None, byref(count)) or not count.value:
        return []
    handles = (c_void_p * count.value)()
    return [] if list_into(count, handles, None) else [c_void_p(handle) for handle in handles]


def _describe(get_info: Callable[..., int]) -> OpenClDevice:
    def text(key: int) -> str:
        size = c_size_t()
        if get_info(key, c_size_t(0), None, byref(size)):
            return ""
        value = ctypes.create_string_buffer(size.value)
        return "" if get_info(key, size, value, None) else printable(value.value.decode(errors="replace").strip())

    def number(key: int, value: c_uint | c_uint64 | c_size_t, scale: int = 1) -> int | None:
        failed = get_info(key, c_size_t(ctypes.sizeof(value)), byref(value), None)
        return None if failed else value.value * scale

    bits = number(_TYPE, c_uint64()) or 0
    return OpenClDevice(
        name=text(_NAME),
        vendor=text(_VENDOR),
        version=text(_VERSION),
        type=next((name for name, bit in _TYPE_BITS.items() if bits & bit), "custom"),
        compute_units=number(_COMPUTE_UNITS, c_uint()),
        clock_hertz=number(_CLOCK_MHZ, c_uint(), 10**6) or None,  # some drivers say 0 for unknown
        global_memory=number(_GLOBAL_MEMORY, c_uint64()),
        local_memory=number(_LOCAL_MEMORY, c_uint64()),
        max_work_group_size=number(_MAX_WORK_GROUP_SIZE, c_size_t()),
    )
