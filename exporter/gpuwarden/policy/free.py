"""Which slots a GPU has, which of them are free, and which GPU is the coldest."""

from collections.abc import Collection, Iterable

from gpuwarden.model import ComputeMode, Gpu, Memory, MigDevice, Process, ProcessKind, Slot
from gpuwarden.policy.holders import count_holders
from gpuwarden.units import GIB, MIB

# The driver's own bookkeeping leaves some memory unaccounted for, but never as much as a CUDA context takes.
UNATTRIBUTED_ALLOWANCE = 128 * MIB
_DESKTOP_SURFACES = 4 * GIB  # real desktops have over 2 GiB that belong to no process


def slots(gpu: Gpu, unfit: bool) -> tuple[Slot, ...] | None:
    if not gpu.up:
        return None
    return () if unfit or gpu.compute_mode is ComputeMode.PROHIBITED else parts(gpu)


def parts(gpu: Gpu) -> tuple[Slot, ...] | None:
    """The GPU or its MIG devices, whether or not a job may be given them."""
    if not gpu.mig_enabled:
        return (_slot(gpu, gpu, sharing=gpu.processes or ()),)
    if gpu.mig_devices is None:
        return None
    return tuple(_slot(gpu, device, sharing=_in_gpu_instance(gpu, device.gpu_instance)) for device in gpu.mig_devices)


def unattributed(memory: Memory | None, processes: Iterable[Process]) -> int | None:
    sizes = [process.memory for process in processes]
    # Where reserved memory is not told apart, an empty card may seem to be in use.
    if memory is None or memory.reserved is None or None in sizes:
        return None
    return max(0, memory.used - sum(filter(None, sizes)))


def unexplained(gpu: Gpu, memory: Memory | None, processes: Collection[Process]) -> int | None:
    """The unattributed memory, or 0 if no job can be hiding behind it and something else accounts for it."""
    unlisted = unattributed(memory, processes)
    if not unlisted or memory is None or gpu.all_processes is None:
        return unlisted
    desktop = any(process.kind is ProcessKind.GRAPHICS for process in processes)
    surfaces = max(_DESKTOP_SURFACES, memory.total // 4) if desktop else 0
    return 0 if gpu.memory_is_numa or unlisted <= surfaces else unlisted


def blocking(gpu: Gpu, processes: Iterable[Process]) -> list[Process]:
    """The desktop processes that keep a job out: in exclusive mode, the driver allows only one compute context."""
    exclusive = gpu.compute_mode is ComputeMode.EXCLUSIVE_PROCESS
    return [process for process in processes if exclusive and process.kind is ProcessKind.GRAPHICS and process.computes]


def is_undersized(gpu: Gpu, largest_memory: int) -> bool:
    """As a display adapter is, beside compute cards."""
    return gpu.memory is not None and gpu.memory.total < largest_memory / 4


def coldness(gpu: Gpu) -> tuple[bool, float, int]:
    """A sort key that puts the coldest GPU first."""
    return gpu.temperature is None, gpu.temperature or 0, gpu.index


def _slot(gpu: Gpu, part: Gpu | MigDevice, sharing: Collection[Process]) -> Slot:
    """`sharing` are the processes that draw on the part's memory."""
    in_use: bool | None
    if count_holders(part.processes or ()) or blocking(gpu, part.processes or ()):
        in_use = True
    elif (unlisted := unexplained(gpu, part.memory, sharing)) is not None:
        in_use = unlisted > UNATTRIBUTED_ALLOWANCE
    else:
        in_use = None if part.processes is None or gpu.hidden else False
    given = tuple(allocation for allocation in gpu.allocations if allocation.uuid in (part.uuid, gpu.uuid))
    return Slot(part.uuid, part.memory, part.processes or (), in_use, given)


def _in_gpu_instance(gpu: Gpu, gpu_instance: int) -> list[Process]:
    devices = [device for device in gpu.mig_devices or () if device.gpu_instance == gpu_instance]
    return [process for device in devices for process in device.processes or ()]
