"""A job on one screen."""

from collections.abc import Iterator

from gpuwarden.cluster.period import local
from gpuwarden.units import format_duration, format_size
from gpuwarden.views.job import JobGpuView, JobReport
from gpuwarden.views.report_table import amount
from gpuwarden.views.screen import BOLD, DIM, GREEN, UNKNOWN, YELLOW, Column, Screen, Styled, percent

MAX_GPUS = 32
COLUMNS = (
    Column("HOST"),
    Column("GPU", right=True),
    Column("NAME", spare=3),
    Column("UTIL", right=True),
    Column("OVER TIME", spare=1),
    Column("PEAK MEMORY", right=True),
    Column("KWH", right=True, spare=2),
    Column(""),
)
_SCHEDULERS = {"slurm": "Slurm job", "gridengine": "Grid Engine job", "kubernetes": "Pod"}
_STATES = {
    "running": "Running since {}",
    "finished": "Ran from {} to {}",
    "unknown": "Ran from {}, and its end was not seen",
}


def draw_job(job: JobReport, screen: Screen) -> Iterator[str]:
    facts = {"user": job.user, "account": job.account, "cluster": job.cluster}
    title = f"{_SCHEDULERS.get(job.scheduler or '', 'Job')} {job.job_id}"
    yield screen.paragraph(", ".join([title, *(f"{key} {text}" for key, text in facts.items() if text)]), BOLD)
    start, end = (local(job.start_timestamp_seconds + passed, None) for passed in (0, job.duration_seconds))
    until = f"{end:%H:%M}" if start.date() == end.date() else f"{end:%Y-%m-%d %H:%M}"
    when = _STATES[job.state].format(f"{start:%Y-%m-%d %H:%M %Z}", until)
    yield screen.paragraph(f"{when} ({format_duration(job.duration_seconds)})")
    if job.id_reused:
        yield screen.paragraph("This id was used before. This is the latest job that had it.", YELLOW)
    yield ""
    shown = job.gpus
    if len(shown) > MAX_GPUS:
        shown = sorted(shown, key=lambda gpu: gpu.utilization_ratio or 0)[:MAX_GPUS]
    yield from screen.table(COLUMNS, [_row(gpu, screen) for gpu in shown])
    if len(shown) < len(job.gpus):
        yield screen.paragraph(f"and {len(job.gpus) - len(shown)} that did at least as much, which --json lists", DIM)
    yield ""
    energy = "" if job.energy_kwh is None else f", {amount(job.energy_kwh)} kWh"
    held = f"{amount(job.held_gpu_hours)} GPU-hours held"
    if job.efficiency_ratio is None:
        yield screen.paragraph(f"Efficiency unknown, since its GPUs report no utilization: {held}{energy}", BOLD)
    else:
        parts = f"{held}, {amount(job.busy_gpu_hours)} busy, {amount(job.wasted_gpu_hours)} wasted{energy}"
        yield screen.paragraph(f"Efficiency {percent(job.efficiency_ratio)}: {parts}", BOLD)
    yield from (screen.paragraph(advice, YELLOW) for advice in job.advice)


def _row(gpu: JobGpuView, screen: Screen) -> list[str | Styled]:
    return [
        gpu.host,
        UNKNOWN if gpu.index is None else str(gpu.index),
        (gpu.name or UNKNOWN).removeprefix("NVIDIA "),
        percent(gpu.utilization_ratio),
        Styled(screen.bars(gpu.utilization_history), GREEN),
        UNKNOWN if gpu.memory_peak_bytes is None else format_size(gpu.memory_peak_bytes),
        amount(gpu.energy_kwh),
        "",
    ]
