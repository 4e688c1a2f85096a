"""The host as a table: a row for each GPU and MIG device, and under it those who hold it."""

from collections.abc import Iterator

from gpuwarden.model import ProcessKind
from gpuwarden.text import printable
from gpuwarden.units import GIB, format_duration, format_size, format_time
from gpuwarden.views.host import GpuView, HostView, MigView, ProcessView, ReservationView, WaiterView
from gpuwarden.views.screen import BOLD, DIM, GREEN, RED, UNKNOWN, YELLOW, Column, Screen, Styled, celsius, percent

Row = list[str | Styled]

DEVICE_COLUMNS = (
    Column("GPU"),
    Column("NAME", spare=4),
    Column("MODE", spare=1),
    Column("TEMP", right=True),
    Column("UTIL", right=True, spare=2),
    Column("MEMORY", right=True, spare=3),
    Column("STATE"),
    Column(""),
)
# User, command, pid, utilization, memory, age, job and remark. Their units say what they are, so they need no heading.
HOLDER_COLUMNS = (
    Column(""),
    Column("", spare=1),
    Column(""),
    Column("", right=True, spare=2),
    Column("", right=True, spare=2),
    Column("", right=True),
    Column("", spare=3),
    Column(""),
)
QUEUE_COLUMNS = Column("USER"), *(Column(title, right=True) for title in ("PID", "GPUS", "WAITED")), Column("")
MOST_WAITERS = 15
INDENT = "     "
STATE_STYLES = {"free": GREEN, "reserved": YELLOW, "unknown": YELLOW, "unavailable": DIM, "unfit": RED, "lost": RED}


def draw_host(host: HostView, screen: Screen) -> Iterator[str]:
    named = {"driver": host.driver_version, "CUDA": host.cuda_version}
    versions = [f"{name} {version}" for name, version in named.items() if version]
    yield screen.paragraph(", ".join([printable(host.host), *versions]), BOLD)
    if not host.gpus:
        yield screen.paragraph("This host has no GPU that you may open.")
        return
    groups = [group for gpu in host.gpus for group in _groups(gpu, host.coldest_free)]
    heading, *devices = screen.table(DEVICE_COLUMNS, [device for device, _ in groups])
    holders = iter(screen.table(HOLDER_COLUMNS, [row for _, rows in groups for row in rows], INDENT)[1:])
    yield heading
    for device, (_, rows) in zip(devices, groups, strict=True):
        yield device
        yield from (next(holders) for _ in rows)
    if any(gpu.processes_hidden for gpu in host.gpus):
        yield screen.paragraph("Processes outside this container are hidden; only their memory shows.", DIM)
    if host.queue:
        yield from _queue(host.queue, screen)


def _groups(gpu: GpuView, coldest_free: str | None) -> Iterator[tuple[Row, list[Row]]]:
    """Each device's row, with its holders' rows."""
    name = gpu.name.removeprefix("NVIDIA ") or UNKNOWN
    mode = (gpu.compute_mode or UNKNOWN).removesuffix("_process")
    readings = celsius(gpu.temperature_celsius), percent(gpu.utilization_ratio), _memory(gpu)
    in_mig = {pid for mig in gpu.mig_devices for pid in mig.pids or ()}
    pids = {process.pid for process in gpu.processes or ()} - in_mig
    state = _state(gpu, coldest_free)
    fault = gpu.fault or "; ".join(gpu.unfit.values())
    remark = Styled(fault, RED) if fault else Styled("; ".join(gpu.remarks), YELLOW)
    yield [str(gpu.index), name, mode, *readings, state, remark], _holders(gpu, gpu.uuid, pids)
    for mig in gpu.mig_devices:
        label = f" {mig.gpu_instance}/{mig.compute_instance}"
        row: Row = [label, f"MIG {mig.profile}", "", "", "", _memory(mig), _state(mig, coldest_free), ""]
        yield row, _holders(gpu, mig.uuid, set(mig.pids or ()))


def _memory(device: GpuView | MigView) -> str:
    return used_of(device.memory_used_bytes, device.memory_total_bytes)


def used_of(used: int | None, total: int | None) -> str:
    return UNKNOWN if used is None or total is None else f"{used / GIB:.1f}/{total / GIB:.0f}GiB"


