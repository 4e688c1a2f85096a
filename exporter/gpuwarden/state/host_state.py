"""What the exporter remembers between snapshots. It is in the serving process, so a driver crash loses none of it."""

from gpuwarden.model import Snapshot
from gpuwarden.policy.limits import Policy
from gpuwarden.state.fatal_xids import FatalXids
from gpuwarden.state.gpu_state import GpuState
from gpuwarden.state.jobs import Jobs
from gpuwarden.state.known_gpus import KnownGpus
from gpuwarden.state.usage import Usage

_JITTER = 0.25  # between the wall clock and the steady one, which would move every timestamp


class HostState:
    def __init__(self) -> None:
        self.snapshot: Snapshot | None = None
        self.last_good: Snapshot | None = None
        self.gpus: dict[str | int, GpuState] = {}
        self.remembered: dict[str | int, GpuState] = {}  # from an earlier run, until the driver has listed its GPUs
        self.usage, self.jobs = Usage(), Jobs()
        self.known_gpus, self.fatal_xids = KnownGpus(), FatalXids()
        self.to_wall = 0.0  # what makes a time on the steady clock a timestamp
        # The exporter's own state, which its loop sets.
        self.released = False
        self.restarts = 0
        self.policy_loaded = True

    def advance(self, snapshot: Snapshot, policy: Policy) -> None:
        self.snapshot = snapshot = self.fatal_xids.judged(snapshot)
        wall, steady, _ = snapshot.taken
        if abs(wall - steady - self.to_wall) > _JITTER:
            self.to_wall = wall - steady
        self.jobs.learn(snapshot.gpus)
        before, self.gpus = self.gpus, {}
        for gpu in self.known_gpus.complete(snapshot):
            key = gpu.uuid or gpu.index
            state = self.gpus[key] = (
                before.get(key) or self.remembered.pop(key, None) or GpuState(gpu, self.usage, self.jobs)
            )
            state.update(snapshot, gpu, policy, self.to_wall, self.released)
        self.jobs.forget_old(steady)
        if snapshot.up:
            self.last_good, self.remembered = snapshot, {}
            self.usage.forget_old(steady)
