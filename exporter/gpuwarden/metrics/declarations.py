"""Every metric, declared once. docs/metrics.md is generated from this file."""

from typing import Any, NamedTuple

from gpuwarden import __version__
from gpuwarden.host.enforcer_reports import Notice, Report, Subject
from gpuwarden.host.identity import hostname
from gpuwarden.metrics.family import Scope, Value
from gpuwarden.model import ComputeMode, Gpu, MigDevice, OpenClDevice, Workload
from gpuwarden.nvidia.readings import PROFILING, SLOW, SOURCES
from gpuwarden.policy.ownership import is_service, is_system_account
from gpuwarden.state.gpu_state import GpuState, Holder
from gpuwarden.state.host_state import HostState
from gpuwarden.state.jobs import JobLabels, JobOnGpu
from gpuwarden.state.process_clocks import TimedProcess
from gpuwarden.state.totals import Totals
from gpuwarden.text import printable


class MigSlot(NamedTuple):
    device: MigDevice
    occupied: bool | None


class RunningJob(NamedTuple):
    record: JobOnGpu
    last_active: float | None


host: Scope[HostState] = Scope("Host")
device: Scope[Gpu] = Scope("Device", "gpu", "uuid")
record: Scope[GpuState] = Scope("Device totals and policy", "gpu", "uuid")
telemetry: Scope[Gpu] = Scope("Telemetry", "gpu", "uuid")
cuda: Scope[Gpu] = Scope("CUDA device properties", "gpu", "uuid")
mig_slot: Scope[MigSlot] = Scope("MIG device", "gpu", "uuid", "gpu_instance", "compute_instance")
mig_instance: Scope[MigDevice] = Scope("MIG GPU instance", "gpu", "uuid", "gpu_instance")
process: Scope[TimedProcess] = Scope("Process", "gpu", "uuid", "pid", "user", "command")
outsider: Scope[TimedProcess] = Scope("Process outside its allocation", *process.labels)
user: Scope[Totals] = Scope("User", "user")
service: Scope[Totals] = Scope("Service", "unit", "user")
job: Scope[JobOnGpu] = Scope("Job", "gpu", "uuid", *JobLabels._fields)
running_job: Scope[RunningJob] = Scope("Running job", *job.labels)
orphan: Scope[int] = Scope("Orphaned memory", "gpu", "uuid", *Holder._fields)
opencl: Scope[OpenClDevice] = Scope("OpenCL device", "device")
SCOPES = (
    *(host, device, record, orphan, telemetry, cuda, mig_slot, mig_instance),
    *(process, outsider, user, service, job, running_job, opencl),
)
# What `gpuwarden enforce` reports, which is served only while it runs.
enforcer: Scope[Report] = Scope("Enforcer", "dry_run")
warning: Scope[Notice] = Scope("Enforcer's warning", "dry_run", *Subject._fields, "reason", "at")
ending: Scope[Notice] = Scope("Enforcer's ending", *warning.labels, "outcome")
ENFORCER_SCOPES = enforcer, warning, ending

_MODES = tuple(ComputeMode)
_SLOW_NOTE = " Up to a minute old."
_PROFILING_NOTE = " Mean over the last window of up to a minute, from GPM."


def _reading(name: str, help: str, *labels: str) -> None:
    """A reading of `nvidia/readings.py`."""
    if any(name == profiled for profiled, _, _ in PROFILING.values()):
        help += _PROFILING_NOTE
    elif SOURCES[name].pace is SLOW:
        help += _SLOW_NOTE
    telemetry.add(name, help, lambda gpu: gpu.readings.get(name), *labels)


def _property(name: str, help: str, *labels: str) -> None:
    cuda.add(f"cuda_{name}", help, lambda gpu: gpu.cuda.get(name), *labels)


def _mig_reading(name: str, help: str, *labels: str) -> None:
    mig_instance.add(f"mig_{name}", help + _PROFILING_NOTE, lambda mig: mig.readings.get(name), *labels)


def _driver_info(state: HostState) -> Value:
    snapshot = state.snapshot
    return {(snapshot.driver_version, snapshot.cuda_version): 1} if snapshot and snapshot.up else None


