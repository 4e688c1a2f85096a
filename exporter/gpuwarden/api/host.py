"""The calls about this host. Each takes one look at the driver and lets go of it, so a program may fork afterwards.

A GPU is named by the index that nvidia-smi shows, or by its UUID.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gpuwarden.errors import ConfigError, DriverError
from gpuwarden.errors import GpuwardenError as GpuwardenError
from gpuwarden.launch.tree import KILL_AFTER, TimeLimit
from gpuwarden.launch.watchdog import Limit as Limit
from gpuwarden.model import ComputeMode, Gpu, Reading, Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.file import load_policy
from gpuwarden.sampling.look import look
from gpuwarden.sharing.choice import GpuRequest
from gpuwarden.sharing.choice import NoGpuError as NoGpuError
from gpuwarden.sharing.devices import Device, find_devices
from gpuwarden.sharing.modes import ComputeModeError as ComputeModeError
from gpuwarden.sharing.modes import require_mode
from gpuwarden.sharing.notices import FOR_EVER
from gpuwarden.sharing.selection import Selection
from gpuwarden.units import Duration, as_seconds, parse_capability, parse_memory

_SELECTION = Selection()
_LIMITS: dict[int, list[Limit]] = {}


def select_coldest_gpu(
    *,
    min_free: int | str = 0,
    free: bool = False,
    wait: "Duration | bool" = 0,
    by_index: bool = False,
    model: str = "",
    min_capability: float | str | None = None,
) -> Device:
    """Reserve the GPU that `gpuwarden pick` would give, until release_gpus() or the end, and set CUDA_VISIBLE_DEVICES.

    `min_free` is the memory that it must have free. `free` refuses to share. `wait` is how long to queue before
    refusing, or True for no end. `by_index` sets an index and CUDA_DEVICE_ORDER, for frameworks that cannot read a
    UUID. `model` is any part of its name. Calling it again gives the same GPU, if that still suits.

    Raises NoGpuError if none suits, and GpuwardenError if CUDA is already initialised on another.
    """
    return select_coldest_gpus(
        1, min_free=min_free, free=free, wait=wait, by_index=by_index, model=model, min_capability=min_capability
    )[0]


def select_coldest_gpus(
    count: int,
    *,
    min_free: int | str = 0,
    free: bool = False,
    wait: "Duration | bool" = 0,
    by_index: bool = False,
    model: str = "",
    min_capability: float | str | None = None,
) -> list[Device]:
    """Like select_coldest_gpu, for several GPUs: all or none, in the order in which CUDA will number them."""
    if not isinstance(count, int) or count < 1:
        raise ConfigError(f"count: {count!r} is not a whole number from 1 up")
    capability = None if min_capability is None else parse_capability(str(min_capability))
    request = GpuRequest(count, _bytes(min_free), free, by_index, str(model or ""), capability, capped=True)
    return _SELECTION.select(request, FOR_EVER if wait is True else as_seconds("wait", wait))


def release_gpus() -> None:
    """End this program's reservation, if it has one, and put CUDA_VISIBLE_DEVICES back as it was.

    A CUDA context lasts until the program ends, and its GPU is not free before that.
    """
    _SELECTION.release()


@contextmanager
def reserved_gpus(count: int = 1, **options: Any) -> Iterator[list[Device]]:
    """select_coldest_gpus() for the length of a `with` block."""
    devices = select_coldest_gpus(count, **options)
    try:
        yield devices
    finally:
        release_gpus()


def enforce_time_limit(seconds: Duration, *, kill_after: Duration = KILL_AFTER, replace: bool | None = None) -> Limit:
    """After this long, send SIGTERM to this program, then to its descendants, and SIGKILL `kill_after` later.

    It returns at once, and works even while the main thread is stuck in C code. Of several limits, the earliest wins,
    unless `replace` cancels those before. That is the default in a notebook or at a prompt, where cells are run again.
    """
    limit = TimeLimit(as_seconds("seconds", seconds), as_seconds("kill_after", kill_after))
    if not limit.seconds:
        raise ConfigError("a time limit of 0 would end the program at once")
    limits = _LIMITS.setdefault(os.getpid(), [])  # a fork must not cancel its parent's
    limits.append(Limit(limit))
    if hasattr(sys, "ps1") or "ipykernel" in sys.modules if replace is None else replace:
        while len(limits) > 1:
            limits.pop(0).cancel()
    return limits[-1]


def compute_mode(gpu: int | str) -> ComputeMode:
    """The mode that the GPU is in. A MIG device has that of its GPU."""
    found = _working_gpu(look(ReadingPlan()), gpu)
    if found.compute_mode is None:
        raise DriverError(f"GPU {found.index} does not report its compute mode")
    return found.compute_mode


def require_shared(*gpus: int | str) -> None:
    """Raise ComputeModeError unless several processes can use each of these GPUs, by default the visible ones."""
    require_mode(ComputeMode.DEFAULT, gpus, load_policy())


def device_properties(gpu: int | str) -> Mapping[str, Reading]:
    """The GPU's CUDA device properties, named as the `gpuwarden_cuda_` metrics are. CUDA stays uninitialised here."""
    host = look(ReadingPlan(collectors=frozenset({"cuda"})))
    found = _working_gpu(host, gpu)
    if not found.cuda:
        cause = host.failures.get("cuda", "CUDA does not list it")
        raise DriverError(f"the CUDA properties of GPU {found.index} cannot be read: {cause}")
    return found.cuda


def snapshot() -> Snapshot:
    """Every GPU of this host, with its temperature, utilization, memory, mode, MIG devices and processes."""
    return look(ReadingPlan(utilization="all", process_detail=True))


def _bytes(size: float | str) -> int:
    return parse_memory(f"{size:f}".rstrip("0").rstrip(".") if isinstance(size, float) else str(size))


def _working_gpu(host: Snapshot, name: int | str) -> Gpu:
    gpu = find_devices(host, name)[0].gpu
    if not gpu.up:
        raise DriverError(f"GPU {gpu.index} is down: {gpu.fault}")
    return gpu
