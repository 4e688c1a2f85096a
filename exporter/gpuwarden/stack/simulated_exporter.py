"""The exporter's own code over a made-up host and a made-up clock, in this process and with no waiting."""

import os

from gpuwarden.metrics.exposition import Exposition
from gpuwarden.model import Moment, Snapshot
from gpuwarden.nvidia.library import NvmlLibrary
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.limits import Policy
from gpuwarden.sampling.sampler import Sampler
from gpuwarden.simulator.machine import SimulatedMachine
from gpuwarden.state.host_state import HostState

_PATIENCE = 120  # a loaded machine must not make a simulated GPU look stuck


class SimulatedExporter:
    """Close one before making the next. The UUIDs come from the `name`, as they do from a scenario file's."""

    def __init__(self, name: str | os.PathLike[str], plan: ReadingPlan, policy: Policy, start: Moment) -> None:
        self.moment, self.policy, self.state = start, policy, HostState()
        self.machine = SimulatedMachine(name, clock=lambda: self.moment)
        self.machine.load({})
        self._sampler = Sampler(plan._replace(timeout=_PATIENCE), NvmlLibrary(self.machine))
        self._exposition = Exposition(names="names" in plan.collectors)

    def advance(self, seconds: float) -> None:
        self.moment = Moment(*(clock + seconds for clock in self.moment))

    def sample(self) -> Snapshot:
        return self._sampler.sample()

    def page(self, snapshot: Snapshot | None = None) -> bytes:
        """What a scrape gets after this snapshot, or else after a new one."""
        self.state.advance(snapshot or self.sample(), self.policy)
        return self._exposition.render(self.state)

    def close(self) -> None:
        self._sampler.close()