def _slots_occupied(gpu: Gpu) -> Value:
    slots = gpu.slots
    unknown = slots is None or any(slot.occupied is None for slot in slots)
    return None if unknown else sum(not slot.free for slot in slots or ())


def _nvlinks_up(gpu: Gpu) -> Value:
    """Spares the rules a series for each link, which is their largest cost in a big cluster."""
    links = gpu.readings.get("nvlink_up")
    return sum(links.values()) if isinstance(links, dict) else None


def _process_info(entry: TimedProcess) -> Value:
    instance, owner = entry.process.gpu_instance, entry.process.owner
    unit, system = owner.unit if is_service(owner) else "", _flag(is_system_account(owner.uid))
    return {(entry.process.kind, "" if instance is None else instance, *owner.workload, unit, system): 1}


def _flag(value: bool) -> str:
    return "true" if value else ""


def _kernel_log_readable(state: HostState) -> Value:
    error = state.snapshot and state.snapshot.kernel_log_error
    return None if error is None else not error


def _totals(scope: Scope[Any], prefix: str, wasted: bool = True) -> None:
    about = "GPU-seconds allocated, reserved or in use. Users split a shared GPU equally; a MIG device is a fraction."
    scope.add(f"{prefix}_held_seconds_total", about, lambda t: round(t.held, 6))
    scope.add(f"{prefix}_busy_seconds_total", "GPU-seconds of work.", lambda t: t.busy and round(t.busy, 6))
    if wasted:
        about = "GPU-seconds held but not used, counted while utilization is known."
        scope.add(f"{prefix}_wasted_seconds_total", about, lambda t: t.wasted and round(t.wasted, 6))
    about = "Energy of the GPUs held, with that of a shared one split by work." + _SLOW_NOTE
    scope.add(f"{prefix}_energy_joules_total", about, lambda t: t.energy and round(t.energy, 3))


# fmt: off
host.add("build_info", "The exporter's version.", lambda h: {__version__: 1}, "version")
host.add("host_info", "The host's name.", lambda h: {printable(hostname()): 1}, "hostname")
host.add("kernel_log_readable", "0 if the kernel log cannot be read. The most serious Xids are then missed.",
         _kernel_log_readable)
host.add("driver_info", "The driver's version, and the newest CUDA that it supports.",
         _driver_info, "driver_version", "cuda_version")
host.add("driver_up", "0 while the driver is missing, mismatched or crashed, or answers for no GPU in time.",
         lambda h: h.snapshot and h.snapshot.up)
host.add("driver_released", "1 while the exporter has been told to close the GPUs (SIGUSR1).", lambda h: h.released)
host.add("driver_restarts_total", "Times that the driver process was replaced.", lambda h: h.restarts)
host.add("sample_timestamp_seconds", "When the last good sample was taken.",
         lambda h: h.last_good and round(h.last_good.taken.wall, 3))
host.add("sample_duration_seconds", "How long the last good sample took.",
         lambda h: h.last_good and round(h.last_good.duration, 6))
host.add("policy_last_reload_successful", "0 if the last reload met a bad file and left the old policy in force.",
         lambda h: h.policy_loaded)
host.add("opencl_devices", "OpenCL devices of any vendor.",
         lambda h: len(h.snapshot.opencl) if h.snapshot and h.snapshot.opencl is not None else None)

device.add("device_info", "The GPU's identity. It stays while the GPU is down.",
           lambda g: {(g.name, g.pci_bus_id, g.vbios_version): 1}, "name", "pci_bus_id", "vbios_version")
device.add("device_up", "0 while the GPU is lost or stuck, or the driver is down.", lambda g: g.up)
device.add("device_index", "NVML's index, as a value for breaking ties.", lambda g: g.index)
device.add("temperature_celsius", "Core temperature.", lambda g: g.temperature)
device.add("utilization_ratio", "Mean share of time with work running, since the previous sample.",
           lambda g: g.utilization and g.utilization.ratio)
