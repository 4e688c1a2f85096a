"""Charges one GPU's time and energy to those who held it."""

from collections.abc import Sequence

from gpuwarden.model import Gpu, Slot, Snapshot
from gpuwarden.state.charges import Party, charges
from gpuwarden.state.credit import Credit, credits
from gpuwarden.state.energy import EnergyMeter
from gpuwarden.state.jobs import Jobs
from gpuwarden.state.stints import Interval, Stint, stints
from gpuwarden.state.totals import Totals
from gpuwarden.state.usage import Usage


class GpuAccounting:
    def __init__(self, usage: Usage, jobs: Jobs) -> None:
        self._usage, self._jobs = usage, jobs
        self._slots: dict[str, Slot] = {}
        self._charged_until: float | None = None
        self._energy: EnergyMeter[Party] = EnergyMeter()

    def skip(self) -> None:
        """Time in which the GPU is down is charged to nobody."""
        self._charged_until = None
        self._energy.restart()

    def charge(self, snapshot: Snapshot, gpu: Gpu, slots: Sequence[Slot]) -> set[str]:
        """Returns the jobs that did any work."""
        now, before, self._slots = snapshot.taken.steady, self._slots, {slot.uuid: slot for slot in slots}
        first, seconds, self._charged_until = self._charged_until is None, now - (self._charged_until or now), now
        shares = {device.uuid: device.share for device in gpu.mig_devices or ()}
        # A MIG device's utilization is unknown, so its part of the energy goes by its size alone.
        whole = self._energy.pass_time(seconds, ratio=None) if gpu.mig_enabled else 0.0
        workers = set()
        for slot in slots:
            share = shares.get(slot.uuid, 1.0) / max(1.0, sum(shares.values()))
            earlier = slot if first else before.get(slot.uuid) or slot._replace(processes=(), allocations=())
            interval = Interval(seconds, earlier, slot, gpu.utilization, () if first else gpu.looks, gpu.work)
            for stint, credit in _with_credits(stints(interval, snapshot.age), gpu.hidden):
                if gpu.mig_enabled:
                    weight = whole * share * stint.seconds / (seconds or 1)
                else:
                    weight = self._energy.pass_time(stint.seconds, stint.utilization and stint.utilization.ratio)
                for party, held, busy, wasted, energy in charges(stint, credit, self._jobs, slot.in_use is False):
                    for totals in self._totals(party, gpu, snapshot):
                        totals.add(held * share, busy and busy * share, wasted and wasted * share)
                    self._energy.claim(party, weight * energy)
                    if busy:
                        workers.add(party.job_id)
        for party, joules in self._energy.settle(gpu).items():
            for totals in self._totals(party, gpu, snapshot):
                totals.add_energy(joules)
        return workers

    def _totals(self, party: Party, gpu: Gpu, snapshot: Snapshot) -> list[Totals]:
        found = self._usage.of(party, snapshot.taken.steady), self._jobs.of(party.job_id, gpu, snapshot.taken)
        return [totals for totals in found if totals]


def _with_credits(parts: list[Stint], hidden: bool) -> "zip[tuple[Stint, Credit | None]]":
    return zip(parts, credits(parts, hidden) if parts else [], strict=True)
