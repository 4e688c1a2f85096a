"""Everything that a sample takes from outside this program."""

import ctypes
from typing import Any

from gpuwarden.host import clock, procfs
from gpuwarden.host.allocations import Allocations
from gpuwarden.host.owners import Owners
from gpuwarden.host.users import UserNames
from gpuwarden.model import Moment

_OUTSIDE_HOST_NAMESPACE = not procfs.sees_every_process()


class Machine:
    kernel_log = "/dev/kmsg"

    def load_library(self, name: str) -> Any:
        return ctypes.CDLL(name)

    def now(self) -> Moment:
        return clock.now()

    def hides_processes(self) -> bool:
        return _OUTSIDE_HOST_NAMESPACE

    def owners(self, names: UserNames, workloads: bool) -> Owners:
        return Owners(names, workloads)

    def allocations(self, names: UserNames, for_own_job: bool, explain: bool) -> Allocations:
        return Allocations(names, for_own_job, explain)
