"""The processes that are never signalled, whatever the policy's defaults say."""

from gpuwarden.enforce.local.watch import Hold, Holder
from gpuwarden.enforce.uncertain_names import DOUBT, may_miss_an_override
from gpuwarden.model import Owner, ProcessKind
from gpuwarden.policy.limits import Policy, Rule
from gpuwarden.policy.ownership import allocation_of, is_system_account

_TEMPORARY_USERS = range(61184, 65520)  # systemd's DynamicUser=yes


def protection(holder: Holder, policy: Policy) -> str:
    """Why it must be left alone. Empty if nothing speaks against ending it."""
    return next(filter(None, (_on_one_gpu(hold, holder.owner, policy) for hold in holder.holds)), "")


def _on_one_gpu(hold: Hold, first_seen_as: Owner, policy: Policy) -> str:
    gpu, owner = hold.gpu, hold.process.owner
    if owner.uid is None or owner.started is None or owner.started != first_seen_as.started:
        return "its owner is unknown"
    if hold.inherited:
        return "the driver has listed its pid since that was another process's"
    if owner.workload.scheduler:
        return f"it belongs to a job of {owner.workload.scheduler}"
    # A job that runs outside any cgroup or launcher that we know is still the scheduler's.
    if any(one.job_id and one.uid in (owner.uid, None) for one in gpu.allocations):
        return "a scheduler has given its GPU to a job that may be its own"
    if hold.process.kind in (ProcessKind.MPS_CLIENT, ProcessKind.MPS_SERVER):
        return "it uses MPS, where ending one client can break the others"
    allocation = allocation_of(owner, gpu.allocations)
    service = owner.unit and (is_system_account(owner.uid) or owner.uid in _TEMPORARY_USERS)
    whose = "a service" if service else "root's" if owner.uid == 0 and not owner.workload.container_id else ""
    if whose and not any(_names_it(rule, owner) for rule in policy.overrides(gpu, owner, allocation)):
        return f"it is {whose}, and no override with `on_runaway: end` names its user or unit"
    return DOUBT if may_miss_an_override(policy, gpu, owner, allocation) else ""


def _names_it(rule: Rule, owner: Owner) -> bool:
    """The rule is known to match."""
    by_user = any(name in rule.match.get("users", ()) for name in (owner.user, str(owner.uid)))
    units = rule.match.get("units", ())
    by_unit = bool(units) and all(glob.removesuffix(".service").strip("*?.") for glob in units)
    return rule.values.get("on_runaway") == "end" and (by_user or by_unit)
