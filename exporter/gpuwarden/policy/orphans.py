"""Memory that outlives the process that took it."""

from gpuwarden.model import Gpu, Memory
from gpuwarden.policy.free import UNATTRIBUTED_ALLOWANCE, unexplained


def orphaned_memory(gpu: Gpu) -> int | None:
    """That of listed processes that have ended, and that of a card or GPU instance with no process at all.

    Unlisted memory beside a living process is that process's: the driver does not attribute managed memory.
    """
    if gpu.all_processes is None:
        return None
    of_the_dead = sum(process.memory or 0 for process in gpu.all_processes if process.owner.ended)
    used = {process.gpu_instance for process in gpu.all_processes}
    pools: dict[int | None, Memory | None] = {device.gpu_instance: device.memory for device in gpu.mig_devices or ()}
    unused = [memory for instance, memory in (pools or {None: gpu.memory}).items() if instance not in used]
    left = [unexplained(gpu, memory, ()) or 0 for memory in unused]
    return of_the_dead + sum(size for size in left if size > UNATTRIBUTED_ALLOWANCE)
