"""Takes snapshots of the host, in the calling process."""

import time
from contextlib import suppress
from functools import partial

import pynvml

from gpuwarden.driver import Needs, runner, timed_out
from gpuwarden.driver.backend import Backend
from gpuwarden.driver.card import DriverGone, fault_of
from gpuwarden.driver.lane import STUCK, Lane
from gpuwarden.driver.runner import Job, Step
from gpuwarden.driver.users import UserNames
from gpuwarden.model import Fault, Gpu, Snapshot

# The rest of the timeout is for the answer to reach whoever waits for the whole snapshot.
_SHARE_OF_TIMEOUT = 0.8
# GPUs are read in turn, since threads that run together spend CPU on the interpreter's lock. A slow one is overtaken.
_HEAD_START = 0.02


class Sampler:
    def __init__(self, needs: Needs, backend: Backend) -> None:
        self._needs, self._backend = needs, backend
        self._names = UserNames()
        self._lanes: list[Lane] = []
        self._initialised = False
        self._driver: tuple[str, str, int] | None = None  # its version, CUDA's, and the number of GPUs
        self._samples = 0

    @property
    def stuck(self) -> bool:
        return any(lane.busy for lane in self._lanes)

    def sample(self) -> Snapshot:
        return runner.run(self.sampling())

    def sampling(self, brief: bool = False) -> Job[Snapshot]:
        """A `brief` sample leaves constants and costly readings, which are most of a first one's time, to the next."""
        taken, started = self._backend.now(), time.monotonic()
        try:
            driver_version, cuda_version, _ = self._connect()
        except DriverGone as error:
            return Snapshot(taken, fault=error.args[0])
        except Exception as error:
            return Snapshot(taken, fault=fault_of(error))
        self._names.start_sample()
        gpus = yield from self._read_gpus(started + self._needs.timeout * _SHARE_OF_TIMEOUT, brief)
        denied = tuple(gpu.index for gpu in gpus if self._lanes[gpu.index].denied)
        gpus = [gpu for gpu in gpus if gpu.index not in denied]
        fault = next((lane.driver_fault for lane in self._lanes if lane.driver_fault), None)
        if not fault and gpus and all(gpu.fault == STUCK for gpu in gpus):
            fault = timed_out(self._needs)
        if fault:
            gpus = [gpu.down(fault.message)._replace(xids=gpu.xids) for gpu in gpus]
        return Snapshot(taken, time.monotonic() - started, fault, driver_version, cuda_version, tuple(gpus), denied)

    def close(self) -> None:
        """Let go of the GPUs, once every call in progress has ended."""
        while self._lanes:
            self._lanes.pop().close()
        if self._initialised:
            with suppress(pynvml.NVMLError):
                self._backend.stop()
        self._initialised, self._driver = False, None

    def _connect(self) -> tuple[str, str, int]:
        if not self._initialised:
            self._backend.start()
            self._initialised = True
        self._samples += 1
        if self._driver is None:
            version, _, count = self._driver = self._describe_driver()
            self._lanes = [Lane(index, self._backend, self._needs, self._names, version) for index in range(count)]
        elif self._samples % self._needs.slow_every == 0 and not self.stuck and self._describe_driver() != self._driver:
            # NVML cannot be unloaded, so only a new process can use a new driver.
            raise DriverGone(Fault(pynvml.NVML_ERROR_UNINITIALIZED, "the driver or its set of GPUs has changed"))
        return self._driver

    def _describe_driver(self) -> tuple[str, str, int]:
        nvml, cuda_version = self._backend.nvml, ""
        try:
            cuda = nvml.nvmlSystemGetCudaDriverVersion()
            cuda_version = f"{cuda // 1000}.{cuda % 1000 // 10}"
        except pynvml.NVMLError:
            pass  # a container may be given NVML without CUDA
        return nvml.nvmlSystemGetDriverVersion(), cuda_version, nvml.nvmlDeviceGetCount()

    def _read_gpus(self, deadline: float, brief: bool) -> Job[list[Gpu]]:
        asked = []
        for lane in self._lanes:
            asked.append(lane.claim())
            if asked[-1]:
                # Someone is waiting for the first sample, so there time counts for more than CPU.
                together = self._samples == 1 and lane is not self._lanes[-1]
                head_start = min(_HEAD_START, (deadline - time.monotonic()) / (2 * len(self._lanes)))
                yield Step(partial(lane.read, brief), 0 if together else head_start)
        # An answer to an earlier request is stale, so a lane that was still busy counts as stuck.
        return [
            lane.result(answered=was_asked and lane.wait(deadline - time.monotonic()))
            for lane, was_asked in zip(self._lanes, asked, strict=True)
        ]
