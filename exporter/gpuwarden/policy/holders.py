"""Who holds a GPU."""

from collections.abc import Iterable

from gpuwarden.model import Gpu, Process, ProcessKind


def holding(processes: Iterable[Process]) -> list[Process]:
    """The processes whose owners hold the GPU. An MPS server with clients holds it only on their behalf."""
    compute = [process for process in processes if process.kind is not ProcessKind.GRAPHICS]
    if any(process.kind is ProcessKind.MPS_CLIENT for process in compute):
        return [process for process in compute if process.kind is not ProcessKind.MPS_SERVER]
    return compute


def count_holders(processes: Iterable[Process]) -> int:
    """Processes with a compute context, counting an MPS server and its clients as one."""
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
