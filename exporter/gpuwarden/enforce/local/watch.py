"""Follows each process across all of its GPUs, and knows how far back the evidence on it is unbroken."""

from collections import defaultdict
from typing import NamedTuple

from gpuwarden.enforce.cases import NoEvidence
from gpuwarden.enforce.local.arrivals import Arrivals
from gpuwarden.enforce.local.light_work import QuietSpell, shows_light_work
from gpuwarden.host import clock
from gpuwarden.model import Gpu, Owner, Process, Snapshot
from gpuwarden.policy.limits import Policy
from gpuwarden.policy.work import explains
from gpuwarden.state.host_state import HostState
from gpuwarden.state.idle_clock import has_gap


class Hold(NamedTuple):
    """A process on one GPU."""

    gpu: Gpu
    process: Process
    held_for: float
    idle_for: float | None  # by the exporter's own clock, which only pauses while activity is unknown
    inherited: bool


class Holder(NamedTuple):
    pid: int
    owner: Owner
    holds: list[Hold]
    quiet: QuietSpell | None  # on every GPU, with no gap in which it could have worked


class Watch:
    def __init__(self, arrivals: Arrivals) -> None:
        self._state, self._arrivals = HostState(), arrivals
        self.last: Snapshot | None = None  # the last sample with its verdicts, if it was whole
        self._spells: dict[tuple[int, float | None], QuietSpell] = {}
        self._whole_since = 0.0
        self.whole_for = 0.0  # how long every sample has been whole

    def advance(self, snapshot: Snapshot, policy: Policy) -> dict[int, Holder]:
        """The living processes, by pid. Raises NoEvidence unless every GPU is in sight: any may work for them."""
        self._state.advance(snapshot, policy)
        previous, self.last = self.last, None
        if blindness := _blindness(snapshot, [record.gpu for record in self._state.gpus.values()]):
            raise NoEvidence(blindness)
        now, self.last = snapshot.taken.steady, self._state.snapshot
        if previous is None or clock.stepped(previous.taken, snapshot.taken):
            previous, self._whole_since, self._spells = snapshot, now, {}
        self.whole_for = now - self._whole_since
        self._arrivals.update(snapshot.gpus, now)

        was_busy = {gpu.uuid for gpu in previous.gpus if gpu.utilization and gpu.utilization.ratio}
        unexplained = {gpu.uuid for gpu in snapshot.gpus if not _work_is_explained(gpu)}
        before, self._spells, holders = self._spells, {}, {}
        for pid, holds in self._holds(now).items():
            owner, spell = holds[0].process.owner, None
            quiet = all(_quiet(hold, now - previous.taken.steady, hold.gpu.uuid in was_busy) for hold in holds)
            if quiet and not any(hold.gpu.uuid in unexplained for hold in holds):
                spell = self._spells[pid, owner.started] = before.get((pid, owner.started)) or QuietSpell(pid, now)
                vouched = all(hold.process.active is False and shows_light_work(hold.gpu) for hold in holds)
                spell.extend(now, vouched)
            holders[pid] = Holder(pid, owner, holds, spell)
        return holders

    def _holds(self, now: float) -> dict[int, list[Hold]]:
        holds = defaultdict(list)
        for record in self._state.gpus.values():
            for process in record.gpu.processes or ():
                if not process.owner.ended:
                    idle = record.clocks.by_pid[process.pid].idle
                    arrival = self._arrivals.by_place[record.gpu.uuid, process.pid]
                    idle_for = now - idle.last_active if idle.known else None
                    holds[process.pid].append(
                        Hold(record.gpu, process, now - arrival.seen, idle_for, arrival.inherited)
                    )
        return holds


def _blindness(snapshot: Snapshot, gpus: list[Gpu]) -> str:
    if snapshot.fault:
        return f"the driver is down ({snapshot.fault.message})"
    if snapshot.denied:
        return f"GPU {snapshot.denied[0]} may not be opened"
    for gpu in gpus:
        if not gpu.up:
            return f"GPU {gpu.index} is down"
        if gpu.all_processes is None:
            return f"the processes of GPU {gpu.index} cannot be listed"
    return ""


def _work_is_explained(gpu: Gpu) -> bool:
    """Work that the driver credits to no one may be anyone's."""
    if gpu.utilization is None:
        return False
    workers = [process.utilization or 0 for process in gpu.processes or () if process.active]
    return not gpu.utilization.ratio or (bool(workers) and explains(sum(workers), gpu.utilization.ratio))


def _quiet(hold: Hold, elapsed: float, gpu_was_busy: bool) -> bool:
    process = hold.process
    # Just after another's work, GPM cannot rule out light work. The evidence is then as good as during that work.
    idle = process.active is False or (process.active is None and process.utilization == 0 and gpu_was_busy)
    return idle and not has_gap(elapsed, hold.gpu.watched)
