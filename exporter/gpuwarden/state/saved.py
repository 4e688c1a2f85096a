"""The state as JSON values. The keys are a stored format: add to them, and never rename one or change its meaning."""

from typing import Any, TypeAlias

from gpuwarden.model import Gpu, Moment, Owner, Workload
from gpuwarden.state.gpu_state import GpuState, Holder
from gpuwarden.state.host_state import HostState
from gpuwarden.state.idle_clock import IdleClock
from gpuwarden.state.jobs import JobFacts, JobLabels, JobOnGpu
from gpuwarden.state.process_clocks import Clocks
from gpuwarden.state.totals import Totals

Saved: TypeAlias = dict[str, Any]


def describe(state: HostState, now: Moment, boot_id: str) -> Saved:
    """It shares nothing that a later sample changes, so another thread may write it."""
    return {
        "boot_id": boot_id,
        "wall": now.wall,
        "steady": now.steady,
        "restarts": state.restarts,
        "gpus": [_describe_gpu(gpu) for gpu in (state.gpus | state.remembered).values()],
        "fatal_xids": [[place, code, until] for (place, code), until in state.fatal_xids.until.items()],
        "users": [{"user": user, "unit": unit, **_totals(one)} for (user, unit), one in state.usage.totals.items()],
        "jobs": [_describe_job(uuid, job) for (uuid, _), job in state.jobs.records.items()],
    }


def restore(saved: Saved, now: Moment, boot_id: str) -> HostState:
    """A reboot ends every process and job, cures what a reset would, and may have been for taking a GPU out."""
    state = HostState()
    rebooted = saved["boot_id"] != boot_id or saved["steady"] > now.steady
    if rebooted and not saved.get("closed"):
        # The last writes may be lost. Prometheus would take a counter that fell back as reset, and add it all again.
        return state
    shift = now.steady - saved["steady"] - max(0.0, now.wall - saved["wall"]) if rebooted else 0.0
    state.restarts = saved["restarts"]
    for entry in saved["users"]:
        state.usage.totals[entry["user"], entry["unit"]] = _restore_totals(Totals(), entry, shift)
    for entry in saved["jobs"]:
        job = _restore_job(entry)
        _restore_totals(job, entry, shift)
        if rebooted:
            job.end, job.idle = job.end or round(saved["wall"], 3), IdleClock(job.last_seen)
        state.jobs.records[entry["uuid"], job.facts.labels], state.jobs.facts[entry["job_id"]] = job, job.facts
    for entry in saved["gpus"]:
        gpu = Gpu(entry["index"], entry["uuid"], entry["name"], entry["pci_bus_id"], entry["vbios_version"])
        record = state.remembered[gpu.uuid or gpu.index] = GpuState(gpu, state.usage, state.jobs)
        _restore_counters(record, entry)
        if not rebooted:
            _restore_clocks(record, entry)
            state.known_gpus.gpus.append(gpu)
    if not rebooted:
        state.fatal_xids.until = {(place, code): until for place, code, until in saved["fatal_xids"]}
    return state


def _describe_gpu(record: GpuState) -> Saved:
    gpu = record.gpu
    return {
        "index": gpu.index,
        "uuid": gpu.uuid,
        "name": gpu.name,
        "pci_bus_id": gpu.pci_bus_id,
        "vbios_version": gpu.vbios_version,
        "busy": record.busy_seconds,
        "observed": record.observed_seconds,
        "outages": record.outages,
        "reading_errors": record.reading_errors,
        "xids": record.xids.totals,
        "xids_seen": record.xids.last_seen,
        "last_holder": record.last_holder._asdict(),
        "listed_at": record.clocks.listed_at,
        "processes": [_describe_process(pid, clocks) for pid, clocks in record.clocks.by_pid.items()],
    }


def _restore_counters(record: GpuState, entry: Saved) -> None:
    record.busy_seconds, record.observed_seconds = entry["busy"], entry["observed"]
    record.outages, record.reading_errors, record.xids.totals = entry["outages"], entry["reading_errors"], entry["xids"]


def _restore_clocks(record: GpuState, entry: Saved) -> None:
    record.xids.last_seen, record.last_holder = entry["xids_seen"], Holder(**entry["last_holder"])
    record.clocks.listed_at = entry["listed_at"]
    for one in entry["processes"]:
        workload = Workload(one["scheduler"], one["job_id"])
        owner = Owner(one["uid"], one["user"], one["command"], one["started"], workload, one["unit"])
        record.clocks.by_pid[one["pid"]] = Clocks(owner, one["command"], one["start"], IdleClock(*one["idle"]))


def _describe_process(pid: int, clocks: Clocks) -> Saved:
    owner = clocks.owner
    return {
        "pid": pid,
        "started": owner.started,
        "uid": owner.uid,
        "user": owner.user,
        "command": clocks.command,
        "scheduler": owner.workload.scheduler,
        "job_id": owner.workload.job_id,
        "unit": owner.unit,
        "start": clocks.start,
        "idle": [clocks.idle.last_active, clocks.idle.known],
    }


def _describe_job(uuid: str, job: JobOnGpu) -> Saved:
    return {
        "uuid": uuid,
        "gpu": job.gpu,
        **job.facts.labels._asdict(),
        "partition": job.facts.partition,
        "system_account": job.facts.system_account,
        "start": job.start,
        "end": job.end,
        "peak_memory": job.peak_memory,
        "idle": [job.idle.last_active, job.idle.known],
        **_totals(job),
    }


def _restore_job(entry: Saved) -> JobOnGpu:
    labels = JobLabels(entry["job_id"], entry["user"], entry["scheduler"], entry["account"])
    facts = JobFacts(labels, entry["partition"], entry["system_account"])
    job = JobOnGpu(entry["gpu"], facts, entry["start"], IdleClock(*entry["idle"]))
    job.end, job.peak_memory = entry["end"], entry["peak_memory"]
    return job


def _totals(one: Totals) -> Saved:
    return {"held": one.held, "busy": one.busy, "wasted": one.wasted, "energy": one.energy, "seen": one.last_seen}


def _restore_totals(one: Totals, entry: Saved, shift: float) -> Totals:
    one.held, one.busy, one.wasted, one.energy = entry["held"], entry["busy"], entry["wasted"], entry["energy"]
    one.last_seen = entry["seen"] + shift
    return one
