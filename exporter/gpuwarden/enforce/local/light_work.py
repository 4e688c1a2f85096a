"""A second witness to idleness, for when the GPU cannot rule out light work.

A millisecond of work a second reads as 0%. GPM sees it, but only from Hopper on, and not beside another's work. A
process that gives a GPU work also uses the CPU, to launch it and to wait for it.
"""

import time
from collections import deque

from gpuwarden.model import Gpu

MOST_CPU = 0.00075  # safely under a millisecond a second, and four times what an idle notebook kernel uses
_REMEMBERED = 360  # an hour of samples


def shows_light_work(gpu: Gpu) -> bool:
    return "sm_activity_ratio" in gpu.readings and gpu.utilization is not None and not gpu.utilization.ratio


def cpu_seconds(pid: int) -> float | None:
    """Of all its threads. This is clock_getcpuclockid(3), which is far finer than the ticks in /proc."""
    try:
        return time.clock_gettime(~pid << 3 | 2)
    except (OSError, OverflowError):
        return None


class QuietSpell:
    """A time for which a process has been seen idle in every sample."""

    def __init__(self, pid: int, now: float) -> None:
        self._pid, self._began, self._cpu = pid, now, cpu_seconds(pid)
        self._used = deque([(now, 0.0)], _REMEMBERED)  # the running total of CPU time that the GPU cannot vouch for

    @property
    def seconds(self) -> float:
        return self._used[-1][0] - self._began

    def extend(self, now: float, vouched_for: bool) -> None:
        before, self._cpu = self._cpu, cpu_seconds(self._pid)
        used = 0.0 if vouched_for or before is None or self._cpu is None else self._cpu - before
        self._used.append((now, self._used[-1][1] + used))

    def cpu_ratio(self, seconds: float) -> float:
        """Over about the last so many seconds."""
        now, total = self._used[-1]
        then, before = next((entry for entry in reversed(self._used) if now - entry[0] >= seconds), self._used[0])
        return (total - before) / (now - then) if now > then else 0.0
