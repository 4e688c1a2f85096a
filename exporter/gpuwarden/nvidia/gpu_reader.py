"""Puts one GPU's readings together."""

import ctypes
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pynvml

from gpuwarden.host.machine import Machine
from gpuwarden.host.owners import Owners
from gpuwarden.model import ComputeMode, Gpu, Moment, Reading
from gpuwarden.nvidia import nvlinks
from gpuwarden.nvidia.activity import ActivityMeter
from gpuwarden.nvidia.card_limits import CardLimits
from gpuwarden.nvidia.errors import GpuGone
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.hand_overs import HandOvers
from gpuwarden.nvidia.light_work import LightWork
from gpuwarden.nvidia.mig import MigReader, processes_of
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.nvidia.processes import describe, read_entries, read_memory
from gpuwarden.nvidia.profiling import Profiler, has_gpm
from gpuwarden.nvidia.readings import COLDEST, HOTTEST
from gpuwarden.nvidia.telemetry import Telemetry
from gpuwarden.nvidia.utilization import BUFFER_REACH, UtilizationMeter
from gpuwarden.policy.work import explains
from gpuwarden.units import MIB

_MODES = {
    pynvml.NVML_COMPUTEMODE_DEFAULT: ComputeMode.DEFAULT,
    pynvml.NVML_COMPUTEMODE_EXCLUSIVE_THREAD: ComputeMode.EXCLUSIVE_PROCESS,  # retired, and drivers treat it so
    pynvml.NVML_COMPUTEMODE_PROHIBITED: ComputeMode.PROHIBITED,
    pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS: ComputeMode.EXCLUSIVE_PROCESS,
}
_NEARLY_EMPTY = 64 * MIB  # less than any context takes


class MigSwitched(Exception):
    """What a card supports changes with its MIG mode, so it needs a new GpuReader."""


