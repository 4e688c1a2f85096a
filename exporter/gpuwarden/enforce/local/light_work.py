"""A second witness to idleness, for when the GPU cannot rule out light work.

A millisecond of work a second reads as 0%. GPM sees it, but only from Hopper on, and not beside another's work. A
process that gives a GPU work also uses the CPU, to launch it and to wait for it.
"""

import os
import re
import time
from collections import deque
from collections.abc import Iterable

from gpuwarden.host import procfs
from gpuwarden.model import Gpu

MOST_CPU = 0.00075  # safely under a millisecond a second, and four times what an idle notebook kernel uses
_CUDA_THREAD = re.compile(rb"(cuda-EvtHandlr|cuda[0-9a-f]{11})\n")
_REMEMBERED = 360  # an hour of samples


def shows_light_work(gpu: Gpu) -> bool:
    return "sm_activity_ratio" in gpu.readings and gpu.utilization is not None and not gpu.utilization.ratio


def cuda_threads(pid: int) -> list[str]:
    """CUDA's own, such as `cuda-EvtHandlr`. They poll, and so use more than MOST_CPU even in an idle process."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [one for one in threads if one != str(pid) and _CUDA_THREAD.match(procfs.read("/", pid, f"task/{one}/comm"))]


def cpu_seconds(pid: int, without: Iterable[str] = ()) -> float | None:
    """Of all its other threads. This is clock_getcpuclockid(3), which is far finer than the ticks in /proc."""
    left_out = sum(int(procfs.read("/", pid, f"task/{one}/schedstat").partition(b" ")[0] or 0) for one in without)
    try:
        return time.clock_gettime(~pid << 3 | 2) - left_out / 1e9
    except (OSError, OverflowError):
        return None


class QuietSpell:
    """A time for which a process has been seen idle in every sample."""

    def __init__(self, pid: int, now: float) -> None:
        self._pid, self._began, self._cuda_threads = pid, now, cuda_threads(pid)
        self._cpu = cpu_seconds(pid, self._cuda_threads)
        self._used = deque([(now, 0.0)], _REMEMBERED)  # the running total of CPU time that the GPU cannot vouch for

    @property
    def seconds(self) -> float:
        return self._used[-1][0] - self._began

    def extend(self, now: float, vouched_for: bool) -> None:
        before, self._cpu = self._cpu, cpu_seconds(self._pid, self._cuda_threads)
        used = 0.0 if vouched_for or before is None or self._cpu is None else self._cpu - before
        self._used.append((now, self._used[-1][1] + used))

    def cpu_ratio(self, seconds: float) -> float:
        """Over about the last so many seconds."""
        now, total = self._used[-1]
        then, before = next((entry for entry in reversed(self._used) if now - entry[0] >= seconds), self._used[0])
        return (total - before) / (now - then) if now > then else 0.0
