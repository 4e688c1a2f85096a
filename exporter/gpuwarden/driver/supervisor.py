"""Keeps the driver in a child process, and replaces that when it crashes, sticks or outlives its driver."""

import pickle
import time
from typing import Self

from gpuwarden.driver import CRASHED, TIMED_OUT, Needs, now, timed_out
from gpuwarden.driver.child import Child
from gpuwarden.driver.kernel_log import KernelLog
from gpuwarden.driver.probes import Probes
from gpuwarden.model import Fault, Snapshot

_EXIT_GRACE = 1.5


class Backoff:
    """Says when a trouble has lasted long enough to act on it. Each action doubles the wait for the next."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, max(first, longest)
        self.reset()

    def reset(self) -> None:
        self._wait, self._since = self._first, 0.0

    def note(self) -> None:
        self._since = self._since or time.monotonic()

    def due(self) -> bool:
        if not self._since or time.monotonic() < self._since + self._wait:
            return False
        self._wait, self._since = min(2 * self._wait, self._longest), 0.0
        return True


class Supervisor:
    def __init__(self, needs: Needs) -> None:
        self._needs = needs
        self._child: Child | None = None
        self._retired: Child | None = None
        self._awaited = False  # a request is unanswered
        self._late = False  # and has timed out
        self._late_xids: dict[int, tuple[int, ...]] = {}
        self._fault: Fault | None = None  # why there is no child, while it is too soon for another
        self._failed = Backoff(0.5, 15)
        # Waking many GPUs is slow, so a process gets longer than one timeout before it counts as stuck.
        self._stuck = Backoff(3 * needs.timeout, 600)
        # NVML sees a GPU return only in a new process.
        self._incomplete = Backoff(60, 1800)
        self._probes = Probes(needs)
        self._kernel_log = KernelLog() if "xid" in needs.collectors else None
        self.restarts = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.let_go()
        if self._kernel_log:
            self._kernel_log.close()

    def request(self, brief: bool = False) -> None:
        """Start a sample early, so that it runs while the caller does something else. `sample` collects it."""
        self._replace_if_due()
        if self._child is None and not self._fault:
            try:
                self._child = Child("sample")
            except OSError as error:
                return self._fail(Fault(CRASHED, f"cannot start the driver process: {error}"))
            self._child.send(pickle.dumps(self._needs))
        if self._child and not self._awaited:
            self._child.send(bytes([brief]))
            self._awaited, self._late = True, False

    def sample(self, wait_for_probes: bool = False) -> Snapshot:
        snapshot = self._ask(time.monotonic() + self._needs.timeout)
        if snapshot.fault and snapshot.fault.code == TIMED_OUT:
            self._stuck.note()
        elif snapshot.fault:
            self._fail(snapshot.fault)
        else:
            self._fault = None
            self._failed.reset()
            self._stuck.reset()
            if snapshot.gpus and all(gpu.up for gpu in snapshot.gpus):
                self._incomplete.reset()
            else:
                self._incomplete.note()
        if self._late_xids and snapshot.gpus:
            late, self._late_xids = self._late_xids, {}
            snapshot = snapshot._replace(
                gpus=tuple(g._replace(xids=late.get(g.index, ()) + g.xids) for g in snapshot.gpus)
            )
        if self._kernel_log and (logged := self._kernel_log.read()):
            snapshot = snapshot._replace(logged_xids=logged)
        return self._probes.complete(snapshot, wait_for_probes)

    def let_go(self) -> None:
        """End every process that holds the GPUs open. The next sample starts afresh."""
        self._probes.close()
        for child in filter(None, (self._child, self._retired)):
            child.end(_EXIT_GRACE)
        self._retire()
        self._fault = None

    def _ask(self, deadline: float) -> Snapshot:
        self.request()
        if self._child is None:
            return Snapshot(now(), fault=self._fault)
        try:
            snapshot: Snapshot = self._child.receive(deadline)
        except TimeoutError:
            self._late = True
            return Snapshot(now(), fault=timed_out(self._needs))
        except EOFError as error:
            return Snapshot(now(), fault=Fault(CRASHED, f"the driver process crashed ({error})"))
        self._awaited = False
        if not self._late:
            return snapshot
        # The readings are stale, but an event must not be lost.
        for gpu in snapshot.gpus:
            self._late_xids[gpu.index] = self._late_xids.get(gpu.index, ()) + gpu.xids
        return self._ask(deadline)

    def _fail(self, fault: Fault) -> None:
        self._fault = fault
        self._failed.note()
        self._retire()

    def _replace_if_due(self) -> None:
        if self._retired:
            self._retired.stop(self._needs.timeout)
            if not self._retired.alive:
                self._retired = None
        if self._fault:
            if self._failed.due():
                self._retire()
                self._fault = None
                self.restarts += 1
        elif not self._retired and (self._stuck.due() or self._incomplete.due()):
            self._retire()
            self.restarts += 1

    def _retire(self) -> None:
        """While one process is stuck beyond killing, its successor is kept: that way they never pile up."""
        if self._child and not (self._child.alive and self._retired and self._retired.alive):
            self._child.stop(self._needs.timeout)
            if self._child.alive:
                self._retired = self._child
            self._child, self._awaited = None, False
