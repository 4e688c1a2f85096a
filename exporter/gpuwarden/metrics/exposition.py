"""From the host's state to the bytes of /metrics."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from gpuwarden.host.enforcer_reports import Notice, Report
from gpuwarden.metrics import declarations
from gpuwarden.metrics.encoder import Encoder
from gpuwarden.model import Owner, Workload
from gpuwarden.state.host_state import HostState
from gpuwarden.state.jobs import JobOnGpu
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
        mig_slots, mig_instances, processes, outsiders, orphans = {}, {}, {}, {}, {}
        for (index, uuid), record in records.items():
            if devices := record.gpu.mig_devices:
                occupied = {slot.uuid: slot.occupied for slot in record.gpu.slots or ()}
                for device in devices:
                    mig_instances[index, uuid, device.gpu_instance] = device
                    slot = declarations.MigSlot(device, occupied.get(device.uuid))
                    mig_slots[index, uuid, device.gpu_instance, device.compute_instance] = slot
            for entry in record.processes if self._names else map(_anonymous, record.processes):
                key = index, uuid, entry.process.pid, entry.process.owner.user, entry.process.owner.command
                processes[key] = entry
                if entry.process.pid in record.outsiders:
                    outsiders[key] = entry
            if record.orphaned is not None:
                pid, user, command = record.last_holder if record.orphaned else (None, None, None)
                names = (user, command) if self._names else (None, None)
                labels = index, uuid, pid, *names
                orphans[labels] = record.orphaned
        totals = state.usage.totals if self._names else {}
        jobs = {(job.gpu, uuid, *labels): job for (uuid, labels), job in state.jobs.records.items() if self._names}
        opencl = state.snapshot and state.snapshot.opencl
        return {
            declarations.host: {(): state},
            declarations.device: gpus,
            declarations.record: records,
            declarations.orphan: orphans,
            declarations.telemetry: gpus,
            declarations.cuda: gpus,
            declarations.mig_slot: mig_slots,
            declarations.mig_instance: mig_instances,
            declarations.process: processes,
            declarations.outsider: outsiders,
            declarations.user: {(user,): one for (user, unit), one in totals.items() if not unit},
            declarations.service: {(unit, user): one for (user, unit), one in totals.items() if unit},
            declarations.job: jobs,
            declarations.running_job: {
                key: _running(job, state) for key, job in jobs.items() if _is_running(job, state)
            },
            declarations.opencl: {(number,): device for number, device in enumerate(opencl or ())},
        }


class EnforcerExposition:
    """The enforcer's part of the page."""

    def __init__(self, names: bool = True) -> None:
        self._names = names
        self._encoders = [Encoder[Any](scope) for scope in declarations.ENFORCER_SCOPES]

    def render(self, reports: Sequence[Report]) -> bytes:
        by_mode = {"true" if report.dry_run else "": report for report in reports}
        pending = {(mode, *self._labels(one)): one for mode, report in by_mode.items() for one in report.pending}
        ended = {
            (mode, *self._labels(one), one.outcome): one for mode, report in by_mode.items() for one in report.ended
        }
        subjects: list[Mapping[Any, Any]] = [{(mode,): report for mode, report in by_mode.items()}, pending, ended]
        return "".join(map(Encoder.encode, self._encoders, subjects)).encode()

    def _labels(self, notice: Notice) -> tuple[str, ...]:
        # With its time as a label, a second warning about one process is a new alert, and so a new mail.
        subject = notice.subject if self._names else notice.subject._replace(user="", command="", job_id="")
        return *subject, notice.reason, time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(notice.time))


def _is_running(job: JobOnGpu, state: HostState) -> bool:
    """In the last sample: of a GPU that is down, nothing is known."""
    return job.end is None and state.snapshot is not None and job.last_seen == state.snapshot.taken.steady


def _running(job: JobOnGpu, state: HostState) -> declarations.RunningJob:
    return declarations.RunningJob(job, round(job.idle.last_active + state.to_wall, 3) if job.idle.known else None)


def _anonymous(entry: TimedProcess) -> TimedProcess:
    owner = Owner(workload=Workload(entry.process.owner.workload.scheduler))
    return entry._replace(process=entry.process._replace(owner=owner))