device.add("memory_used_bytes", "Memory in use, not counting what is reserved.", lambda g: g.memory and g.memory.used)
device.add("memory_free_bytes", "Memory that can be allocated.", lambda g: g.memory and g.memory.free)
device.add("memory_reserved_bytes", "Memory kept by the driver and firmware.", lambda g: g.memory and g.memory.reserved)
device.add("memory_total_bytes", "Used, free and reserved memory together.", lambda g: g.memory and g.memory.total)
device.add("memory_unattributed_bytes", "Memory in use that no visible process accounts for.",
           lambda g: g.unattributed_memory)
device.add("compute_mode", "1 for the current compute mode, and 0 for the others.",
           lambda g: {mode: mode is g.compute_mode for mode in _MODES} if g.compute_mode else None, "mode")
device.add("processes", "Processes of every kind. Absent if the list is unreadable or hidden.",
           lambda g: None if g.all_processes is None else len(g.all_processes))
device.add("holders", "Compute processes, except the desktop's. MPS counts as one; under MIG, the most on a device.",
           lambda g: g.holders)
device.add("users", "Distinct owners of holders.", lambda g: g.users)
device.add("slots", "What jobs can be given: 1, one for each MIG device, or 0 if it is prohibited or unfit.",
           lambda g: None if (slots := g.slots) is None else len(slots))
device.add("slots_occupied", "Slots that a job could not have to itself.", _slots_occupied)
device.add("reservation_info", "1 for each user who has reserved it, with `reserve`, `run` or the Python API.",
           lambda g: {one.user: 1 for one in g.allocations if not one.scheduler}, "user")
device.add("unfit", "1 for each reason why the GPU must get no new work. Absent while it is fit.",
           lambda g: dict.fromkeys(g.unfit, 1), "reason")
device.add("undersized", "1 with under a quarter of the memory of the host's largest GPU, else absent.",
           lambda g: g.undersized or None)
device.add("mig_enabled", "1 if the GPU is in MIG mode." + _SLOW_NOTE, lambda g: g.mig_enabled)

record.add("busy_seconds_total", "Time with work running. Divide by observed time to get mean utilization.",
           lambda r: r.gpu.utilization and round(r.busy_seconds, 6))
record.add("observed_seconds_total", "Time for which utilization is known.",
           lambda r: r.gpu.utilization and round(r.observed_seconds, 6))
record.add("device_outages_total", "Times that the GPU stopped answering.", lambda r: r.outages)
record.add("policy_compute_mode", "The compute mode that the policy asks for.",
           lambda r: {r.limits.compute_mode: 1} if r.limits.compute_mode else None, "mode")
record.add("policy_max_users", "The most users that the policy allows.", lambda r: r.limits.max_users)
record.add("xid_errors_total", "Xid errors.", lambda r: r.xids.totals, "xid")
record.add("xid_last_timestamp_seconds", "When this Xid was last seen.", lambda r: r.xids.last_seen, "xid")
record.add("reading_errors_total", "Samples in which a supported reading failed.",
           lambda r: r.reading_errors, "reading")

orphan.add("memory_orphaned_bytes", "Memory of ended processes, or on a card with none. Labels name the last owner.",
           lambda size: size)

