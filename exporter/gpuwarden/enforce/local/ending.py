"""Ends one process with its forks, as `run`'s time limit does, and checks that its memory comes back."""

import threading
import time

from gpuwarden.enforce.cases import Outcome
from gpuwarden.enforce.local.watch import Holder
from gpuwarden.host import procfs
from gpuwarden.host.workloads import Workloads
from gpuwarden.launch.tree import KILL_AFTER, Member, Tree
from gpuwarden.model import Snapshot
from gpuwarden.units import format_size

MEMORY_PATIENCE = 30.0


class Ending:
    """On a thread of its own, since sampling must go on while the process saves its work."""

    def __init__(self, holder: Holder) -> None:
        self._holder, self._failure = holder, ""
        self._finished: float | None = None
        threading.Thread(target=self._run, daemon=True).start()

    def outcome(self, snapshot: Snapshot | None) -> tuple[Outcome, str] | None:
        """`snapshot` is the latest, or None if that left a GPU out."""
        if self._finished is None:
            return None
        if self._failure:
            return Outcome.FAILED, self._failure
        held = self._memory_held(snapshot) if snapshot and snapshot.taken.steady > self._finished else None
        if held == 0:
            return Outcome.ENDED, "its memory has come back"
        if time.monotonic() < self._finished + MEMORY_PATIENCE:
            return None
        if held is None:
            return Outcome.UNCONFIRMED, "it is gone, but its GPU's memory cannot be read"
        return Outcome.MEMORY_HELD, f"it is gone, but {format_size(held)} is still in use"

    def _run(self) -> None:
        try:
            self._failure = self._end()
        except OSError as error:
            self._failure = str(error)
        self._finished = time.monotonic()

    def _end(self) -> str:
        root = Member(self._holder.pid, self._holder.owner.started or -1.0)
        if self._is_anothers(root.pid) and root.running():
            return "it has changed its user or joined a job, so it was left alone"
        tree = Tree(root, spares=self._is_anothers)
        return "" if tree.terminate(KILL_AFTER) or tree.kill() else "it outlived SIGKILL, so it is stuck in the kernel"

    def _is_anothers(self, pid: int) -> bool:
        """Read afresh. What it started through sudo or a scheduler is no part of it."""
        return procfs.real_uid("/", pid) != self._holder.owner.uid or bool(Workloads().of(pid).scheduler)

    def _memory_held(self, snapshot: Snapshot) -> int | None:
        """The driver goes on listing it for a fork that has its device open, or else counts the memory as no one's."""
        gpus, held = {gpu.uuid: gpu for gpu in snapshot.gpus}, 0
        for hold in self._holder.holds:
            gpu, size = gpus.get(hold.gpu.uuid), hold.process.memory or 1
            if not gpu or gpu.unattributed_memory is None:
                return None
            listed = any(process.pid == self._holder.pid for process in gpu.processes or ())
            if listed or gpu.unattributed_memory - (hold.gpu.unattributed_memory or 0) > size / 2:
                held += size
        return held
