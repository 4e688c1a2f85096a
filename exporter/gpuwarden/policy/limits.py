"""What a site expects of its GPUs and their processes. Alerts, the picker and the sensor all obey it."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from gpuwarden.host.identity import hostname
from gpuwarden.host.users import GroupNames, Memberships
from gpuwarden.model import Allocation, ComputeMode, Gpu, Owner, Process, ProcessKind, Workload
from gpuwarden.policy.ownership import allocation_of, is_service
from gpuwarden.units import GIB

BUILT_IN = {"time_limit": 7 * 86400.0, "idle_limit": 3600.0, "idle_memory": GIB}
GPU_MATCHES = "hosts", "gpus"
OWNER_MATCHES = "users", "groups", "commands", "units", "schedulers", "accounts", "partitions", "namespaces"

_GROUPS, _MEMBERSHIPS = GroupNames(), Memberships()  # asked only under a policy that matches groups


class GpuLimits(NamedTuple):
    compute_mode: ComputeMode | None = None
    max_users: int | None = None


class ProcessLimits(NamedTuple):
    """In seconds. None means that the process is exempt."""

    time: float | None = None
    idle: float | None = None


class Rule(NamedTuple):
    match: Mapping[str, tuple[str, ...]]  # globs, by a key of `match` in the file
    values: Mapping[str, Any]
    override: bool = False


class Policy(NamedTuple):
    rules: tuple[Rule, ...] = ()  # later ones win
    file: str | None = None

    def for_gpu(self, gpu: Gpu) -> GpuLimits:
        values = _merged(self._matching(gpu))
        return GpuLimits(values.get("compute_mode"), values.get("max_users"))

    def max_gpus(self, uid: int, user: str) -> int | None:
        """How many of this host's GPUs one user is given at once."""
        most: int | None = _merged(self._matching(Gpu(-1), Owner(uid, user, gids=self._gids(uid)))).get("max_gpus")
        return most

    def for_process(self, gpu: Gpu, process: Process) -> ProcessLimits:
        if process.kind in (ProcessKind.GRAPHICS, ProcessKind.MPS_SERVER) or process.owner.ended:
            return ProcessLimits()
        values = self._for_owner(gpu, process.owner, allocation_of(process.owner, gpu.allocations))
        large_enough = (process.memory or 0) >= (values["idle_memory"] or 0)
        return ProcessLimits(values["time_limit"], values["idle_limit"] if large_enough else None)

    def job_idle_limit(self, gpu: Gpu, job: Allocation, processes: Sequence[Process]) -> float | None:
        """That of its most favoured process, or else what a process of its own would have."""
        namespace = job.account if job.scheduler == "kubernetes" else ""
        gids = self._gids(job.uid)
        stand_in = Owner(job.uid, job.user, workload=Workload(job.scheduler, k8s_namespace=namespace), gids=gids)
        limits = [
            self._for_owner(gpu, owner, job)["idle_limit"] for owner in [p.owner for p in processes] or [stand_in]
        ]
        return None if None in limits else float(max(limits))

    def _gids(self, uid: int | None) -> tuple[int, ...]:
        return _MEMBERSHIPS.gids(uid) if uid is not None and any("groups" in rule.match for rule in self.rules) else ()

    def _for_owner(self, gpu: Gpu, owner: Owner, allocation: Allocation | None) -> dict[str, Any]:
        rules = self._matching(gpu, owner, allocation)
        # A scheduler has its own time limits, so only the site may add one.
        values = BUILT_IN | ({"time_limit": None} if owner.workload.scheduler else {}) | _merged(rules)
        if is_service(owner):
            values |= {"time_limit": None, "idle_limit": None} | _merged(rule for rule in rules if rule.override)
        return values

    def _matching(self, gpu: Gpu, owner: Owner | None = None, allocation: Allocation | None = None) -> list[Rule]:
        return [
            rule
            for rule in self.rules
            if all(
                any(name and fnmatchcase(name, glob) for name in _names(key, gpu, owner, allocation) for glob in globs)
                for key, globs in rule.match.items()
            )
        ]


def _merged(rules: Iterable[Rule]) -> dict[str, Any]:
    return {key: value for rule in rules for key, value in rule.values.items()}


def _names(key: str, gpu: Gpu, owner: Owner | None, allocation: Allocation | None) -> Sequence[str]:
    """What a key of `match` is held against."""
    if key == "hosts":
        host = hostname().lower()
        return host, host.partition(".")[0]
    if key == "gpus":
        return str(gpu.index), gpu.uuid.lower()
    if owner is None:
        return ()
    if key == "groups":
        return [name for gid in owner.gids for name in (str(gid), _GROUPS.get(gid))]
    return {
        "users": (owner.user, str(owner.uid)),
        "commands": (owner.command,),
        "units": (owner.unit, owner.unit.removesuffix(".service")),
        "schedulers": (owner.workload.scheduler,),
        "namespaces": (owner.workload.k8s_namespace,),
        "accounts": (allocation.account,) if allocation else (),
        "partitions": (allocation.partition,) if allocation else (),
    }[key]
