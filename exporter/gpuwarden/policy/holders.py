"""Who holds a GPU."""

from collections.abc import Iterable

from gpuwarden.model import Gpu, Process, ProcessKind
from gpuwarden.units import MIB

_MPS_SERVER_NAME = "nvidia-cuda-mps"
# Anyone can take the server's name, or open a window. But real servers and compositors are small.
_SMALL = 512 * MIB


def kind_of(*, draws: bool, computes: bool, mps_client: bool, memory: int | None, command: str) -> ProcessKind:
    """From the driver's lists that a process is in."""
    if mps_client:
        return ProcessKind.MPS_CLIENT
    if draws and (not computes or (memory is not None and memory < _SMALL)):
        return ProcessKind.GRAPHICS
    return ProcessKind.MPS_SERVER if command == _MPS_SERVER_NAME and (memory or 0) <= _SMALL else ProcessKind.COMPUTE


def holding(processes: Iterable[Process]) -> list[Process]:
    """The processes whose owners hold the GPU. An MPS server with clients holds it only on their behalf."""
    compute = [process for process in processes if process.kind is not ProcessKind.GRAPHICS]
    if any(process.kind is ProcessKind.MPS_CLIENT for process in compute):
        return [process for process in compute if process.kind is not ProcessKind.MPS_SERVER]
    return compute


def count_holders(processes: Iterable[Process]) -> int:
    """Processes that compute and are not the desktop's, counting an MPS server and its clients as one."""
    kinds = [process.kind for process in processes]
    mps = kinds.count(ProcessKind.MPS_SERVER) or int(ProcessKind.MPS_CLIENT in kinds)
    return kinds.count(ProcessKind.COMPUTE) + mps


def holders(gpu: Gpu) -> int | None:
    if gpu.all_processes is None:
        return None
    if gpu.mig_devices:
        return max(count_holders(device.processes or ()) for device in gpu.mig_devices)
    return count_holders(gpu.all_processes)


def users(gpu: Gpu) -> int | None:
    if gpu.all_processes is None:
        return None
    uids = [process.owner.uid for process in holding(gpu.all_processes)]
    return None if None in uids and len(uids) > 1 else len(set(uids))