_reading("memory_temperature_celsius", "Memory temperature.")
_reading("temperature_threshold_celsius", "The card's own temperature limits.", "threshold")
_reading("fan_speed_ratio", "Intended fan speed, as a share of its rated maximum.")
_reading("power_watts", "Power drawn.")
_reading("power_limit_watts", "The power limit in force.")
_reading("energy_joules_total", "Energy used since the driver loaded.")
_reading("memory_bus_activity_ratio", "Share of time that memory is accessed, not how full it is. A spot reading.")
_reading("encoder_activity_ratio", "Video encoder activity. A spot reading.")
_reading("decoder_activity_ratio", "Video decoder activity. A spot reading.")
_reading("clock_hertz", "Current clock rate.", "clock")
_reading("clock_max_hertz", "Highest clock rate.", "clock")
_reading("performance_state", "From 0, the fastest, to 15.")
_reading("clock_event_active", "1 for each reason that throttles the clocks now. The power cap is normal.", "reason")
_reading("throttled_seconds_total", "Time that the clocks were throttled.", "reason")
_reading("persistence_enabled", "1 in persistence mode.")
_reading("vgpu_licensed", "1 if this virtual GPU has a licence.")
_reading("ecc_enabled", "1 if ECC is on.")
_reading("ecc_errors_total", "Memory errors since the driver loaded.", "type")
_reading("ecc_lifetime_errors_total", "Memory errors in the card's life.", "type")
_reading("remapped_rows", "Memory rows replaced, by the type of error.", "type")
_reading("row_remap_pending", "1 if a row waits for a reset to be replaced.")
_reading("row_remap_failed", "1 if a row could not be replaced.")
_reading("retired_pages", "Memory pages retired, by the type of error. Before Ampere.", "type")
_reading("retired_pages_pending", "1 if a page waits for a driver reload to be retired.")
_reading("recovery_action", "1 for the action that the driver asks for; normally none.", "action")
_reading("pcie_generation", "Current PCIe generation. An idle card lowers it.")
_reading("pcie_max_generation", "Highest PCIe generation of this card in this host.")
_reading("pcie_width_lanes", "Current PCIe link width.")
_reading("pcie_max_width_lanes", "Widest PCIe link of this card in this host.")
_reading("pcie_replays_total", "PCIe packets that had to be sent again.")
_reading("pcie_throughput_bytes_per_second", "PCIe traffic. Cards without GPM can give a spot reading.", "direction")
_reading("nvlink_up", "1 if the link is active or asleep. One that has no bridge is always 0.", "link")
telemetry.add("nvlinks_up", "How many NVLinks are active or asleep." + _SLOW_NOTE, _nvlinks_up)
_reading("nvlink_data_bytes_total", "Data moved over all NVLinks.", "direction")
_reading("nvlink_errors_total", "Errors on all NVLinks.", "type")
_reading("nvlink_throughput_bytes_per_second", "Traffic on all NVLinks.", "direction")
_reading("sm_activity_ratio", "Share of multiprocessors at work.")
_reading("sm_occupancy_ratio", "Resident warps, as a share of the most possible.")
_reading("dram_activity_ratio", "Share of memory bandwidth in use.")
_reading("pipe_activity_ratio", "Share of time that each kind of arithmetic unit was at work.", "pipe")

_property("compute_capability_major", "Compute capability, before the dot.")
_property("compute_capability_minor", "Compute capability, after the dot.")
_property("global_memory_bytes", "Memory as CUDA counts it: total less reserved.")
_property("shared_memory_per_block_bytes", "Shared memory that a block gets by default.")
_property("registers_per_block", "32-bit registers that a block can use.")
_property("warp_size", "Threads in a warp.")
_property("memory_pitch_bytes", "Largest pitch in a memory copy.")
_property("max_threads_per_block", "Most threads in a block.")
_property("max_block_size", "Most threads along each axis of a block.", "axis")
_property("max_grid_size", "Most blocks along each axis of a grid.", "axis")
_property("constant_memory_bytes", "Constant memory.")
_property("clock_rate_hertz", "Peak clock rate.")
_property("texture_alignment_bytes", "Alignment that textures need.")
_property("device_overlap", "1 if the GPU can copy while it runs a kernel.")
_property("multiprocessors", "Streaming multiprocessors.")
_property("kernel_timeout_enabled", "1 if kernels have a run-time limit.")
_property("integrated", "1 if the GPU shares the host's memory.")
_property("can_map_host_memory", "1 if the GPU can map host memory.")
_property("l2_cache_bytes", "L2 cache.")

mig_slot.add("mig_info", "The MIG device's identity.",
             lambda s: {(s.device.uuid, s.device.profile): 1}, "mig_uuid", "profile")
