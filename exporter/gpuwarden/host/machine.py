"""Everything that a sample takes from outside this program."""

import ctypes
import os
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

    def state_directory(self) -> str | None:
        """Where the exporter keeps its state, unless it is told."""
        given = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]  # systemd lists one or more
        return given or f"{os.environ.get('XDG_STATE_HOME') or os.path.expanduser('~/.local/state')}/gpuwarden"

    def hides_processes(self) -> bool:
        return _OUTSIDE_HOST_NAMESPACE

    def owners(self, names: UserNames, workloads: bool) -> Owners:
        return Owners(names, workloads)

    def allocations(self, names: UserNames, for_own_job: bool, explain: bool) -> Allocations:
        return Allocations(names, for_own_job, explain)
