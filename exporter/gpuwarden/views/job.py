"""What `gpuwarden job` shows. The fields' names are the keys of its JSON."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuwarden.cluster.job import SEARCHED, Job, JobOnGpu, read_job
from gpuwarden.cluster.period import choose_period
from gpuwarden.cluster.prometheus import PrometheusClient, gpu_index
from gpuwarden.cluster.usage import sum_of
from gpuwarden.errors import GpuwardenError
from gpuwarden.units import format_duration, format_size

_NO_WORK, _LOW, _SMALL = 0.005, 0.3, 0.25  # of the time, and of a GPU's memory
_SETTLED = 600  # seconds that a job may spend loading


class JobGpuView(NamedTuple):
    host: str
    index: int | None  # type: ignore[assignment]  # hides tuple.index
    uuid: str
    name: str | None
    utilization_ratio: float | None
    held_gpu_hours: float
    memory_peak_bytes: int | None
    memory_total_bytes: int | None
    energy_kwh: float | None
    utilization_history: list[float | None]


class JobReport(NamedTuple):
    """How one job used its GPUs. Ratios run from 0 to 1, and None means unknown."""

    job_id: str
    cluster: str | None
    scheduler: str | None
    user: str | None
    account: str | None
    state: str
    id_reused: bool
    start_timestamp_seconds: float
    end_timestamp_seconds: float | None
    duration_seconds: float
    held_gpu_hours: float
    busy_gpu_hours: float | None
    wasted_gpu_hours: float | None
    energy_kwh: float | None
    efficiency_ratio: float | None
    gpus: list[JobGpuView]
    advice: list[str]


def view_job(prometheus: PrometheusClient, job_id: str, cluster: str | None, window: float = SEARCHED) -> JobReport:
    if not job_id.strip() or not (job := read_job(prometheus, job_id.strip(), cluster, choose_period(window))):
        hint = "; a task of a Slurm array goes by its own id, the JobIDRaw of sacct" if "_" in job_id else ""
        raise GpuwardenError(f"{prometheus.url} knows of no job {job_id!r} that had a GPU{hint}")
    usage = sum_of(gpu.usage for gpu in job.gpus)
    gpus = sorted(map(_gpu, job.gpus), key=lambda gpu: (gpu.host, gpu.index or 0))
    return JobReport(
        job_id=job.labels.get("job_id", ""),
        cluster=job.labels.get("cluster"),
        scheduler=job.labels.get("scheduler"),
        user=job.labels.get("user"),
        account=job.labels.get("account"),
        state=job.state,
        id_reused=job.reused,
        start_timestamp_seconds=job.start,
        end_timestamp_seconds=job.end if job.state == "finished" else None,
        duration_seconds=max(0.0, job.end - job.start),
        held_gpu_hours=usage.held,
        busy_gpu_hours=usage.busy,
        wasted_gpu_hours=usage.wasted,
        energy_kwh=usage.energy,
        efficiency_ratio=usage.efficiency,
        gpus=gpus,
        advice=list(_advice(job, gpus)),
    )


def _gpu(gpu: JobOnGpu) -> JobGpuView:
    return JobGpuView(
        host=gpu.labels.get("instance", ""),
        index=gpu_index(gpu.labels),
        uuid=gpu.labels.get("uuid", ""),
        name=gpu.model,
        utilization_ratio=gpu.usage.efficiency,
        held_gpu_hours=gpu.usage.held,
        memory_peak_bytes=None if gpu.peak_memory is None else round(gpu.peak_memory),
        memory_total_bytes=None if gpu.memory is None else round(gpu.memory),
        energy_kwh=gpu.usage.energy,
        utilization_history=gpu.history,
    )


def _advice(job: Job, gpus: list[JobGpuView]) -> Iterator[str]:
    """Only from GPUs whose utilization is known for most of the time."""
    seconds = job.end - job.start
    watched = [gpu for gpu in job.gpus if (gpu.usage.busy or 0) + (gpu.usage.wasted or 0) > gpu.usage.held / 2]
    if len(watched) < len(gpus) or (job.state == "running" and seconds < _SETTLED):
        return
    # A pod is often a service, which rightly waits for requests.
    unless = ", unless it is a service that waits for requests" if job.labels.get("scheduler") == "kubernetes" else ""
    working = [gpu for gpu in gpus if (gpu.utilization_ratio or 0) >= _NO_WORK]
    if not working:
        none = "Its GPU did no work" if len(gpus) == 1 else f"None of its {len(gpus)} GPUs did any work"
        yield f"{none}: check that the program uses CUDA, or ask for no GPU{unless}."
        return
    if idle := len(gpus) - len(working):
        yield f"{idle} of {len(gpus)} GPUs did no work: ask for {len(working)}."
    if seconds < _SETTLED:
        return
    mean = sum(gpu.utilization_ratio or 0 for gpu in working) / len(working)
    if (tail := seconds * _idle_tail(working)) >= max(_SETTLED, seconds / 4):
        yield f"It did no work in its last {format_duration(tail // 60 * 60)}: end it when the work is done{unless}."
    elif mean < _LOW:
        waited = "Its GPU" if len(gpus) == 1 else "The GPUs that worked"
        yield f"{waited} waited for {1 - mean:.0%} of the time: look for slow data loading or small batches{unless}."
    peaks = [gpu.memory_peak_bytes or 0 for gpu in working]
    if mean < _LOW and all(
        0 < peak < _SMALL * (g.memory_total_bytes or 0) for peak, g in zip(peaks, working, strict=True)
    ):
        yield f"It needed at most {format_size(max(peaks))} on a GPU: a smaller GPU or a MIG device may do."


def _idle_tail(gpus: list[JobGpuView]) -> float:
    """The share of the job's time, at its end, in which no GPU worked."""
    steps = list(zip(*(gpu.utilization_history for gpu in gpus), strict=True))
    idle = 0
    for ratios in reversed(steps):
        if any(ratio is not None and ratio >= _NO_WORK for ratio in ratios):
            break
        idle += None not in ratios
    return idle / len(steps)