class GpuReader:
    """Reads a GPU, from when it answers until it is lost or its MIG mode changes."""

    def __init__(
        self, card: GuardedHandle, machine: Machine, plan: ReadingPlan, owners: Owners, driver_version: str
    ) -> None:
        self.card, self._machine, self._plan, self._owners = card, machine, plan, owners
        self._samples = 0
        self._placement: dict[str, Any] = {}
        self._mig_enabled = self._read_mig_mode()
        self._doubt_mig_mode = "mig_mode" in card.failures
        profiling = "gpm" in plan.collectors and has_gpm(card)
        self._mig = MigReader(card, owners, profiling) if self._mig_enabled else None
        self._profiler = Profiler(card) if profiling and not self._mig else None
        collectors = plan.collectors - {"pcie-throughput"} if self._profiler else plan.collectors
        self._telemetry = Telemetry(card, collectors, driver_version, plan.fitness)
        self._limits = CardLimits(card, thresholds="cooling" in collectors)
        self._fabric_ready: bool | None = None
        self._memory_is_numa: bool | None = None
        self.utilization = UtilizationMeter(card, self._profiler, plan.spot)
        self.hand_overs = HandOvers(card, owners)
        self._activity = ActivityMeter(card, plan.spot)
        self._light_work = LightWork(self._profiler) if self._profiler else None

    def read(self, identity: Gpu, brief: bool) -> Gpu:
        card, now = self.card, self._machine.now()
        slow = not brief and self._samples % self._plan.slow_every == 0
        if self._samples and (slow or self._mig_enabled or self._doubt_mig_mode):
            self._check_mig_mode()
        self._samples += not brief
        if slow:  # only some calls may say that it needs a reset, so that holds until all have been made again
            card.needs_reset = False
            self._fabric_ready = card.try_read("fabric", self._read_fabric)
        gpu = self._read_core(identity, now, slow)
        if self._plan.capability or self._plan.topology:
            from gpuwarden.nvidia.topology import read_placement  # few requests need it

            self._placement = self._placement or read_placement(card, self._plan)
            gpu = gpu._replace(**self._placement)
        readings = self._telemetry.read(slow)
        self._limits.apply(readings, gpu.temperature, slow)
        if slow and isinstance(links := readings.get("nvlink_up"), dict) and not all(links.values()):
            links |= dict.fromkeys(nvlinks.asleep(card, [link for link, up in links.items() if not up]), True)
        if self._mig:
            gpu = gpu._replace(watched=BUFFER_REACH)
        elif self._wants_utilization(gpu):
            gpu = self._with_activity(gpu, now, readings, slow)
        if self._profiler:
            readings |= self._profiler.means
        # Switching MIG on takes readings away, so that is the moment to look, at no cost to other samples.
        self._doubt_mig_mode = bool(card.newly_unsupported) or "mig_mode" in card.failures
        gpu = gpu._replace(readings=readings, needs_reset=card.needs_reset)
        return self._with_troubles(gpu) if card.failures or card.newly_unsupported else gpu

    def close(self) -> None:
        if part := self._mig or self._profiler:
            with suppress(pynvml.NVMLError):
                part.close()

    def _read_core(self, identity: Gpu, now: Moment, slow: bool) -> Gpu:
        card, handle = self.card, self.card.handle
        temperature = card.read(
            "temperature",
            lambda: pynvml.nvmlDeviceGetTemperatureV(handle, pynvml.NVML_TEMPERATURE_GPU),
            lambda: pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU),
        )
        mode = card.read("compute_mode", lambda: _MODES[pynvml.nvmlDeviceGetComputeMode(handle)])
        memory = read_memory(card, handle)
        if self._mig:
            mig_devices = self._mig.read(now, slow)
            processes = processes_of(mig_devices)
        else:
            mig_devices, entries = None, read_entries(card, handle)
            processes = None if entries is None else describe(entries, self._owners.of(entries))
        # A lost GPU answers "unknown error" as often as "lost". One that lacks these readings has not failed.
        silent = temperature is None and mode is None and memory is None and processes is None
        if silent and card.failures and not card.needs_reset:
            raise GpuGone(next(iter(card.failures.values())))
        if self._memory_is_numa is None and memory and memory.used >= _NEARLY_EMPTY:
            self._memory_is_numa = card.try_read("numa_node", lambda: pynvml.nvmlDeviceGetNumaNodeId(handle) >= 0)
        return identity._replace(
            temperature=temperature if temperature is not None and COLDEST <= temperature <= HOTTEST else None,
            compute_mode=mode,
            memory=memory,
            processes=processes,
            hidden=self._machine.hides_processes(),
            mig_enabled=self._mig_enabled,
            mig_devices=mig_devices,
            fabric_ready=self._fabric_ready,
            memory_is_numa=bool(self._memory_is_numa),
        )

    def _read_fabric(self) -> bool:
        info = pynvml.c_nvmlGpuFabricInfo_t()
        pynvml.nvmlDeviceGetGpuFabricInfo(self.card.handle, ctypes.byref(info))
        if info.state == pynvml.NVML_GPU_FABRIC_STATE_NOT_SUPPORTED:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return bool(info.state == pynvml.NVML_GPU_FABRIC_STATE_COMPLETED and info.status == pynvml.NVML_SUCCESS)

    def _with_troubles(self, gpu: Gpu) -> Gpu:
        card = self.card
        failures = {key.partition(":")[0]: reason for key, reason in card.failures.items()}
        unsupported = {key.partition(":")[0] for key in card.newly_unsupported}.difference(gpu.readings)
        card.failures, card.newly_unsupported = {}, []
        return gpu._replace(failures=failures, unsupported=tuple(sorted(unsupported)))

    def _read_mig_mode(self) -> bool | None:
        modes = self.card.read("mig_mode", lambda: pynvml.nvmlDeviceGetMigMode(self.card.handle))
        if modes is None:
            return None
        current, _pending = modes
        return bool(current)

    def _check_mig_mode(self) -> None:
        if self._read_mig_mode() not in (None, self._mig_enabled):
            raise MigSwitched

    def _wants_utilization(self, gpu: Gpu) -> bool:
        empty = not gpu.processes and gpu.memory is not None and gpu.memory.used < _NEARLY_EMPTY
        return self._plan.utilization == "all" or (self._plan.utilization == "in_use" and not empty)

    def _with_activity(self, gpu: Gpu, now: Moment, readings: Mapping[str, Reading], slow: bool) -> Gpu:
        mean, processes = self.utilization.read(now), gpu.processes
        if not self._plan.process_detail:
            return gpu._replace(utilization=mean)
        looks = self.hand_overs.conclude(now, processes)
        if processes is not None:
            video = readings.get("encoder_activity_ratio") or readings.get("decoder_activity_ratio")
            # A spot reading misses most of the time, the video engines are not in the mean, and hidden processes are.
            whole = self.utilization.buffered and "activity" in self._plan.collectors and not video and not gpu.hidden
            processes = self._activity.annotate(now, processes, mean if whole else None, check=bool(looks))
            if mean and not gpu.hidden and not explains(sum(p.utilization or 0 for p in processes), mean.ratio):
                self.hand_overs.suspect(now)
        if self._light_work:
            annotated = self._light_work.annotate(now, processes or (), quiet=bool(mean and not mean.ratio), slow=slow)
            processes = processes and annotated
        work = self.utilization.timeline(now) if looks else ()
        return gpu._replace(
            utilization=mean, processes=processes, watched=self._activity.watched, looks=looks, work=work
        )
