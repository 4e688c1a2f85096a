"""What needs a heavy library, read once in short-lived processes and added to every snapshot."""

import pickle
import time
from typing import Any

from gpuwarden.backoff import Backoff
from gpuwarden.model import CRASHED, TIMED_OUT, Fault, Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.child import Child

_TIME_LIMIT = 120  # cuInit wakes every GPU, which takes seconds each without persistence mode


class Probe:
    def __init__(self, task: str) -> None:
        self._task = task
        self._child: Child | None = None
        self._ended: Child | None = None
        self._circumstances: object = None
        self._give_up_at = 0.0
        self._retry = Backoff(first=5, longest=300)
        self._wanted = False
        self.result: Any = None
        self.fault: Fault | None = None

    def start(self, subject: object, circumstances: object) -> bool:
        """Start reading if there is no result under these `circumstances` yet, and say whether that was so."""
        if circumstances != self._circumstances and not self._child:
            self._circumstances, self._wanted = circumstances, True
            self._retry.reset()
        self._wanted = self._wanted or self._retry.due()
        if self._child or not self._wanted:
            return False
        if self._ended and self._ended.alive:  # stuck in the kernel, where another would only join it
            return False
        try:
            self._child, self._give_up_at = Child(self._task), time.monotonic() + _TIME_LIMIT
        except OSError as error:
            self._conclude(Fault(CRASHED, f"its process cannot start: {error.strerror}"))
            return False
        self._child.send(pickle.dumps(subject))
        return True

    def collect(self, deadline: float) -> None:
        if not self._child:
            return
        try:
            answer = self._child.receive(deadline)
        except EOFError as error:
            answer = Fault(CRASHED, f"its process ended: {error}")
        except TimeoutError:
            if time.monotonic() < self._give_up_at:
                return
            answer = Fault(TIMED_OUT, "no answer")
        self._child.wait(0.2)
        self.close()
        self._conclude(answer)

    def close(self, grace: float = 0.5) -> None:
        if self._child:
            self._child.end(grace)
            self._ended, self._child = self._child, None

    def _conclude(self, answer: object) -> None:
        self._wanted = False
        if isinstance(answer, Fault):
            self.fault = answer
            self._retry.note()
        else:
            self.result, self.fault = answer, None


class Probes:
    def __init__(self, plan: ReadingPlan) -> None:
        self._plan = plan
        self._cuda, self._opencl = Probe("cuda"), Probe("opencl")

    def complete(self, snapshot: Snapshot, deadline: float = 0.0) -> Snapshot:
        """A probe that starts now has until the deadline to answer. Otherwise a later snapshot has its result."""
        cuda, opencl, collectors = self._cuda, self._opencl, self._plan.collectors
        usable = [gpu.uuid for gpu in snapshot.gpus if gpu.up and not gpu.mig_enabled and not gpu.needs_reset]
        unready = [gpu.uuid for gpu in snapshot.gpus if gpu.fabric_ready is False]
        # Some healthy hosts leave their fabric unready too, so NVML only gives cause to ask CUDA.
        ask_cuda = usable and ("cuda" in collectors or unready or cuda.fault)
        started = [
            ask_cuda and cuda.start(usable, circumstances=(snapshot.driver_version, usable, unready)),
            "opencl" in collectors and opencl.start(subject=None, circumstances="once"),
        ]
        for probe in cuda, opencl:
            probe.collect(deadline if any(started) else 0.0)
        gpus = snapshot.gpus
        if cuda.result and "cuda" in collectors:
            gpus = tuple(
                gpu._replace(cuda=cuda.result.get(gpu.uuid, {})) if gpu.uuid in usable else gpu for gpu in gpus
            )
        faults = {"cuda": cuda.fault if usable else None, "opencl": opencl.fault}
        return snapshot._replace(
            gpus=gpus,
            opencl=opencl.result,
            failures={task: fault.message for task, fault in faults.items() if fault},
            cuda_error=faults["cuda"].code if faults["cuda"] else None,
        )

    def close(self, grace: float = 0.5) -> None:
        self._cuda.close(grace)
        self._opencl.close(grace)
