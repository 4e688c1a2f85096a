"""The Python API. Each function takes one look at the driver and lets go of it, so a program may fork afterwards.

A GPU is named by the index that nvidia-smi shows, or by its UUID. Durations are seconds or text such as "1h30m", and
sizes are bytes or text such as "10GiB". Every failure is a GpuwardenError.
"""

import ctypes
import math
import os
from collections.abc import Callable, Mapping

from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.cluster.prometheus import PrometheusError as PrometheusError
from gpuwarden.cluster.utilization import ClusterUtilization, no_rules, read_utilization
from gpuwarden.errors import ConfigError, DriverError, GpuwardenError
from gpuwarden.launch.tree import KILL_AFTER, TimeLimit
from gpuwarden.launch.watchdog import start_watchdog
from gpuwarden.model import ComputeMode, Gpu, Reading, Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.file import load_policy
from gpuwarden.sampling.look import look
from gpuwarden.sharing.choice import GpuRequest
from gpuwarden.sharing.choice import NoGpuError as NoGpuError
from gpuwarden.sharing.devices import Device, find_devices
from gpuwarden.sharing.modes import ComputeModeError as ComputeModeError
from gpuwarden.sharing.modes import require_mode
from gpuwarden.sharing.notices import pick_with_notices
from gpuwarden.units import parse_duration, parse_size


def select_coldest_gpu(
    *, min_free: int | str = 0, free: bool = False, wait: float | str = 0, by_index: bool = False
) -> Device:
    """Reserve the GPU that `gpuwarden pick` would give, until this program ends, and set CUDA_VISIBLE_DEVICES to it.

    `min_free` is the memory that it must have free. `free` refuses to share. `wait` is how long to wait before
    refusing. `by_index` sets an index and CUDA_DEVICE_ORDER, for frameworks that cannot read a UUID.

    Raises NoGpuError if none suits, and GpuwardenError if CUDA is already initialised.
    """
    return select_coldest_gpus(1, min_free=min_free, free=free, wait=wait, by_index=by_index)[0]


def select_coldest_gpus(
    count: int, *, min_free: int | str = 0, free: bool = False, wait: float | str = 0, by_index: bool = False
) -> list[Device]:
    """Like select_coldest_gpu, for several GPUs: all or none, in the order in which CUDA will number them."""
    if not isinstance(count, int) or count < 1:
        raise ConfigError(f"count: {count!r} is not a whole number from 1 up")
    request = GpuRequest(
        count, min_free=round(_amount("min_free", min_free, parse_size)), free_only=free, by_index=by_index
    )
    patience = _amount("wait", wait, parse_duration)
    if _cuda_is_initialised():
        raise GpuwardenError(
            "CUDA is already initialised, and will not read CUDA_VISIBLE_DEVICES again: "
            "select the GPU before anything uses CUDA, which torch.cuda.is_available() does too"
        )
    picked = pick_with_notices(request, load_policy(), wait=patience, take=True)
    os.environ.update(picked.environment)
    return [candidate.device for candidate in picked.chosen]


def enforce_time_limit(seconds: float | str, *, kill_after: float | str = KILL_AFTER) -> None:
    """After this long, send SIGTERM to this program and all its descendants, and SIGKILL `kill_after` later.

    It returns at once, and works even while the main thread is stuck in C code. Of several limits, the earliest wins.
    """
    limit = TimeLimit(_amount("seconds", seconds, parse_duration), _amount("kill_after", kill_after, parse_duration))
    if not limit.seconds:
        raise ConfigError("a time limit of 0 would end the program at once")
    start_watchdog(limit)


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


def cluster_utilization(url: str) -> dict[str, ClusterUtilization]:
    """How full each cluster is, from the Prometheus at `url`, by `cluster` label: "" for targets that have none."""
    prometheus = PrometheusClient(url)
    if not (figures := read_utilization(prometheus)):
        raise no_rules(prometheus)
    return figures


def _working_gpu(host: Snapshot, name: int | str) -> Gpu:
    gpu = find_devices(host, name)[0].gpu
    if not gpu.up:
        raise DriverError(f"GPU {gpu.index} is down: {gpu.fault}")
    return gpu


def _amount(name: str, value: float | str, parse: Callable[[str], float]) -> float:
    if isinstance(value, str):
        return parse(value)
    if not 0 <= value < math.inf:
        raise ConfigError(f"{name}: {value!r} is not a finite number from 0 up")
    return float(value)


def _cuda_is_initialised() -> bool:
    """Asks the CUDA driver, whichever framework loaded it. Before cuInit, it refuses to count devices."""
    with open("/proc/self/maps", "rb") as mapped:
        loaded = b"/libcuda.so" in mapped.read()
    return loaded and ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0
