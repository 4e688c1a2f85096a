"""What `health` shows. The fields' names are the keys of its JSON."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuwarden.model import TIMED_OUT, Gpu, Snapshot
from gpuwarden.policy.fitness import ADVICE

_ADVICE = ADVICE | {
    "lost": "Drain the host, look for an Xid in dmesg, and reset the GPU or reboot.",
    "gpus_missing": "Compare `nvidia-smi -L` with `lspci -d 10de:`, and power-cycle the host.",
    "no_driver": "Install or load the NVIDIA driver. After an upgrade, reboot.",
    "no_answer": "Try again with a longer --timeout. If it still hangs, look in dmesg, and reboot.",
}


class Problem(NamedTuple):
    reason: str
    problem: str
    advice: str


class GpuHealth(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index
    uuid: str
    name: str
    fit: bool
    problems: list[Problem]


class HealthView(NamedTuple):
    healthy: bool
    problems: list[Problem]  # of the host as a whole
    gpus: list[GpuHealth]
    not_checked: list[str]


def view_health(snapshot: Snapshot, expected_gpus: int) -> HealthView:
    found, problems = len(snapshot.gpus) + len(snapshot.denied), []
    if snapshot.fault:
        reason = "no_answer" if snapshot.fault.code == TIMED_OUT else "no_driver"
        return HealthView(False, [_problem(reason, f"no working NVIDIA driver: {snapshot.fault.message}")], [], [])
    if found < expected_gpus:
        problems.append(_problem("gpus_missing", f"the driver lists {found} of {expected_gpus} expected GPUs"))
    gpus = list(map(_gpu, snapshot.gpus))
    return HealthView(not problems and all(gpu.fit for gpu in gpus), problems, gpus, list(_not_checked(snapshot)))


def draw_health(view: HealthView) -> Iterator[str]:
    """A line for each GPU that is not fit, and for each problem of the host."""
    for problem in view.problems:
        yield f"{problem.problem[0].upper()}{problem.problem[1:].rstrip('?')}. {problem.advice}"
    for gpu in view.gpus:
        if not gpu.fit:
            label = f"GPU {gpu.index} ({gpu.uuid})" if gpu.uuid else f"GPU {gpu.index}"
            yield f"{label}: {'; '.join(one.problem for one in gpu.problems)}. {gpu.problems[0].advice}"
    if view.healthy:
        yield "The GPU is fit." if len(view.gpus) == 1 else f"All {len(view.gpus)} GPUs are fit."


def _gpu(gpu: Gpu) -> GpuHealth:
    found = gpu.unfit if gpu.up else {"lost": f"lost: {gpu.fault}"}
    return GpuHealth(gpu.index, gpu.uuid, gpu.name, not found, [_problem(*entry) for entry in found.items()])


def _problem(reason: str, problem: str) -> Problem:
    return Problem(reason, problem, _ADVICE[reason])


def _not_checked(snapshot: Snapshot) -> Iterator[str]:
    yield from (f"GPU {index}, which you may not open" for index in snapshot.denied)
    if snapshot.kernel_log_error:
        yield f"the kernel log, for Xids ({snapshot.kernel_log_error})"
    if any(gpu.up and not (gpu.unfit or gpu.mig_enabled or gpu.cuda) for gpu in snapshot.gpus):
        yield f"CUDA ({snapshot.failures.get('cuda', 'it did not list every GPU in time')})"
