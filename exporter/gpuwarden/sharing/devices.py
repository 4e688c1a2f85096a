"""The devices that a job may be given, and the names that people and CUDA know them by."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from gpuwarden.errors import ConfigError
from gpuwarden.model import Gpu, MigDevice, Snapshot

VISIBLE, ORDER, PCI_ORDER = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "PCI_BUS_ID"


class Device(NamedTuple):
    """A whole GPU, or one MIG device of it."""

    gpu: Gpu
    mig: MigDevice | None = None

    @property
    def uuid(self) -> str:
        return (self.mig or self.gpu).uuid

    @property
    def label(self) -> str:
        part = f" MIG {self.mig.gpu_instance}/{self.mig.compute_instance}" if self.mig else ""
        return f"GPU {self.gpu.index}{part}"


def devices_of(*gpus: Gpu) -> list[Device]:
    return [Device(gpu, mig) for gpu in gpus for mig in gpu.mig_devices or (None,)]


def in_pci_order(snapshot: Snapshot) -> Sequence[Gpu]:
    """The GPUs as CUDA numbers them under PCI order. That is not NVML's index once some are closed to us."""
    if all(gpu.pci_bus_id for gpu in snapshot.gpus):
        return sorted(snapshot.gpus, key=lambda gpu: gpu.pci_bus_id.lower())
    return snapshot.gpus


def visible_devices(snapshot: Snapshot) -> list[Device]:
    """What the inherited CUDA_VISIBLE_DEVICES allows. As in CUDA, an invalid entry hides itself and all after it."""
    if VISIBLE not in os.environ:
        return devices_of(*snapshot.gpus)
    numbered = {str(number): gpu for number, gpu in enumerate(in_pci_order(snapshot))}
    visible: dict[str, Device] = {}
    by_number = False
    for entry in map(str.strip, os.environ[VISIBLE].split(",")):
        gpu = numbered.get(entry.lstrip("0") or entry[:1])
        if not (named := devices_of(gpu) if gpu else _by_uuid(snapshot, entry)):
            break
        visible |= {device.label: device for device in named}
        by_number |= gpu is not None
    if by_number and len(visible) < len(devices_of(*snapshot.gpus)) and not _numbered_in_pci_order(snapshot):
        raise ConfigError(
            f"{VISIBLE} holds indices, but this host's GPUs differ and CUDA numbers them fastest first: "
            f"use UUIDs, or set {ORDER}={PCI_ORDER}"
        )
    return list(visible.values())


def find_devices(snapshot: Snapshot, name: int | str) -> list[Device]:
    """By the index that nvidia-smi shows, or by a UUID or its unique beginning."""
    typed = str(name).strip()
    found = devices_of(*(gpu for gpu in snapshot.gpus if str(gpu.index) == typed)) or _by_uuid(snapshot, typed)
    if not found:
        indices = ", ".join(str(gpu.index) for gpu in snapshot.gpus) or "none"
        raise ConfigError(f"{typed!r} is not the index or the UUID of one GPU (this host has: {indices})")
    return found


def explain_none_visible() -> str:
    if VISIBLE in os.environ:
        return f"{VISIBLE}={os.environ[VISIBLE]!r} leaves no GPU visible"
    return "this host has no GPU that you may open"


def _by_uuid(snapshot: Snapshot, prefix: str) -> list[Device]:
    prefix = prefix.lower()
    if not prefix.startswith(("gpu-", "mig-")):
        return []
    matches = [devices_of(gpu) for gpu in snapshot.gpus if gpu.uuid.lower().startswith(prefix)]
    matches += [[part] for part in devices_of(*snapshot.gpus) if part.mig and part.uuid.lower().startswith(prefix)]
    return matches[0] if len(matches) == 1 else []


def _numbered_in_pci_order(snapshot: Snapshot) -> bool:
    # Fastest first, CUDA's default, leaves cards of one model in PCI order.
    return os.environ.get(ORDER) == PCI_ORDER or len({gpu.name for gpu in snapshot.gpus if gpu.name}) < 2
