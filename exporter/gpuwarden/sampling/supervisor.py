"""Keeps the driver in a child process, and replaces that when it crashes, sticks or outlives its driver."""

import pickle
import time
from contextlib import suppress

from gpuwarden.backoff import Backoff
from gpuwarden.host.clock import now
from gpuwarden.host.kernel_log import KernelLog
from gpuwarden.model import CRASHED, TIMED_OUT, Fault, Snapshot, timed_out
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.xids import RECENT
from gpuwarden.sampling.child import Child
from gpuwarden.sampling.probes import Probes
from gpuwarden.sampling.requests import BRIEF, FULL, LAST_XIDS
from gpuwarden.sampling.source import open_machine

_EXIT_GRACE = 1.5
_LAST_WORDS = 0.3  # seconds for a process that is being replaced to hand over its Xids


class Supervisor:
    def __init__(self, plan: ReadingPlan) -> None:
        self._plan = plan
        self._child: Child | None = None
        self._retired: Child | None = None
        self._outgoing: tuple[Child, bool] | None = None  # and whether it owes an answer
        self._awaited = False  # a request is unanswered
        self._late = False  # and has timed out
        self._late_xids: dict[str, tuple[int, ...]] = {}
        self._fault: Fault | None = None  # why there is no child, while it is too soon for another
        self._failed = Backoff(first=0.5, longest=15)
        # Waking many GPUs is slow, so a process gets longer than one timeout before it counts as stuck.
        self._stuck = Backoff(first=3 * plan.timeout, longest=600)
        # NVML sees a GPU return only in a new process.
        self._incomplete = Backoff(first=60, longest=1800)
        self._probes = Probes(plan)
        self._kernel_log = (
            KernelLog(open_machine().kernel_log, look_back=RECENT) if plan.fitness or "xid" in plan.collectors else None
        )
        self._gpus_seen = False
        self.restarts = 0

    def __enter__(self) -> "Supervisor":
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
            self._child.send(pickle.dumps(self._plan))
        if self._child and not self._awaited:
            self._child.send(BRIEF if brief else FULL)
            self._awaited, self._late = True, False

    def sample(self, probe_deadline: float = 0.0) -> Snapshot:
        """CUDA and OpenCL, if they are asked now, have until `probe_deadline` on the monotonic clock."""
        snapshot = self._ask(time.monotonic() + self._plan.timeout)
        self._dismiss_outgoing()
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
        if self._late_xids:
            gpus = [gpu._replace(xids=self._late_xids.pop(gpu.uuid, ()) + gpu.xids) for gpu in snapshot.gpus]
            snapshot = snapshot._replace(gpus=tuple(gpus))
        # The log knows a GPU by its address, so its news waits until some snapshot has given the addresses.
        self._gpus_seen = self._gpus_seen or bool(snapshot.gpus)
        if self._kernel_log:
            logged = self._kernel_log.read() if self._gpus_seen else ()
            snapshot = snapshot._replace(logged_xids=logged, kernel_log_error=self._kernel_log.error)
        return self._probes.complete(snapshot, probe_deadline)

    def let_go(self, grace: float = _EXIT_GRACE) -> None:
        """End every process that holds the GPUs open. The next sample starts afresh."""
        self._dismiss_outgoing()
        self._probes.close(min(grace, 0.5))
        for child in filter(None, (self._child, self._retired)):
            child.end(grace)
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
            return Snapshot(now(), fault=timed_out(self._plan.timeout))
        except EOFError as error:
            return Snapshot(now(), fault=Fault(CRASHED, f"the driver process crashed ({error})"))
        self._awaited = False
        if not self._late:
            return snapshot
        # The readings are stale, but an event must not be lost.
        self._keep_xids(snapshot)
        return self._ask(deadline)

    def _keep_xids(self, snapshot: Snapshot) -> None:
        for gpu in snapshot.gpus:
            if gpu.xids:
                self._late_xids[gpu.uuid] = self._late_xids.get(gpu.uuid, ()) + gpu.xids

    def _fetch_last_xids(self, child: Child, owes_answer: bool) -> None:
        child.send(LAST_XIDS)
        deadline = time.monotonic() + min(_LAST_WORDS, self._plan.timeout)
        with suppress(TimeoutError, EOFError):
            for _ in range(1 + owes_answer):
                self._keep_xids(child.receive(deadline))

    def _dismiss_outgoing(self) -> None:
        if self._outgoing:
            self._fetch_last_xids(*self._outgoing)
            (self._retired, _), self._outgoing = self._outgoing, None
            self._retired.stop(self._plan.timeout)

    def _fail(self, fault: Fault) -> None:
        self._fault = fault
        self._failed.note()
        if self._child:
            self._fetch_last_xids(self._child, self._awaited)
        self._retire()

    def _replace_if_due(self) -> None:
        if self._retired:
            self._retired.stop(self._plan.timeout)
            if not self._retired.alive:
                self._retired = None
        if self._fault:
            if self._failed.due():
                self._retire()
                self._fault = None
                self.restarts += 1
        elif self._child and not (self._retired or self._outgoing) and (self._stuck.due() or self._incomplete.due()):
            # It goes on listening for Xids until its successor does.
            self._outgoing, self._child, self._awaited = (self._child, self._awaited), None, False
            self.restarts += 1

    def _retire(self) -> None:
        """While one process is stuck beyond killing, its successor is kept: that way they never pile up."""
        if self._child and not (self._child.alive and self._retired and self._retired.alive):
            self._child.stop(self._plan.timeout)
            if self._child.alive:
                self._retired = self._child
            self._child, self._awaited = None, False
