"""One GPU as last seen, with its totals and clocks."""

from typing import NamedTuple

from gpuwarden.model import Gpu, Snapshot
from gpuwarden.policy.free import parts
from gpuwarden.policy.holders import holding
from gpuwarden.policy.limits import GpuLimits, Policy
from gpuwarden.policy.orphans import orphaned_memory
from gpuwarden.policy.ownership import outsiders
from gpuwarden.state.accounting import GpuAccounting
from gpuwarden.state.jobs import Jobs
from gpuwarden.state.process_clocks import ProcessClocks, TimedProcess
from gpuwarden.state.usage import Usage
from gpuwarden.state.xid_counts import XidCounts


class Holder(NamedTuple):
    pid: str = ""
    user: str = ""
    command: str = ""


class GpuState:
    def __init__(self, gpu: Gpu, usage: Usage, jobs: Jobs) -> None:
        self.gpu = gpu
        self.limits = GpuLimits()
        self.processes: list[TimedProcess] = []
        self.outsiders: set[int] = set()  # pids on what was allocated to another job
        self.orphaned: int | None = None
        self.last_holder = Holder()  # the largest that has ended, or else the largest when there last were any
        self.busy_seconds = self.observed_seconds = 0.0
        self.outages = 0
        self.reading_errors: dict[str, int] = {}
        self.xids = XidCounts()
        self.clocks = ProcessClocks()
        self._jobs, self._accounting = jobs, GpuAccounting(usage, jobs)
        self._was_up = False

    def update(self, snapshot: Snapshot, gpu: Gpu, policy: Policy, to_wall: float, released: bool) -> None:
        self.gpu = gpu = self.clocks.with_owners(gpu)
        self.limits = policy.for_gpu(gpu) if gpu.up else GpuLimits()
        self._count_xids(snapshot, gpu, to_wall)
        self.processes = self.clocks.update(snapshot, gpu, policy, to_wall)
        self.outages += self._was_up and not gpu.up and not released
        self._was_up = gpu.up
        if gpu.utilization:
            self.observed_seconds += gpu.utilization.seconds
            self.busy_seconds += gpu.utilization.seconds * gpu.utilization.ratio
        if gpu.failures:
            errors = self.reading_errors
            self.reading_errors = errors | {reading: errors.get(reading, 0) + 1 for reading in gpu.failures}
        self.orphaned = orphaned_memory(gpu)
        if holders := holding(gpu.processes or ()):
            largest = max(holders, key=lambda process: (process.owner.ended, process.memory or 0))
            self.last_holder = Holder(str(largest.pid), largest.owner.user, self.clocks.by_pid[largest.pid].command)
        # Jobs go on holding a GPU that is unfit or prohibited, though it has no slots to give.
        slots = (gpu.slots or parts(gpu)) if gpu.up else None
        self.outsiders = {process.pid for slot in slots or () for process in outsiders(slot)}
        if slots is None:
            self._accounting.skip()
        else:
            self._jobs.update(gpu, slots, self._accounting.charge(snapshot, gpu, slots), policy, snapshot.taken)

    def _count_xids(self, snapshot: Snapshot, gpu: Gpu, to_wall: float) -> None:
        logged = []
        for xid in snapshot.logged_xids:
            if xid.pci_bus_id == gpu.pci_bus_id:
                if xid.age is None:
                    logged.append(xid.code)
                else:
                    self.xids.recall(xid.code, snapshot.taken.steady - xid.age + to_wall)
        if gpu.xids or logged or self.xids.waiting:
            self.xids.add(gpu.xids, logged, snapshot.taken.wall, gpu.up)
