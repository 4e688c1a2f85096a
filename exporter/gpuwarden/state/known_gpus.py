"""Remembers which GPUs the host has, so that one which stops answering is reported down and does not just vanish."""

from gpuwarden.model import Gpu, Snapshot


class KnownGpus:
    def __init__(self) -> None:
        self.gpus: list[Gpu] = []

    def complete(self, snapshot: Snapshot) -> list[Gpu]:
        named = [gpu for gpu in snapshot.gpus if gpu.uuid]
        uuids, places = {gpu.uuid for gpu in named}, {gpu.pci_bus_id for gpu in named if gpu.pci_bus_id}
        fault = snapshot.fault.message if snapshot.fault else "the driver no longer lists it"
        nameless = {gpu.index: gpu for gpu in snapshot.gpus if not gpu.uuid}
        missing = []
        for gpu in self.gpus:
            # A GPU that never answered is known only by its index.
            replaced = gpu.uuid in uuids or gpu.pci_bus_id in places if gpu.uuid else snapshot.up or snapshot.gpus
            if not replaced and gpu.index not in snapshot.denied:
                report = nameless.pop(gpu.index, Gpu(gpu.index))
                missing.append(gpu.down(report.fault or fault)._replace(xids=report.xids))
        self.gpus = sorted([*named, *missing, *nameless.values()], key=lambda gpu: gpu.index)
        return self.gpus
