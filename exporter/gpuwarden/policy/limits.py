"""What a site expects of its GPUs and their processes. Alerts, the picker and the sensor all obey it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from gpuwarden.host.identity import hostname
from gpuwarden.host.users import GroupNames, Memberships
from gpuwarden.model import Allocation, ComputeMode, Gpu, Owner, Process, ProcessKind, Workload
from gpuwarden.policy.matching import Matcher
from gpuwarden.policy.ownership import allocation_of, is_service
from gpuwarden.units import GIB

BUILT_IN = {"time_limit": 7 * 86400.0, "idle_limit": 3600.0, "idle_memory": GIB, "on_runaway": "alert", "grace": 1800.0}
GPU_MATCHES = "hosts", "gpus"
OWNER_MATCHES = "users", "groups", "commands", "units", "schedulers", "accounts", "partitions", "namespaces"

GROUPS, _MEMBERSHIPS = GroupNames(), Memberships()  # asked only under a policy that matches groups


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


class Policy:
    def __init__(self, rules: tuple[Rule, ...] = (), file: str | None = None) -> None:
        self.rules, self.file = rules, file  # later rules win
        self._host: str | None = None
        self._matcher = Matcher([rule.match for rule in rules])
        self._overrides = sum(1 << position for position, rule in enumerate(rules) if rule.override)
        self._setters: dict[str, int] = {}  # the rules that give each setting
        for position, rule in enumerate(rules):
            for key in rule.values:
                self._setters[key] = self._setters.get(key, 0) | 1 << position

    @property
    def ends_any(self) -> bool:
        return any(rule.values.get("on_runaway") == "end" for rule in self.rules)

    def on_host(self, host: str) -> "Policy":
        """The same policy, as another host reads it."""
        policy = Policy()
        vars(policy).update(vars(self), _host=host)
        return policy

    def for_gpu(self, gpu: Gpu) -> GpuLimits:
        values = self._merged(self._matching(gpu))
        return GpuLimits(values.get("compute_mode"), values.get("max_users"))

    def max_gpus(self, uid: int, user: str) -> int | None:
        """How many of this host's GPUs one user is given at once."""
        most: int | None = self._merged(self._matching(Gpu(-1), Owner(uid, user, gids=self._gids(uid)))).get("max_gpus")
        return most

    def for_process(self, gpu: Gpu, process: Process) -> ProcessLimits:
        if process.kind in (ProcessKind.GRAPHICS, ProcessKind.MPS_SERVER) or process.owner.ended:
            return ProcessLimits()
        values = self._for_owner(gpu, process.owner, allocation_of(process.owner, gpu.allocations))
        large_enough = (process.memory or 0) >= (values["idle_memory"] or 0)
        return ProcessLimits(values["time_limit"], values["idle_limit"] if large_enough else None)

    def job_idle_limit(self, gpu: Gpu, job: Allocation, processes: Sequence[Process]) -> float | None:
        """That of its most favoured process, or else what a process of its own would have."""
        owners = [process.owner for process in processes] or [self.stand_in(job)]
        limits = [self._for_owner(gpu, owner, job)["idle_limit"] for owner in owners]
        return None if None in limits else float(max(limits))

    def stand_in(self, job: Allocation) -> Owner:
        """The owner that a process of this job would have."""
        namespace = job.account if job.scheduler == "kubernetes" else ""
        workload = Workload(job.scheduler, k8s_namespace=namespace)
        return Owner(job.uid, job.user, workload=workload, gids=self._gids(job.uid))

    def grace(self, gpu: Gpu, owner: Owner, allocation: Allocation | None) -> float | None:
        """Seconds from the warning to the end. None unless the policy says to end this owner's runaways."""
        values = self._for_owner(gpu, owner, allocation)
        return float(values["grace"]) if values["on_runaway"] == "end" else None

    def overrides(
        self, gpu: Gpu, owner: Owner, allocation: Allocation | None, ignoring: Collection[str] = ()
    ) -> list[Rule]:
        """Those that match, or that would but for the parts in `ignoring`."""
        found = self._matching(gpu, owner, allocation, ignoring) & self._overrides
        return [rule for rule, bit in zip(self.rules, reversed(f"{found:b}"), strict=False) if bit == "1"]

    def _gids(self, uid: int | None) -> tuple[int, ...]:
        return _MEMBERSHIPS.gids(uid) if uid is not None and "groups" in self._matcher.parts else ()

    def _for_owner(self, gpu: Gpu, owner: Owner, allocation: Allocation | None) -> dict[str, Any]:
        found = self._matching(gpu, owner, allocation)
        # A scheduler has its own time limits, so only the site may add one.
        values = BUILT_IN | ({"time_limit": None} if owner.workload.scheduler else {}) | self._merged(found)
        if is_service(owner):
            values |= {"time_limit": None, "idle_limit": None} | self._merged(found & self._overrides)
        return values

    def _matching(
        self, gpu: Gpu, owner: Owner | None = None, allocation: Allocation | None = None, ignoring: Collection[str] = ()
    ) -> int:
        return self._matcher.find(lambda key: _names(key, self._host, gpu, owner, allocation), ignoring)

    def _merged(self, found: int) -> dict[str, Any]:
        """Each setting, from the last of these rules that gives it."""
        return {
            key: self.rules[(found & setters).bit_length() - 1].values[key]
            for key, setters in self._setters.items()
            if found & setters
        }


def _names(key: str, host: str | None, gpu: Gpu, owner: Owner | None, allocation: Allocation | None) -> Sequence[str]:
    """What a key of `match` is held against."""
    if key == "hosts":
        host = (host or hostname()).lower()
        return host, host.partition(".")[0]
    if key == "gpus":
        return str(gpu.index), gpu.uuid.lower()
    if owner is None:
        return ()
    if key == "groups":
        return [name for gid in owner.gids for name in (str(gid), GROUPS.get(gid))]
    return {
        "users": (owner.user, str(owner.uid)),
        "commands": (owner.command,),
        "units": (owner.unit, owner.unit.removesuffix(".service")),
        "schedulers": (owner.workload.scheduler,),
        "namespaces": (owner.workload.k8s_namespace,),
        "accounts": (allocation.account,) if allocation else (),
        "partitions": (allocation.partition,) if allocation else (),
    }[key]
