"""Each job's totals and idle clock on each GPU, whether its scheduler or a process shows the job."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gpuwarden.model import Allocation, Gpu, Moment, Process, Slot
from gpuwarden.policy.holders import holding
from gpuwarden.policy.limits import Policy
from gpuwarden.policy.ownership import allocation_of, is_system_account, job_of
from gpuwarden.state.idle_clock import IdleClock
from gpuwarden.state.totals import Totals

LINGER = 600  # an ended job's series stay this long, so that its last values are scraped
MOST_JOBS = 2000  # pairs of job and GPU; past that, those that ended first go


class JobLabels(NamedTuple):
    job_id: str
    user: str
    scheduler: str
    account: str


class JobFacts(NamedTuple):
    labels: JobLabels
    partition: str = ""
    system_account: bool = False


class JobOnGpu(Totals):
    def __init__(self, gpu: int, facts: JobFacts, start: float, idle: IdleClock) -> None:
        super().__init__()
        self.gpu, self.facts, self.start, self.idle = gpu, facts, start, idle
        self.end: float | None = None  # like the start, on the wall clock
        self.peak_memory: int | None = None
        self.idle_limit: float | None = None


class Jobs:
    def __init__(self) -> None:
        self.records: dict[tuple[str, JobLabels], JobOnGpu] = {}  # by the GPU's UUID
        # What was once known of a job stays, so that its series keep their labels as its processes come and go.
        self.facts: dict[str, JobFacts] = {}

    def learn(self, gpus: Iterable[Gpu]) -> None:
        for gpu in gpus:
            for job in gpu.allocations:
                self._learn(JobLabels(job.job_id, job.user, job.scheduler, job.account), job.partition, job.uid)
            for processes in (gpu.processes or (), *(look.processes for look in gpu.looks)):
                for owner in (process.owner for process in processes if process.owner.workload.scheduler):
                    job_id = given.job_id if (given := allocation_of(owner, gpu.allocations)) else job_of(owner)
                    labels = JobLabels(job_id, owner.user, owner.workload.scheduler, owner.workload.k8s_namespace)
                    self._learn(labels, partition="", uid=owner.uid)

    def user_of(self, job_id: str) -> str:
        return self.facts[job_id].labels.user if job_id in self.facts else ""

    def of(self, job_id: str, gpu: Gpu, now: Moment) -> JobOnGpu | None:
        if not (facts := self.facts.get(job_id)):
            return None
        if not (record := self.records.get((gpu.uuid, facts.labels))):
            record = JobOnGpu(gpu.index, facts, start=round(now.wall, 3), idle=IdleClock(now.steady))
            self.records[gpu.uuid, facts.labels], record.last_seen = record, now.steady
        return record

    def update(self, gpu: Gpu, slots: Sequence[Slot], workers: Collection[str], policy: Policy, now: Moment) -> None:
        """`workers` are the jobs that were credited with work on this GPU since the last sample."""
        present = _present(slots)
        running = set()
        for job_id, (given, processes, its_slots) in present.items():
            if record := self.of(job_id, gpu, now):
                running.add(record.facts.labels)
                active = job_id in workers or _activity(gpu, processes, its_slots)
                record.idle.advance(active, now=now.steady, elapsed=now.steady - record.last_seen, watched=gpu.watched)
                record.gpu, record.facts, record.last_seen, record.end = gpu.index, self.facts[job_id], now.steady, None
                record.idle_limit = policy.job_idle_limit(gpu, given[0], processes) if given else None
                if (memory := _memory(gpu, processes, its_slots)) is not None:
                    record.peak_memory = max(memory, record.peak_memory or 0)
        for (uuid, labels), record in self.records.items():
            if uuid == gpu.uuid and record.end is None and labels not in running:
                record.end, record.last_seen = round(now.wall, 3), now.steady

    def forget_old(self, now: float) -> None:
        """A job whose GPU has been down for as long goes too."""
        old = [key for key, record in self.records.items() if now - record.last_seen > LINGER]
        if len(self.records) - len(old) > MOST_JOBS:
            old = sorted(self.records, key=lambda key: self.records[key].last_seen)[:-MOST_JOBS]
        for key in old:
            del self.records[key]
        if old or len(self.facts) > len(self.records):
            self.facts = {labels.job_id: self.facts[labels.job_id] for _, labels in self.records}

    def _learn(self, labels: JobLabels, partition: str, uid: int | None) -> None:
        if not labels.job_id:
            return
        known = self.facts.get(labels.job_id) or JobFacts(labels)
        merged = JobLabels(*(old or new for old, new in zip(known.labels, labels, strict=True)))
        if merged.user == str(uid):  # its name had not arrived
            merged = merged._replace(user=labels.user)
        system = known.system_account or (merged.user == labels.user and is_system_account(uid))
        self.facts[labels.job_id] = JobFacts(merged, known.partition or partition, system)


def _present(slots: Sequence[Slot]) -> dict[str, tuple[list[Allocation], list[Process], list[Slot]]]:
    """By job: its allocations, its holders, and the slots that it was given."""
    present: dict[str, tuple[list[Allocation], list[Process], list[Slot]]] = defaultdict(lambda: ([], [], []))
    for slot in slots:
        for allocation in slot.allocations:
            present[allocation.job_id][0].append(allocation)
            present[allocation.job_id][2].append(slot)
        for process in holding(slot.processes):
            given = allocation_of(process.owner, slot.allocations)
            present[given.job_id if given else job_of(process.owner)][1].append(process)
    return present


def _activity(gpu: Gpu, processes: Sequence[Process], slots: Sequence[Slot]) -> bool | None:
    states = {process.active for process in processes}
    # Whatever we cannot see, or cannot name the owner of, may be the job at work.
    unseen = gpu.all_processes is None and any(slot.in_use is not False for slot in slots)
    nameless = any(p.owner.uid is None and p.active is not False for slot in slots for p in holding(slot.processes))
    return True if True in states else None if None in states or unseen or nameless else False


def _memory(gpu: Gpu, processes: Sequence[Process], slots: Sequence[Slot]) -> int | None:
    if gpu.all_processes is None and slots:
        return sum(slot.memory.used for slot in slots if slot.memory) if all(slot.memory for slot in slots) else None
    sizes = [process.memory for process in processes]
    return None if None in sizes else sum(filter(None, sizes))
