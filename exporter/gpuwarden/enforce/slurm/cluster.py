"""A Slurm cluster, as the enforcer sees it. Prometheus says what is idle, and Slurm says what the job is."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gpuwarden.enforce.cases import Case, Findings, Outcome, Reason
from gpuwarden.enforce.slurm import commands
from gpuwarden.enforce.slurm.commands import Job, SlurmError
from gpuwarden.enforce.slurm.readings import FRESH_FOR, JobGpu
from gpuwarden.enforce.uncertain_names import DOUBT, may_miss_an_override
from gpuwarden.host.enforcer_reports import Subject
from gpuwarden.model import Allocation, Gpu, Moment, Process, ProcessKind
from gpuwarden.policy.limits import Policy, ProcessLimits
from gpuwarden.policy.ownership import is_system_account
from gpuwarden.policy.runaway import is_idle

_CLOCKS_DIFFER_BY = 10  # at most; Slurm itself needs them to agree
_JITTER = 0.5
_PATIENCE = 300  # for a cancelled job to leave its nodes


class _Stillness(NamedTuple):
    """An idle clock that moves shows work, or a time of unknown activity. One that stands still shows idleness."""

    last_active: float
    first_sampled: float


class SlurmCluster:
    def __init__(self, read: Callable[[], tuple[Mapping[str, list[JobGpu]], bool]], now: Callable[[], Moment]) -> None:
        self._read, self._now = read, now
        self._still: dict[tuple[str, str], _Stillness] = {}  # by job and GPU
        self._cancelled: dict[object, tuple[float, str]] = {}  # when, and what went wrong

    def find(self, policy: Policy) -> Findings:
        jobs, work_seen = self._read()
        now, before, self._still = self._now(), self._still, {}
        idle = [job_id for job_id, gpus in jobs.items() if self._stays_idle(job_id, gpus, before, now)]
        if not policy.ends_any:
            idle = []  # spares slurmctld the questions
        running = [job for job in map(commands.find_job, idle) if job and job.state == "RUNNING"]
        return Findings([case for job in running if (case := _case(job, jobs[job.id], policy, now))], work_seen)

    def why_cleared(self, case: Case) -> str:
        return "it has worked or ended, or fresh data on it is missing"

    def tell(self, case: Case, message: str) -> int:
        try:
            commands.notify(case.key[0], f"gpuwarden: {message}")
        except SlurmError:  # as for a job that has ended
            return 0
        return 1

    def end(self, case: Case) -> None:
        failure = ""
        try:
            commands.cancel(case.key[0])
        except SlurmError as error:
            failure = str(error)
        self._cancelled[case.key] = self._now().steady, failure

    def outcome(self, case: Case) -> tuple[Outcome, str] | None:
        """scancel's status proves nothing: it is 0 for a job that it never found."""
        (job,), (since, failure) = case.key, self._cancelled[case.key]
        try:
            found = commands.find_job(job.id)
            state = found.state if found and found.start == job.start else "gone"
        except SlurmError as error:
            state, failure = "", failure or str(error)
        if state == "RUNNING":
            result = Outcome.FAILED, failure or "it is still running"
        elif state not in ("", "COMPLETING"):
            result = Outcome.ENDED, f"it is {state.lower()}"
        elif self._now().steady - since > _PATIENCE:
            result = Outcome.UNCONFIRMED, failure or "it is still completing"
        else:
            return None
        del self._cancelled[case.key]
        return result

    def _stays_idle(
        self, job_id: str, gpus: Sequence[JobGpu], before: Mapping[tuple[str, str], _Stillness], now: Moment
    ) -> bool:
        """Whether a second, fresh sample of each GPU has shown it idle past the limit of its own node."""
        verdicts = []
        for gpu in gpus:
            if gpu.host is None or gpu.last_active is None:
                return False
            still = self._still.get((job_id, gpu.uuid)) or before.get((job_id, gpu.uuid))
            if not still or abs(still.last_active - gpu.last_active) > _JITTER:
                still = _Stillness(gpu.last_active, gpu.sampled)
            self._still[job_id, gpu.uuid] = still
            fresh = -_CLOCKS_DIFFER_BY < now.wall - gpu.sampled < FRESH_FOR
            idle = is_idle(ProcessLimits(idle=gpu.idle_limit), gpu.sampled - gpu.last_active)
            verdicts.append(fresh and idle and gpu.sampled > still.first_sampled + 2 * _JITTER)
        return job_id.isdecimal() and all(verdicts)


def _case(job: Job, gpus: Sequence[JobGpu], policy: Policy, now: Moment) -> Case | None:
    if not (job.uid.isdecimal() and job.start.isdecimal()):
        return None
    allocation = Allocation("", "slurm", job.id, int(job.uid), job.user, job.account, job.partition)
    graces, limits, doubt = [], [], False
    for reading in gpus:
        there, gpu = policy.on_host(reading.host or ""), Gpu(int(reading.index or -1), reading.uuid)
        owners = [policy.stand_in(allocation)._replace(command=command) for command in reading.commands or [""]]
        processes = [Process(0, ProcessKind.COMPUTE, owner) for owner in owners]
        graces += [there.grace(gpu, owner, allocation) for owner in owners]
        limits += [reading.idle_limit, there.job_idle_limit(gpu, allocation, processes)]
        doubt = doubt or may_miss_an_override(there, gpu, owners[0], allocation)
    if None in graces or None in limits:
        return None
    grace, limit = max(filter(None, graces)), max(filter(None, limits))
    # A requeued job keeps its id, and perhaps its idle clock.
    idle_for = min(gpu.sampled - max(gpu.last_active or gpu.sampled, int(job.start)) for gpu in gpus)
    if not is_idle(ProcessLimits(idle=limit), idle_for):
        return None
    uid = int(job.uid)
    subject = Subject("", job.id, job.user, "", job.nodes, "true" if is_system_account(uid) else "")
    seen = now.steady - max(0.0, now.wall - min(gpu.sampled for gpu in gpus))
    idle_gpus = [{"host": gpu.host, "uuid": gpu.uuid, "sampled": gpu.sampled} for gpu in gpus]
    evidence = {"slurm_id": job.name, "account": job.account, "partition": job.partition, "gpus": idle_gpus}
    spared = _objection(job, gpus) or (DOUBT if doubt else "")
    return Case((job,), subject, uid, Reason.IDLE, grace, idle_for, limit, seen, seen + FRESH_FOR, evidence, spared)


def _objection(job: Job, gpus: Sequence[JobGpu]) -> str:
    if not re.fullmatch(r"[0-9]+(_[0-9]+)?", job.name):
        return "it is part of a heterogeneous job, whose other parts may be working"
    if any(gpu.user not in ("", job.user, job.uid) for gpu in gpus):
        return "the exporters give it another user than Slurm does"
    try:
        hosts, given = commands.hosts_of(job), commands.count_gpus(job)
    except SlurmError as error:  # it may just have ended, which is no reason to withdraw the others' warnings
        return str(error)
    expected, seen = set(map(_short, hosts)), {_short(gpu.host or "") for gpu in gpus}
    if expected != seen:
        return f"its nodes and those that report it differ, in {', '.join(sorted(expected ^ seen))}"
    if (count := len({gpu.uuid for gpu in gpus})) < given:
        return f"it has {given} GPUs, but the exporters report {count}"
    return ""


def _short(host: str) -> str:
    return host.lower().partition(".")[0]
