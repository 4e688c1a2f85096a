"""Puts one GPU's readings together."""

from collections.abc import Mapping
from contextlib import suppress

import pynvml

from gpuwarden.driver import Needs
from gpuwarden.driver.activity import ActivityMeter
from gpuwarden.driver.backend import Backend
from gpuwarden.driver.card import Card, GpuGone
from gpuwarden.driver.mig import MigReader, processes_of
from gpuwarden.driver.owners import Owners
from gpuwarden.driver.processes import describe, read_entries, read_memory
from gpuwarden.driver.profiling import Profiler, has_gpm
from gpuwarden.driver.readings import COLDEST, HOTTEST
from gpuwarden.driver.telemetry import Telemetry
from gpuwarden.driver.utilization import UtilizationMeter
from gpuwarden.model import ComputeMode, Gpu, Moment, Reading

# 1 is the retired exclusive-thread mode, which drivers treat as exclusive-process.
_MODES = ComputeMode.DEFAULT, ComputeMode.EXCLUSIVE_PROCESS, ComputeMode.PROHIBITED, ComputeMode.EXCLUSIVE_PROCESS


class MigSwitched(Exception):
    """What a card supports changes with its MIG mode, so it needs a new Device."""


class Device:
    """A GPU, from when it answers until it is lost or its MIG mode changes."""

    def __init__(self, card: Card, backend: Backend, needs: Needs, owners: Owners, driver_version: str) -> None:
        self.card, self._backend, self._needs, self._owners = card, backend, needs, owners
        self._samples = 0
        self._mig_enabled = self._read_mig_mode()
        self._doubt_mig_mode = "mig_mode" in card.failures
        profiling = "gpm" in needs.collectors and has_gpm(card)
        self._mig = MigReader(card, owners, profiling) if self._mig_enabled else None
        self._profiler = Profiler(card) if profiling and not self._mig else None
        collectors = needs.collectors - {"pcie-throughput"} if self._profiler else needs.collectors
        self._telemetry = Telemetry(card, collectors, driver_version)
        self.utilization = UtilizationMeter(card, self._profiler)
        self._activity = ActivityMeter(card)

    def read(self, identity: Gpu, brief: bool) -> Gpu:
        card, now = self.card, self._backend.now()
        slow = not brief and self._samples % self._needs.slow_every == 0
        if self._samples and (slow or self._mig_enabled or self._doubt_mig_mode):
            self._check_mig_mode()
        self._samples += not brief
        gpu = self._read_core(identity, now, slow)
        readings = self._telemetry.read(slow)
        utilization, processes = None, gpu.processes
        if not self._mig:
            if self._wants_utilization(gpu):
                utilization = self.utilization.read(now)
            if self._needs.process_detail and processes is not None:
                processes = self._activity.annotate(now, processes, utilization, self._mean_tells_all(gpu, readings))
        if self._profiler:
            readings |= self._profiler.read(now, slow)
        # Switching MIG on takes readings away, so that is the moment to look, at no cost to other samples.
        self._doubt_mig_mode = bool(card.newly_unsupported) or "mig_mode" in card.failures
        gpu = gpu._replace(utilization=utilization, processes=processes, readings=readings)
        return self._with_troubles(gpu) if card.failures or card.newly_unsupported else gpu

    def close(self) -> None:
        if part := self._mig or self._profiler:
            with suppress(pynvml.NVMLError):
                part.close()

    def _read_core(self, identity: Gpu, now: Moment, slow: bool) -> Gpu:
        card, nvml, handle = self.card, self.card.nvml, self.card.handle
        temperature = card.read(
            "temperature",
            lambda: nvml.nvmlDeviceGetTemperatureV(handle, pynvml.NVML_TEMPERATURE_GPU),
            lambda: nvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU),
        )
        mode = card.read("compute_mode", lambda: _MODES[nvml.nvmlDeviceGetComputeMode(handle)])
        memory = read_memory(card, handle)
        if self._mig:
            mig_devices = self._mig.read(now, slow)
            processes = processes_of(mig_devices)
        else:
            mig_devices, entries = None, read_entries(card, handle)
            processes = None if entries is None else describe(entries, self._owners.of(entries))
        # A lost GPU answers "unknown error" as often as "lost".
        if temperature is None and mode is None and memory is None and processes is None:
            raise GpuGone(next(iter(card.failures.values()), "it gives no readings"))
        return identity._replace(
            temperature=temperature if temperature is not None and COLDEST <= temperature <= HOTTEST else None,
            compute_mode=mode,
            memory=memory,
            processes=processes,
            hidden=self._backend.hides_processes(),
            mig_enabled=self._mig_enabled,
            mig_devices=mig_devices,
        )

    def _with_troubles(self, gpu: Gpu) -> Gpu:
        card = self.card
        failures = {key.partition(":")[0]: reason for key, reason in card.failures.items()}
        unsupported = {key.partition(":")[0] for key in card.newly_unsupported}.difference(gpu.readings)
        card.failures, card.newly_unsupported = {}, []
        return gpu._replace(failures=failures, unsupported=tuple(sorted(unsupported)))

    def _read_mig_mode(self) -> bool | None:
        return self.card.read("mig_mode", lambda: bool(self.card.nvml.nvmlDeviceGetMigMode(self.card.handle)[0]))

    def _check_mig_mode(self) -> None:
        if self._read_mig_mode() not in (None, self._mig_enabled):
            raise MigSwitched

    def _wants_utilization(self, gpu: Gpu) -> bool:
        wanted = self._needs.utilization
        return wanted == "all" or (wanted == "occupied" and not all(slot.free for slot in gpu.slots or ()))

    def _mean_tells_all(self, gpu: Gpu, readings: Mapping[str, Reading]) -> bool:
        video = readings.get("encoder_activity_ratio") or readings.get("decoder_activity_ratio")
        return "activity" in self._needs.collectors and not video and not gpu.hidden
