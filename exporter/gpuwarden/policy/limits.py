"""What a site expects of its GPUs and their processes. Alerts, the picker and the sensor all obey it."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from gpuwarden.model import ComputeMode, Gpu, Owner, Process, ProcessKind
from gpuwarden.units import GIB

BUILT_IN = {"time_limit": 7 * 86400.0, "idle_limit": 3600.0, "idle_memory": GIB}


class GpuLimits(NamedTuple):
    compute_mode: ComputeMode | None = None
    max_users: int | None = None


class ProcessLimits(NamedTuple):
    """In seconds. None means that the process is exempt."""

    time: float | None = None
    idle: float | None = None


class Rule(NamedTuple):
    match: Mapping[str, tuple[str, ...]]  # globs, by `hosts`, `gpus`, `users` or `commands`
    values: Mapping[str, Any]


class Policy(NamedTuple):
    rules: tuple[Rule, ...] = ()  # later ones win
    file: str | None = None

    def for_gpu(self, gpu: Gpu) -> GpuLimits:
        values = self._values(gpu, None)
        return GpuLimits(values.get("compute_mode"), values.get("max_users"))

    def max_gpus(self, uid: int, user: str) -> int | None:
        """How many of this host's GPUs one user is given at once."""
        most: int | None = self._values(Gpu(-1), Process(0, ProcessKind.COMPUTE, Owner(uid, user))).get("max_gpus")
        return most

    def for_process(self, gpu: Gpu, process: Process) -> ProcessLimits:
        if process.kind in (ProcessKind.GRAPHICS, ProcessKind.MPS_SERVER):
            return ProcessLimits()
        # A scheduler has its own time limits, so only the site may add one.
        scheduled = {"time_limit": None} if process.owner.workload.scheduler else {}
        values = BUILT_IN | scheduled | self._values(gpu, process)
        large_enough = (process.memory or 0) >= (values["idle_memory"] or 0)
        return ProcessLimits(values["time_limit"], values["idle_limit"] if large_enough else None)

    def _values(self, gpu: Gpu, process: Process | None) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if not self.rules:
            return values
        host = (os.environ.get("GPUWARDEN_HOSTNAME") or os.uname().nodename).lower()  # a pod has a name of its own
        names = {"hosts": (host, host.partition(".")[0]), "gpus": (str(gpu.index), gpu.uuid.lower())}
        owner = process and process.owner
        if owner:
            names |= {"users": (owner.user, str(owner.uid)), "commands": (owner.command, owner.command)}
        for rule in self.rules:
            if all(
                any(fnmatchcase(name, glob) for glob in globs for name in names.get(subject, ()))
                for subject, globs in rule.match.items()
            ):
                values.update(rule.values)
        return values
