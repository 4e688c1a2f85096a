"""Who is behind a pid."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gpuwarden.host import procfs
from gpuwarden.host.users import UserNames
from gpuwarden.model import Owner, Workload

if TYPE_CHECKING:
    from gpuwarden.host.workloads import Workloads


class Owners:
    """The owners of one GPU's processes. Only `stat` is read at every sample: it tells when a pid is reused."""

    def __init__(self, names: UserNames, workloads: bool) -> None:
        self._names, self._workloads = names, workloads
        self._known: dict[int, Owner] = {}
        self._finder: Workloads | None = None

    def of(self, pids: Iterable[int]) -> dict[int, Owner]:
        self._known = {pid: self._identify(pid) for pid in pids}
        self._finder = None
        return self._known

    def _identify(self, pid: int) -> Owner:
        stat, known = procfs.stat("/", pid), self._known.get(pid)
        if known and known.ended:  # whoever has the pid now is someone else
            return known
        if stat is None:
            # From another PID namespace, a pid that we cannot find may be the host's.
            return (known or Owner())._replace(ended=procfs.sees_every_process() and not procfs.exists(pid))
        if known and known.uid is not None and known.started == stat.started and stat.zombie:
            return known._replace(ended=True)
        if known and known.uid is not None and (known.started, known.command) == (stat.started, stat.command):
            user = self._names.get(known.uid)
            return known if user == known.user else known._replace(user=user)
        status = procfs.Status("/", pid)
        uid = status.real_uid()
        owner = Owner(uid, "" if uid is None else self._names.get(uid), stat.command, stat.started, ended=stat.zombie)
        if not self._workloads:
            return owner
        return owner._replace(workload=self._workload(pid), unit=procfs.system_unit("/", pid), gids=status.gids())

    def _workload(self, pid: int) -> Workload:
        if self._finder is None:
            from gpuwarden.host.workloads import Workloads  # `pick` has no use for its patterns

            self._finder = Workloads()
        return self._finder.of(pid)
