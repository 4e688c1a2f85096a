"""This host, as the enforcer sees it."""

import os
from collections.abc import Callable

from gpuwarden.enforce.cases import Case, Findings, Outcome
from gpuwarden.enforce.local.arrivals import Arrivals
from gpuwarden.enforce.local.ending import Ending
from gpuwarden.enforce.local.runaways import find_cases
from gpuwarden.enforce.local.terminals import write_to_terminals
from gpuwarden.enforce.local.watch import Holder, Watch
from gpuwarden.errors import ConfigError
from gpuwarden.host import procfs, syscalls
from gpuwarden.host.machine import Machine
from gpuwarden.model import Snapshot
from gpuwarden.nvidia.plan import EXPORTER_PLAN
from gpuwarden.policy.limits import Policy

# At this interval a plan takes every reading in every sample. GPM, which alone shows light work, must never lag.
# Without the `activity` collector the driver is always asked about each process, which also shows bursts of video work.
PLAN = EXPORTER_PLAN._replace(collectors=frozenset({"gpm"}), interval=60)
_CAP_KILL = 5


def require_real_processes(machine: Machine) -> None:
    if type(machine) is not Machine:
        raise ConfigError("simulated GPUs could name real processes, so they allow only --dry-run")
    if machine.hides_processes():
        raise ConfigError("outside the host's PID namespace a pid may be another process's, so nothing can be ended")
    if (handle := syscalls.open_pidfd(os.getpid())) is None:
        raise ConfigError("ending a process safely needs pidfd_open(2), which came with Linux 5.3")
    os.close(handle)


class LocalHost:
    def __init__(self, sample: Callable[[], Snapshot], arrivals: Arrivals, dry_run: bool, root: str = "/") -> None:
        """`root` holds the /proc that tells how processes are related."""
        self._sample, self._watch, self._dry_run, self._root = sample, Watch(arrivals), dry_run, root
        self._holders: dict[int, Holder] = {}
        self._endings: dict[object, Ending] = {}

    def find(self, policy: Policy) -> Findings:
        snapshot = self._sample()
        self._holders = self._watch.advance(snapshot, policy)
        cases = find_cases(self._holders, policy, snapshot.taken.steady, self._watch.whole_for, self._root)
        refusal = "the enforcer may not signal it: that takes CAP_KILL"
        return Findings(
            [case if case.spared or self._may_signal(case) else case._replace(spared=refusal) for case in cases],
            work_seen=any(hold.process.active for holder in self._holders.values() for hold in holder.holds),
        )

    def why_cleared(self, case: Case) -> str:
        if not (holder := self._holder(case)):
            return "it has left its GPU"
        if any(hold.process.active for hold in holder.holds):
            return "it is working"
        return "it is no longer known to be past its limit" if holder.quiet is None else "its case has changed"

    def tell(self, case: Case, message: str) -> int:
        return write_to_terminals(case.uid, message)

    def end(self, case: Case) -> None:
        if holder := self._holder(case):
            self._endings[case.key] = Ending(holder)

    def outcome(self, case: Case) -> tuple[Outcome, str] | None:
        if result := self._endings[case.key].outcome(self._watch.last):
            del self._endings[case.key]
        return result

    def _holder(self, case: Case) -> Holder | None:
        pid, started = case.key
        return holder if (holder := self._holders.get(pid)) and holder.owner.started == started else None

    def _may_signal(self, case: Case) -> bool:
        """Nobody should be warned of an ending that cannot come."""
        return self._dry_run or case.uid in (os.getuid(), os.geteuid()) or _has_cap_kill()


def _has_cap_kill() -> bool:
    return bool(procfs.Status("/", os.getpid()).mask(b"CapEff") >> _CAP_KILL & 1)
