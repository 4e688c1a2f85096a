"""The processes and memory of a GPU or MIG device."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pynvml

from gpuwarden.model import Memory, Owner, Process, ProcessKind
from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.units import MIB

_MPS_SERVER_NAME = "nvidia-cuda-mps"
_MPS_SERVER_MEMORY = 512 * MIB  # anyone can take the name, but a real server is small
_IMPOSSIBLE_BYTES = 2**50

# Later lists win: a process with both kinds of context is a holder, and MPS clients are in the compute list too.
_LISTS = {"Graphics": ProcessKind.GRAPHICS, "Compute": ProcessKind.COMPUTE, "MPSCompute": ProcessKind.MPS_CLIENT}


class Entry(NamedTuple):
    kind: ProcessKind
    memory: int | None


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
    for name, kind in _LISTS.items():
        if kind is ProcessKind.MPS_CLIENT and not entries:
            break
        records = _read_list(card, handle, name, reading := f"{kind}_processes")
        if records is None and (kind is ProcessKind.COMPUTE or reading in card.failures):
            return None
        for record in records or ():
            pid, size = record.pid, record.usedGpuMemory
            if size is None or size >= _IMPOSSIBLE_BYTES:
                size = entries[pid].memory if pid in entries else None
            entries[pid] = Entry(kind, size)
    return entries


def describe(
    entries: Mapping[int, Entry], owners: Mapping[int, Owner], gpu_instance: int | None = None
) -> tuple[Process, ...]:
    return tuple(
        Process(pid, _kind(entry, owners[pid]), owners[pid], entry.memory, gpu_instance=gpu_instance)
        for pid, entry in entries.items()
    )


def _kind(entry: Entry, owner: Owner) -> ProcessKind:
    named_as_server = entry.kind is ProcessKind.COMPUTE and owner.command == _MPS_SERVER_NAME
    return ProcessKind.MPS_SERVER if named_as_server and (entry.memory or 0) <= _MPS_SERVER_MEMORY else entry.kind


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
