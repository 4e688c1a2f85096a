"""Which of the processes on the GPUs belong together."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache

from gpuwarden.enforce.local.watch import Holder
from gpuwarden.host import procfs
from gpuwarden.launch.tree import SHELLS
from gpuwarden.model import ProcessKind

# These may give each rank of a job a process group of its own.
_LAUNCHERS = {"accelerate", "deepspeed", "hydra_pmi_proxy", "mpiexec", "mpirun", "orted", "orterun", "prted", "prterun"}
_LAUNCHERS |= {"pt_elastic", "raylet", "torchrun"}


class Families:
    """Good for one round."""

    def __init__(self, holders: Mapping[int, Holder], root: str = "/") -> None:
        self._stat: Callable[[int], procfs.Stat | None] = cache(lambda pid: procfs.stat(root, pid))
        self._uid: Callable[[int], int | None] = cache(lambda pid: procfs.real_uid(root, pid))
        self.ancestors = {
            pid: [holders[one] for one in procfs.ancestors(pid, self._stat) if one in holders] for pid in holders
        }
        self.descendants: dict[int, list[Holder]] = defaultdict(list)
        self._ranks: dict[object, list[Holder]] = defaultdict(list)
        for pid, holder in holders.items():
            self._ranks[self._job(holder)].append(holder)
            for ancestor in self.ancestors[pid]:
                self.descendants[ancestor.pid].append(holder)

    def coworkers(self, holder: Holder) -> list[Holder]:
        """Those whose work it may be waiting for. The desktop that started it is none."""
        others = [*self.ancestors[holder.pid], *self._ranks[self._job(holder)]]
        return self.descendants[holder.pid] + [
            other
            for other in others
            if other is not holder and any(hold.process.kind is not ProcessKind.GRAPHICS for hold in other.holds)
        ]

    def _job(self, holder: Holder) -> object:
        """The same for the ranks of one job. A shell's commands and a notebook server's kernels are each their own."""
        stat = self._stat(holder.pid)
        parent = stat and self._stat(stat.parent)
        if not stat or not parent or parent.command in SHELLS or self._uid(stat.parent) != holder.owner.uid:
            return holder.pid
        return stat.parent, None if parent.command in _LAUNCHERS else stat.group
