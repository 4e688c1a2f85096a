"""From the host's state to the bytes of /metrics."""

from collections.abc import Mapping
from typing import Any

from gpuwarden.metrics import declarations
from gpuwarden.metrics.encoder import Encoder
from gpuwarden.model import Owner, Workload
from gpuwarden.state.host_state import HostState
from gpuwarden.state.process_clocks import TimedProcess


class Exposition:
    """Keeps only the text that it last made. It never changes the state."""

    def __init__(self, names: bool = True) -> None:
        self._names = names
        self._encoders: dict[object, Encoder[Any]] = {scope: Encoder[Any](scope) for scope in declarations.SCOPES}

    def render(self, state: HostState) -> bytes:
        subjects = self.subjects(state)
        return "".join([encoder.encode(subjects[scope]) for scope, encoder in self._encoders.items()]).encode()

    def subjects(self, state: HostState) -> Mapping[object, Mapping[Any, Any]]:
        """For each scope, what it describes, by the values of its labels."""
        records = {(record.gpu.index, record.gpu.uuid): record for record in state.gpus.values()}
        gpus = {key: record.gpu for key, record in records.items()}
        mig_slots, mig_instances, processes = {}, {}, {}
        for (index, uuid), record in records.items():
            if devices := record.gpu.mig_devices:
                occupied = {slot.uuid: slot.occupied for slot in record.gpu.slots or ()}
                for device in devices:
                    mig_instances[index, uuid, device.gpu_instance] = device
                    mig_slots[index, uuid, device.gpu_instance, device.compute_instance] = declarations.MigSlot(
                        device, occupied.get(device.uuid)
                    )
            for entry in record.processes if self._names else map(_anonymous, record.processes):
                processes[index, uuid, entry.process.pid, entry.process.owner.user, entry.process.owner.command] = entry
        accounts = state.usage.by_user if self._names else {}
        opencl = state.snapshot and state.snapshot.opencl
        return {
            declarations.host: {(): state},
            declarations.device: gpus,
            declarations.record: records,
            declarations.telemetry: gpus,
            declarations.cuda: gpus,
            declarations.mig_slot: mig_slots,
            declarations.mig_instance: mig_instances,
            declarations.process: processes,
            declarations.user: {(user,): account for user, account in accounts.items()},
            declarations.opencl: {(number,): device for number, device in enumerate(opencl or ())},
        }


def _anonymous(entry: TimedProcess) -> TimedProcess:
    owner = Owner(workload=Workload(entry.process.owner.workload.scheduler))
    return entry._replace(process=entry.process._replace(owner=owner))
