"""The exporter's code over the simulator, in this process and with no waiting."""

from gpuwarden.host.clock import now
from gpuwarden.model import Moment
from gpuwarden.nvidia.plan import DEFAULT_COLLECTORS, EXPORTER_PLAN
from gpuwarden.policy.file import load_policy
from gpuwarden.policy.limits import Policy
from gpuwarden.stack.simulated_exporter import SimulatedExporter
from support.hosts import Scrape


def made_up(pid, user="ada", **details):
    return {"pid": pid, "user": user} | details


class Rig(SimulatedExporter):
    def __init__(self, folder, gpus, policy=None, collectors=DEFAULT_COLLECTORS, interval=10, **system):
        if policy:
            (folder / "policy.yml").write_text(policy)
        super().__init__(
            folder / "rig.yml",
            EXPORTER_PLAN._replace(collectors=frozenset(collectors), interval=interval),
            load_policy(str(folder / "policy.yml")) if policy else Policy(),
            start=Moment(1_800_000_000.0, 1000.0, now().uptime),
        )
        self.calls = self.machine.nvml.calls
        self.scenario = {"gpus": [dict(gpu) for gpu in gpus]} | system
        self.first = self.set(None).step(0)

    def set(self, gpu, **changes):
        (self.scenario if gpu is None else self.scenario["gpus"][gpu]).update(changes)
        self.machine.load(self.scenario)
        return self

    def step(self, seconds=10, times=1):
        for _ in range(times):
            self.advance(seconds)
            page = self.page()
        return Scrape(page)

    def minute(self):
        """Long enough for every slow reading to be taken again."""
        return self.step(times=6)