def _state(device: GpuView | MigView, coldest_free: str | None) -> Styled:
    if device.uuid == coldest_free:
        return Styled("coldest free", f"{BOLD};{GREEN}")
    return Styled(device.state, STATE_STYLES.get(device.state, ""))


def _holders(gpu: GpuView, uuid: str, pids: set[int]) -> list[Row]:
    jobs: dict[int, list[ProcessView]] = {}
    for process in gpu.processes or ():
        if process.pid in pids:
            jobs.setdefault(process.group, []).append(process)
    ordered = sorted(jobs.values(), key=lambda job: -sum(process.memory_bytes or 0 for process in job))
    rows = list(map(_processes, ordered))
    running = {job[0].job_id for job in ordered}
    for one in gpu.allocations:
        if one.uuid == uuid and one.job_id not in running:
            rows.append([_user(one.user), "(allocation)", "", "", "", "", f"{one.scheduler} job {one.job_id}", ""])
    return rows + [_reservation(claim) for claim in gpu.reservations if claim.uuid == uuid and not claim.started]


def _processes(job: list[ProcessView]) -> Row:
    """A job's processes, folded into one row."""
    first = max(job, key=lambda process: process.age_seconds or 0)
    sizes = [process.memory_bytes for process in job if process.memory_bytes is not None]
    ratios = [process.utilization_ratio for process in job if process.utilization_ratio is not None]
    # An idle worker beside a busy trainer is no runaway.
    marked = first.runaway == "overtime" or all(process.runaway for process in job)
    return [
        _user(first.user),
        first.script or first.command or UNKNOWN,
        Styled(f"pid {first.pid}" + (f" +{len(job) - 1}" if len(job) > 1 else ""), DIM),
        percent(min(1.0, sum(ratios)) if ratios else None),
        format_size(sum(sizes)) if sizes else UNKNOWN,
        _age(first.age_seconds),
        _job(first),
        _ending(job) or (_runaway(first) if marked else ""),
    ]


def _reservation(claim: ReservationView) -> Row:
    end = claim.ends_timestamp_seconds
    pid = "" if end else f"pid {claim.pid or UNKNOWN}"
    remark = f"until {format_time(end)}" + (f": {claim.note}" if claim.note else "") if end else ""
    return [_user(claim.user), "(reservation)", Styled(pid, DIM), "", "", _age(claim.age_seconds), "", remark]


def _queue(queue: list[WaiterView], screen: Screen) -> Iterator[str]:
    yield ""
    yield screen.paragraph(f"Queue: {len(queue)} waiting", BOLD)
    rows: list[Row] = [
        [_user(one.user), str(one.pid), str(one.gpus), _age(one.waited_seconds), "stopped" if one.stopped else ""]
        for one in queue[:MOST_WAITERS]
    ]
    yield from screen.table(QUEUE_COLUMNS, rows)
    if len(queue) > MOST_WAITERS:
        yield screen.paragraph(f"and {len(queue) - MOST_WAITERS} more, which --json lists", DIM)


def _user(name: str | None) -> Styled:
    return Styled(name or UNKNOWN, BOLD)


def _age(seconds: float | None) -> str:
    return UNKNOWN if seconds is None else format_duration(round(seconds))


def _job(process: ProcessView) -> str:
    parts: list[str] = [] if process.kind is ProcessKind.COMPUTE else [process.kind]
    if process.k8s_pod:
        parts.append(f"pod {process.k8s_namespace}/{process.k8s_pod}")
    elif process.job_id:
        parts.append(f"{process.scheduler} job {process.job_id}")
    elif process.container_id:
        parts.append(f"container {process.container_id[:12]}")
    return ", ".join(parts)


def _ending(job: list[ProcessView]) -> Styled | None:
    if not (warned := [(one.ending, one.pid) for one in job if one.ending]):
        return None
    ending, pid = min(warned, key=lambda entry: entry[0].timestamp_seconds)
    which = f"pid {pid} " if len(job) > 1 else ""
    return Styled(f"{ending.reason}: {which}will be ended at {format_time(ending.timestamp_seconds)}", f"{BOLD};{RED}")


def _runaway(process: ProcessView) -> str | Styled:
    if process.runaway == "overtime":
        return Styled(f"runaway: over {format_duration(process.time_limit_seconds or 0)}", f"{BOLD};{RED}")
    return Styled("runaway? idle now", YELLOW) if process.runaway else ""