mig_slot.add("mig_occupied", "1 if a job could not have it to itself.", lambda s: s.occupied)
mig_instance.add("mig_memory_used_bytes", "Memory in use.", lambda m: m.memory and m.memory.used)
mig_instance.add("mig_memory_total_bytes", "Memory of the GPU instance.", lambda m: m.memory and m.memory.total)
_mig_reading("utilization_ratio", "Share of time with a kernel running.")
_mig_reading("sm_activity_ratio", "Share of the instance's multiprocessors at work.")
_mig_reading("sm_occupancy_ratio", "Resident warps, as a share of the most possible.")
_mig_reading("dram_activity_ratio", "Share of the instance's memory bandwidth in use.")
_mig_reading("pipe_activity_ratio", "Share of time that each kind of arithmetic unit was at work.", "pipe")

process.add("process_info", "The kind of process, and the job, container or pod that it belongs to.",
            _process_info, "kind", "gpu_instance", *Workload._fields, "unit", "system_account")
process.add("process_memory_bytes", "GPU memory held.", lambda p: p.process.memory)
process.add("process_utilization_ratio", "Mean since the previous sample. An MPS client's goes to its server.",
            lambda p: p.process.utilization)
process.add("process_start_timestamp_seconds",
            "When first seen on this GPU, or its own start if it was there before the exporter.", lambda p: p.start)
process.add("process_last_active_timestamp_seconds",
            "When last seen active, plus any time since then with unknown activity.", lambda p: p.last_active)
process.add("process_time_limit_seconds", "How long it may hold the GPU. Absent if exempt.", lambda p: p.limits.time)
process.add("process_idle_limit_seconds", "How long it may be idle. Absent if exempt.", lambda p: p.limits.idle)

outsider.add("process_outside_allocation", "1 while it holds what a scheduler has given to another job.", lambda p: 1)

_totals(user, "user")
_totals(service, "service", wasted=False)
_totals(job, "job")
job.add("job_memory_peak_bytes", "The most memory that its processes held on this GPU at a sample.",
        lambda j: j.peak_memory)
job.add("job_start_timestamp_seconds", "When it was first seen on this GPU.", lambda j: j.start)
job.add("job_end_timestamp_seconds", "When it was seen to have ended. Its series stay for 10 minutes.", lambda j: j.end)
running_job.add("job_info", "A job that was allocated this GPU, or has a process on it.",
                lambda j: {(j.record.facts.partition, _flag(j.record.facts.system_account)): 1},
                "partition", "system_account")
running_job.add("job_last_active_timestamp_seconds",
                "When last seen active, plus any time since then with unknown activity.", lambda j: j.last_active)
running_job.add("job_idle_limit_seconds", "How long it may be idle. Absent if exempt, or known only by its processes.",
                lambda j: j.record.idle_limit)

opencl.add("opencl_device_info", "The OpenCL device's identity.",
           lambda d: {(d.name, d.vendor, d.version, d.type): 1}, "name", "vendor", "version", "type")
opencl.add("opencl_compute_units", "Compute units.", lambda d: d.compute_units)
opencl.add("opencl_clock_hertz", "Highest clock rate.", lambda d: d.clock_hertz)
opencl.add("opencl_global_memory_bytes", "Global memory.", lambda d: d.global_memory)
opencl.add("opencl_local_memory_bytes", "Local memory.", lambda d: d.local_memory)
opencl.add("opencl_max_work_group_size", "Most work-items in a work-group.", lambda d: d.max_work_group_size)

enforcer.add("enforcer_round_timestamp_seconds", "When it last looked for runaways.", lambda r: r.time)
enforcer.add("enforcer_paused", "1 while it is paused, by a bad `policy`, missing `evidence` or its `limit`.",
             lambda r: {r.paused: 1} if r.paused else None, "cause")
enforcer.add("enforcer_warnings_total", "Warnings given.", lambda r: r.warnings, "reason")
enforcer.add("enforcer_reprieves_total", "Warnings withdrawn.", lambda r: r.reprieves, "reason")
enforcer.add("enforcer_endings_total", "Processes or jobs that it ended, or tried to.", lambda r: r.endings, "outcome")
warning.add("enforcer_due_timestamp_seconds", "When it is to be ended. The label `at` says the same, in UTC.",
            lambda n: n.time)
ending.add("enforcer_ended_timestamp_seconds", "When it was ended. The series stays for an hour.", lambda n: n.time)
# fmt: on
