"""The MIG devices of a GPU, listed afresh at every sample because they can be re-sliced at any time."""

from collections.abc import Iterable
from typing import Any

import pynvml

from gpuwarden.host.owners import Owners
from gpuwarden.model import MigDevice, Moment, Process
from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.processes import Entry, describe, read_entries, read_memory
from gpuwarden.nvidia.profiling import Profiler


class MigReader:
    def __init__(self, card: GuardedHandle, owners: Owners, profiling: bool) -> None:
        self._card, self._owners, self._profiling = card, owners, profiling
        self._capacity: int | None = None
        self._placements: dict[str, int | None] = {}
        self._profilers: dict[tuple[int, str], Profiler] = {}

    def read(self, now: Moment, slow: bool) -> tuple[MigDevice, ...] | None:
        found = self._card.read("mig_devices", self._list)
        if found is None:
            return None
        lists: list[dict[int, Entry] | None] = [read_entries(self._card, handle) for handle, _ in found]
        owners = self._owners.of({pid for entries in lists for pid in entries or ()})
        self._follow([device for _, device in found] if self._profiling else [])
        self._placements = {device.uuid: self._placement(device) for _, device in found}
        activity = {instance: profiler.read(now, slow) for (instance, _), profiler in self._profilers.items()}
        return tuple(
            device._replace(
                memory=read_memory(self._card, handle, "mig_memory"),
                processes=None if entries is None else describe(entries, owners, device.gpu_instance),
                readings=activity.get(device.gpu_instance, {}),
                placement=self._placements[device.uuid],
            )
            for (handle, device), entries in zip(found, lists, strict=True)
        )

    def close(self) -> None:
        self._follow([])

    def _list(self) -> list[tuple[Any, MigDevice]]:
        parent = self._card.handle
        self._capacity = self._capacity or pynvml.nvmlDeviceGetMaxMigDeviceCount(parent)
        found = []
        for slot in range(self._capacity):
            try:
                handle = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(parent, slot)
                uuid, profile = pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle).partition("MIG ")[2]
                instances = pynvml.nvmlDeviceGetGpuInstanceId(handle), pynvml.nvmlDeviceGetComputeInstanceId(handle)
                share = _slices(profile) / self._capacity
                found.append((handle, MigDevice(uuid, profile, *instances, memory=None, processes=None, share=share)))
            except pynvml.NVMLError as error:
                if code_of(error) not in (pynvml.NVML_ERROR_NOT_FOUND, pynvml.NVML_ERROR_NO_PERMISSION):
                    raise
        return found

    def _placement(self, device: MigDevice) -> int | None:
        def read() -> int:
            instance = pynvml.nvmlDeviceGetGpuInstanceById(self._card.handle, device.gpu_instance)
            return int(pynvml.nvmlGpuInstanceGetInfo(instance).placement.start)

        known = self._placements.get(device.uuid)
        return self._card.try_read("mig_placement", read) if known is None else known

    def _follow(self, devices: Iterable[MigDevice]) -> None:
        """Keep a profiler for each GPU instance. An instance's number is reused, so the UUID is part of the key."""
        keys = {device.gpu_instance: device.uuid for device in devices}.items()
        for key in self._profilers.keys() - keys:
            self._profilers.pop(key).close()
        for key in keys - self._profilers.keys():
            self._profilers[key] = Profiler(self._card, key[0])


def _slices(profile: str) -> int:
    """The first number: 3 in `3g.40gb`, and 1 in `1c.3g.40gb`, a compute instance of that."""
    return int(profile[0]) if profile[:1].isdecimal() else 1


def processes_of(devices: Iterable[MigDevice] | None) -> tuple[Process, ...] | None:
    """One entry for each pid, even if it uses several devices."""
    if devices is None:
        return None
    by_pid: dict[int, Process] = {}
    for device in devices:
        if device.processes is None:
            return None
        for process in device.processes:
            if other := by_pid.get(process.pid):
                memory = None if other.memory is None or process.memory is None else other.memory + process.memory
                process = other._replace(memory=memory)
            by_pid[process.pid] = process
    return tuple(by_pid.values())
