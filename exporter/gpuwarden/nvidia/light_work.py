"""Tells light work from none. Utilization comes in whole percents, so a millisecond of work a second reads 0.

GPM's SM activity is exactly 0 for an idle context, and above that for the smallest kernel.
"""

from gpuwarden.model import Moment, Process
from gpuwarden.nvidia.profiling import Profiler


class LightWork:
    def __init__(self, profiler: Profiler) -> None:
        self._profiler = profiler
        self._windows = 0
        self._quiet_with: list[int] | None = None  # the pids, if they and 0% have lasted since GPM's window opened
        self._working: bool | None = None

    def annotate(self, now: Moment, processes: tuple[Process, ...], quiet: bool, slow: bool) -> tuple[Process, ...]:
        """`quiet` says that utilization read 0."""
        profiler, pids = self._profiler, [process.pid for process in processes]
        if not quiet or pids != self._quiet_with:
            self._quiet_with = self._working = None
        # Once it is known to be idle, the usual window of a minute is enough: that misses no kernel either.
        profiler.read(now, due=slow or (quiet and bool(pids) and self._working is not False))
        if profiler.windows != self._windows:
            activity = profiler.sm_activity
            # A window that also holds heavy work says nothing about light work.
            self._working = False if activity == 0 else True if activity and self._quiet_with else None
            self._windows, self._quiet_with = profiler.windows, pids
        if not quiet or self._working is False or not profiler.has_sm_activity:
            return processes
        active = self._working if len(pids) == 1 else None  # GPM does not say whose work it was
        return tuple(process._replace(active=process.active or active) for process in processes)
