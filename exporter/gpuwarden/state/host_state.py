"""What the exporter remembers between snapshots. It is in the serving process, so a driver crash loses none of it."""

from gpuwarden.model import Gpu, Snapshot
from gpuwarden.policy.limits import GpuLimits, Policy
from gpuwarden.state.fatal_xids import FatalXids
from gpuwarden.state.known_gpus import KnownGpus
from gpuwarden.state.process_clocks import ProcessClocks, TimedProcess
from gpuwarden.state.usage import Usage
from gpuwarden.state.xid_counts import XidCounts


class GpuState:
    """A GPU as last seen, with its totals."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.limits = GpuLimits()
        self.processes: list[TimedProcess] = []
        self.busy_seconds = self.observed_seconds = 0.0
        self.reading_errors: dict[str, int] = {}
        self.xids = XidCounts()
        self._clocks = ProcessClocks()
        self._seen_up: float | None = None

    def update(self, snapshot: Snapshot, gpu: Gpu, policy: Policy, usage: Usage) -> None:
        self.gpu, now = gpu, snapshot.taken.steady
        self.limits = policy.for_gpu(gpu) if gpu.up else GpuLimits()
        self.processes = self._clocks.update(snapshot, gpu, policy)
        if gpu.utilization:
            self.observed_seconds += gpu.utilization.seconds
            self.busy_seconds += gpu.utilization.seconds * gpu.utilization.ratio
        if gpu.failures:
            errors = self.reading_errors
            self.reading_errors = errors | {reading: errors.get(reading, 0) + 1 for reading in gpu.failures}
        logged = []
        for xid in snapshot.logged_xids:
            if xid.pci_bus_id == gpu.pci_bus_id and xid.age is None:
                logged.append(xid.code)
            elif xid.pci_bus_id == gpu.pci_bus_id and xid.age is not None:
                self.xids.recall(xid.code, snapshot.taken.wall - xid.age)
        if gpu.xids or logged or self.xids.waiting:
            self.xids.add(gpu.xids, logged, snapshot.taken.wall, gpu.up)
        usage.charge(gpu, 0 if self._seen_up is None else now - self._seen_up, now)
        self._seen_up = now if gpu.up else None


class HostState:
    def __init__(self) -> None:
        self.snapshot: Snapshot | None = None
        self.last_good: Snapshot | None = None
        self.gpus: dict[str | int, GpuState] = {}
        self.usage = Usage()
        self._known_gpus = KnownGpus()
        self._fatal_xids = FatalXids()
        # The exporter's own state, which its loop sets.
        self.released = False
        self.restarts = 0
        self.policy_loaded = True

    def advance(self, snapshot: Snapshot, policy: Policy) -> None:
        self.snapshot = snapshot = self._fatal_xids.judged(snapshot)
        before, self.gpus = self.gpus, {}
        for gpu in self._known_gpus.complete(snapshot):
            key = gpu.uuid or gpu.index
            record = self.gpus[key] = before.get(key) or GpuState(gpu)
            record.update(snapshot, gpu, policy, self.usage)
        if snapshot.up:
            self.last_good = snapshot
            self.usage.forget_old(snapshot.taken.steady)
