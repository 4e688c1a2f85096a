"""The processes and memory of a GPU or MIG device."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pynvml

from gpuwarden.model import Memory, Owner, Process
from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.policy.holders import kind_of

_IMPOSSIBLE_BYTES = 2**50

# By the word in NVML's function, with the name that a failure is counted under.
_LISTS = {"Graphics": "graphics_processes", "Compute": "compute_processes", "MPSCompute": "mps_client_processes"}


class Entry(NamedTuple):
    lists: tuple[str, ...] = ()
    memory: int | None = None


def read_memory(card: GuardedHandle, handle: Any, reading: str = "memory") -> Memory | None:
    # Version 1 is for drivers from before 510: later ones count reserved memory as used in it.
    info = card.read(
        reading,
        lambda: pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2),
        lambda: pynvml.nvmlDeviceGetMemoryInfo(handle),
    )
    if info is None:
        return None
    memory = Memory(info.total, info.used, info.free, getattr(info, "reserved", None))
    return memory if 0 < memory.total < _IMPOSSIBLE_BYTES and max(memory.used, memory.free) <= memory.total else None


def read_entries(card: GuardedHandle, handle: Any) -> dict[int, Entry] | None:
    """By pid. None unless the list is known to be whole."""
    entries: dict[int, Entry] = {}
    for name, reading in _LISTS.items():
        if name == "MPSCompute" and not entries:  # its clients are in the compute list too
            break
        records = _read_list(card, handle, name, reading)
        if records is None and (name == "Compute" or reading in card.failures):
            return None
        for record in records or ():
            known, size = entries.get(record.pid, Entry()), record.usedGpuMemory
            memory = known.memory if size is None or size >= _IMPOSSIBLE_BYTES else max(size, known.memory or 0)
            entries[record.pid] = Entry((*known.lists, name), memory)
    return entries


def read_compute_pids(card: GuardedHandle) -> set[int] | None:
    records = _read_list(card, card.handle, "Compute", _LISTS["Compute"])
    return None if records is None else {record.pid for record in records}


def describe(
    entries: Mapping[int, Entry], owners: Mapping[int, Owner], gpu_instance: int | None = None
) -> tuple[Process, ...]:
    processes = []
    for pid, (lists, memory) in entries.items():
        draws, computes, owner = "Graphics" in lists, set(lists) != {"Graphics"}, owners[pid]
        kind = kind_of(
            draws=draws, computes=computes, mps_client="MPSCompute" in lists, memory=memory, command=owner.command
        )
        processes.append(Process(pid, kind, owner, memory, gpu_instance=gpu_instance, computes=computes))
    return tuple(processes)


def _read_list(card: GuardedHandle, handle: Any, name: str, reading: str) -> list[Any] | None:
    def fetch(version: int, retries: int = 2) -> list[Any]:
        try:
            return list(getattr(pynvml, f"nvmlDeviceGet{name}RunningProcesses_v{version}")(handle))
        except pynvml.NVMLError as error:
            if code_of(error) != pynvml.NVML_ERROR_INSUFFICIENT_SIZE or not retries:
                raise
        return fetch(version, retries - 1)  # the list grew between its two calls

    # Early R535 drivers scramble the records of version 3, and report success.
    return card.read(reading, lambda: fetch(2), lambda: fetch(3))
