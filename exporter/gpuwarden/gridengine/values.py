"""Declares each load value once: its name, its complex's type and relation, and how it is read."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from gpuwarden import __version__
from gpuwarden.gridengine.offer import Offer
from gpuwarden.model import ComputeMode, Gpu

# Grid Engine runs a job where `request RELATION value` holds.
AT_LEAST, AT_MOST, EXACTLY = "<=", ">=", "=="
MAX_TEXT = 250  # execd copies a value into a small buffer, unchecked

_MODE_NUMBERS = {ComputeMode.DEFAULT: 0, ComputeMode.PROHIBITED: 2, ComputeMode.EXCLUSIVE_PROCESS: 3}
_UNSAFE = re.compile(r"(?:[^!-~]|[,\\])+")  # a space cannot be requested, and a comma ends a value


class Value(NamedTuple):
    name: str
    type: str
    relation: str
    read: Callable[[Any], str | float | None]


def _cuda(name: str, per: int = 1) -> Callable[[Gpu], float | None]:
    def read(gpu: Gpu) -> float | None:
        reading = gpu.cuda.get(name)
        number = reading.get("x") if isinstance(reading, Mapping) else reading
        return number and number // per

    return read


def _unfit(offer: Offer) -> str:
    return "+".join(f"{gpu.index}/{reason}" for gpu in offer.unfit for reason in gpu.unfit) or "none"


HOST = (
    # Grid Engine offers the lesser of this and what its own books leave. So this counts its own jobs' GPUs as taken,
    # like any other: they are not subtracted twice, and leaving them in would hide those that are taken besides.
    Value("gpu", "INT", AT_LEAST, lambda offer: offer.unreserved),
    Value("cuda.count", "INT", AT_LEAST, lambda offer: len(offer.gpus)),
    Value("cuda.free", "INT", AT_LEAST, lambda offer: offer.free),
    Value("cuda.unfit", "STRING", EXACTLY, _unfit),
    Value("cuda.error", "INT", EXACTLY, lambda offer: offer.fault.code if offer.fault else 0),
    Value("cuda.strerror", "STRING", EXACTLY, lambda offer: offer.fault.message if offer.fault else "no error"),
    Value("cuda.version", "DOUBLE", AT_LEAST, lambda offer: None if offer.fault else offer.cuda_version),
    Value("cuda.driver", "STRING", EXACTLY, lambda offer: offer.driver_version),
    Value("opencl.count", "INT", AT_LEAST, lambda offer: len(offer.opencl)),
    Value("gpuwarden.version", "STRING", EXACTLY, lambda _: __version__),
)
CUDA = (
    Value("name", "STRING", EXACTLY, lambda gpu: gpu.name),
    Value("major", "INT", AT_LEAST, _cuda("compute_capability_major")),
    Value("minor", "INT", AT_LEAST, _cuda("compute_capability_minor")),
    Value("totalGlobalMem", "MEMORY", AT_LEAST, _cuda("global_memory_bytes")),
    Value("sharedMemPerBlock", "MEMORY", AT_LEAST, _cuda("shared_memory_per_block_bytes")),
    Value("regsPerBlock", "INT", AT_LEAST, _cuda("registers_per_block")),
    Value("warpSize", "INT", EXACTLY, _cuda("warp_size")),
    Value("memPitch", "MEMORY", AT_LEAST, _cuda("memory_pitch_bytes")),
    Value("maxThreadsPerBlock", "INT", AT_LEAST, _cuda("max_threads_per_block")),
    Value("maxThreadsDim", "INT", AT_LEAST, _cuda("max_block_size")),
    Value("maxGridSize", "INT", AT_LEAST, _cuda("max_grid_size")),
    Value("totalConstMem", "MEMORY", AT_LEAST, _cuda("constant_memory_bytes")),
    Value("clockRate", "INT", AT_LEAST, _cuda("clock_rate_hertz", per=1000)),
    Value("textureAlignment", "INT", EXACTLY, _cuda("texture_alignment_bytes")),
    Value("deviceOverlap", "INT", EXACTLY, _cuda("device_overlap")),
    Value("multiProcessorCount", "INT", AT_LEAST, _cuda("multiprocessors")),
    Value("kernelExecTimeoutEnabled", "INT", EXACTLY, _cuda("kernel_timeout_enabled")),
    Value("integrated", "INT", EXACTLY, _cuda("integrated")),
    Value("canMapHostMemory", "INT", EXACTLY, _cuda("can_map_host_memory")),
    Value("computeMode", "INT", EXACTLY, lambda gpu: _MODE_NUMBERS.get(gpu.compute_mode)),
    Value("temperature", "INT", AT_MOST, lambda gpu: gpu.temperature),
    Value("utilization", "INT", AT_MOST, lambda gpu: gpu.utilization and 100 * gpu.utilization.ratio),
    Value("freeMem", "MEMORY", AT_LEAST, lambda gpu: gpu.memory and gpu.memory.free),
)
OPENCL = (
    Value("name", "STRING", EXACTLY, lambda device: device.name),
    Value("vendor", "STRING", EXACTLY, lambda device: device.vendor),
    Value("version", "STRING", EXACTLY, lambda device: device.version),
    Value("type", "STRING", EXACTLY, lambda device: device.type),
    Value("computeUnits", "INT", AT_LEAST, lambda device: device.compute_units),
    Value("clockRate", "INT", AT_LEAST, lambda device: device.clock_hertz and device.clock_hertz // 1000),
    Value("globalMem", "MEMORY", AT_LEAST, lambda device: device.global_memory),
    Value("localMem", "MEMORY", AT_LEAST, lambda device: device.local_memory),
    Value("maxWorkGroupSize", "INT", AT_LEAST, lambda device: device.max_work_group_size),
)


def named_values(
    host: object, gpus: Iterable[Gpu], opencl: Iterable[tuple[int, object]]
) -> Iterator[tuple[str, Value, object]]:
    """Each value's full name, its declaration, and what it is read from."""
    yield from ((value.name, value, host) for value in HOST)
    yield from ((f"cuda.{gpu.index}.{value.name}", value, gpu) for gpu in gpus for value in CUDA)
    yield from ((f"opencl.{n}.{value.name}", value, device) for n, device in opencl for value in OPENCL)


def render(host: str, offer: Offer) -> str:
    """One report. An unknown value is left out: Grid Engine takes a number that it cannot parse for no limit."""
    lines = ["begin"]
    for name, value, subject in named_values(offer, offer.gpus, offer.opencl):
        reading = value.read(subject)
        if isinstance(reading, str):
            if word := _UNSAFE.sub("_", reading.strip())[:MAX_TEXT]:
                lines.append(f"{host}:{name}:{word}")
        elif reading is not None:
            lines.append(f"{host}:{name}:{round(reading)}")
    return "\n".join([*lines, "end\n"])
