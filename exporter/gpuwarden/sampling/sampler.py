"""Takes snapshots of the host, in the calling process."""

import time
from contextlib import suppress

import pynvml

from gpuwarden.host.users import UserNames
from gpuwarden.model import Fault, Gpu, Snapshot, timed_out
from gpuwarden.nvidia.errors import DriverGone, fault_of
from gpuwarden.nvidia.library import NvmlLibrary
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.gpu_lifecycle import STUCK, GpuLifecycle

# The rest of the timeout is for the answer to reach whoever waits for the whole snapshot.
_SHARE_OF_TIMEOUT = 0.8
# GPUs are read in turn, since threads that run together spend CPU on the interpreter's lock. A slow one is overtaken.
_HEAD_START = 0.02
# Each further group of this many GPUs starts its costly readings a sample later, so that no sample has them all.
_COSTLY_TOGETHER = 16
_LOST_ACCESS = Fault(
    pynvml.NVML_ERROR_UNKNOWN,
    "NVML does not start (Unknown Error); a container loses its GPUs so at `systemctl daemon-reload`: restart it",
    lost_access=True,
)


class Sampler:
    def __init__(self, plan: ReadingPlan, library: NvmlLibrary) -> None:
        self._plan, self._library, self._machine = plan, library, library.machine
        self._names = UserNames()
        self._exporting = plan.process_detail and bool(plan.collectors)  # only the exporter has a log
        self._allocations = self._machine.allocations(self._names, plan.for_own_job, explain=self._exporting)
        self._gpus: list[GpuLifecycle] = []
        self._started = False
        self._driver: tuple[str, str, int] | None = None  # its version, CUDA's, and the number of GPUs
        self._samples = 0

    @property
    def stuck(self) -> bool:
        return any(gpu.busy for gpu in self._gpus)

    def sample(self, brief: bool = False) -> Snapshot:
        """A `brief` sample leaves constants and costly readings, which are most of a first one's time, to the next."""
        taken, started = self._machine.now(), time.monotonic()
        try:
            driver_version, cuda_version, _ = self._connect()
        except DriverGone as error:
            return Snapshot(taken, fault=error.args[0])
        except Exception as error:
            refused = isinstance(error, pynvml.NVMLError) and error.value == pynvml.NVML_ERROR_UNKNOWN
            return Snapshot(taken, fault=_LOST_ACCESS if refused and not self._started else fault_of(error))
        self._names.start_sample()
        gpus = self._read_gpus(started + self._plan.timeout * _SHARE_OF_TIMEOUT, brief)
        denied = tuple(gpu.index for gpu in gpus if self._gpus[gpu.index].denied)
        gpus = [gpu for gpu in gpus if gpu.index not in denied]
        fault = next((gpu.driver_fault for gpu in self._gpus if gpu.driver_fault), None)
        if not fault and gpus and all(gpu.fault == STUCK for gpu in gpus):
            fault = timed_out(self._plan.timeout)
        if fault:
            gpus = [gpu.down(fault.message)._replace(xids=gpu.xids) for gpu in gpus]
        else:
            gpus = list(self._allocations.add_to(gpus))
        return Snapshot(taken, time.monotonic() - started, fault, driver_version, cuda_version, tuple(gpus), denied)

    def last_xids(self) -> Snapshot:
        """Only the Xids since the last sample, for a process that is about to be replaced."""
        return Snapshot(self._machine.now(), gpus=tuple(gpu.result(answered=False) for gpu in self._gpus))

    def close(self) -> None:
        """Let go of the GPUs, once every call in progress has ended."""
        while self._gpus:
            self._gpus.pop().close()
        if self._started:
            self._library.stop()
        self._started, self._driver = False, None

    def _connect(self) -> tuple[str, str, int]:
        if not self._started:
            self._library.start()
            self._started = True
        self._samples += 1
        if self._driver is None:
            version, _, count = self._driver = _describe_driver()
            self._gpus = [
                GpuLifecycle(index, self._machine, self._plan, self._names, version) for index in range(count)
            ]
        elif self._samples % self._plan.slow_every == 0 and not self.stuck and _describe_driver() != self._driver:
            # NVML cannot be unloaded, so only a new process can use a new driver.
            raise DriverGone(Fault(pynvml.NVML_ERROR_UNINITIALIZED, "the driver or its set of GPUs has changed"))
        return self._driver

    def _read_gpus(self, deadline: float, brief: bool) -> list[Gpu]:
        asked = []
        for index, gpu in enumerate(self._gpus):
            group = index // _COSTLY_TOGETHER
            asked.append(gpu.ask(brief or (self._exporting and group > 0 and self._samples <= group + 1)))
            # Someone is waiting for the first sample, so there time counts for more than CPU.
            if asked[-1] and self._samples > 1:
                gpu.wait(min(_HEAD_START, (deadline - time.monotonic()) / (2 * len(self._gpus))))
        # An answer to an earlier request is stale, so a GPU that was still busy counts as stuck.
        return [
            gpu.result(answered=was_asked and gpu.wait(deadline - time.monotonic()))
            for gpu, was_asked in zip(self._gpus, asked, strict=True)
        ]


def _describe_driver() -> tuple[str, str, int]:
    cuda_version = ""
    with suppress(pynvml.NVMLError):  # a container may be given NVML without CUDA
        cuda = pynvml.nvmlSystemGetCudaDriverVersion()
        cuda_version = f"{cuda // 1000}.{cuda % 1000 // 10}"
    return pynvml.nvmlSystemGetDriverVersion(), cuda_version, pynvml.nvmlDeviceGetCount()
