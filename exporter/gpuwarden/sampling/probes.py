"""Constants that need a heavy library, read once in short-lived processes and added to every snapshot."""

import time
from typing import Any

from gpuwarden.backoff import Backoff
from gpuwarden.model import Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.child import Child

_TIME_LIMIT = 120  # cuInit wakes every GPU, which takes seconds each without persistence mode


class Probe:
    def __init__(self, task: str) -> None:
        self._task = task
        self._child: Child | None = None
        self._ended: Child | None = None
        self._subject: object = None
        self._give_up_at = 0.0
        self._retry = Backoff(first=5, longest=300)
        self._wanted = False
        self.result: Any = None
        self.error: str | None = None

    def start(self, subject: object) -> bool:
        """Start reading if there is no result for this `subject` yet, and say whether that was so."""
        if subject != self._subject and not self._child:
            self._subject, self._wanted = subject, True
            self._retry.reset()
        self._wanted = self._wanted or self._retry.due()
        if self._child or not self._wanted:
            return False
        if self._ended and self._ended.alive:  # stuck in the kernel, where another would only join it
            return False
        self._child, self._give_up_at = Child(self._task), time.monotonic() + _TIME_LIMIT
        return True

    def collect(self, deadline: float) -> None:
        if not self._child:
            return
        try:
            answer = self._child.receive(deadline)
        except EOFError as error:
            answer = f"its process ended: {error}"
        except TimeoutError:
            if time.monotonic() < self._give_up_at:
                return
            answer = "no answer"
        self._child.wait(0.2)
        self.close()
        self._wanted = False
        if isinstance(answer, str):
            self.error = answer
            self._retry.note()
        else:
            self.result, self.error = answer, None

    def close(self) -> None:
        if self._child:
            self._child.end(grace=0.5)
            self._ended, self._child = self._child, None


class Probes:
    def __init__(self, plan: ReadingPlan) -> None:
        self._timeout = plan.timeout
        self._probes: dict[str, Probe] = {task: Probe(task) for task in ("cuda", "opencl") if task in plan.collectors}

    def complete(self, snapshot: Snapshot, wait: bool) -> Snapshot:
        """With `wait`, a probe that starts now gets the timeout to answer; else a later snapshot has its result."""
        cuda, opencl = self._probes.get("cuda"), self._probes.get("opencl")
        # CUDA's answer changes with the driver, and with which GPUs work and are whole.
        usable = [gpu.uuid for gpu in snapshot.gpus if gpu.up and not gpu.mig_enabled]
        started = [cuda and usable and cuda.start((snapshot.driver_version, usable)), opencl and opencl.start("once")]
        deadline = time.monotonic() + (self._timeout if wait and any(started) else 0)
        for probe in self._probes.values():
            probe.collect(deadline)
        if cuda and cuda.result:
            gpus = (
                gpu._replace(cuda=cuda.result.get(gpu.uuid, {})) if gpu.uuid in usable else gpu for gpu in snapshot.gpus
            )
            snapshot = snapshot._replace(gpus=tuple(gpus))
        failures = {task: probe.error for task, probe in self._probes.items() if probe.error}
        return snapshot._replace(opencl=opencl.result if opencl else None, failures=failures)

    def close(self) -> None:
        for probe in self._probes.values():
            probe.close()
