"""Which of a GPU's processes did any work since the previous sample."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import pynvml

from gpuwarden.host import clock
from gpuwarden.model import Moment, Process, ProcessKind, Utilization
from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.utilization import FIRST_LOOK


class Activity(NamedTuple):
    utilization: float | None
    active: bool | None


_IDLE, _UNKNOWN = Activity(utilization=0.0, active=False), Activity(utilization=None, active=None)


class ActivityMeter:
    def __init__(self, card: GuardedHandle) -> None:
        self._card = card
        self._previous: Moment | None = None
        self._previous_pids: list[int] | None = None

    def annotate(
        self, now: Moment, processes: tuple[Process, ...], mean: Utilization | None, whole_story: bool
    ) -> tuple[Process, ...]:
        """`whole_story` says that no hidden process and no video engine does work that `mean` does not explain."""
        continuous = self._previous is not None and not clock.stepped(self._previous, now)
        since = self._previous.wall if self._previous and continuous else now.wall - FIRST_LOOK
        pids = [process.pid for process in processes]
        alone = len(pids) == 1 and pids == self._previous_pids
        self._previous, self._previous_pids = now, pids
        if not processes:
            return processes
        by_pid: Mapping[int, Activity] | None
        if mean and whole_story and (alone or not mean.ratio):  # spares a costly call
            by_pid = dict.fromkeys(pids, Activity(mean.ratio, mean.ratio > 0))
        else:
            by_pid = self._card.read("process_utilization", lambda: self._ask(since))
        return processes if by_pid is None else _with_activity(processes, by_pid)

    def _ask(self, since: float) -> dict[int, Activity]:
        try:
            samples = pynvml.nvmlDeviceGetProcessUtilization(self._card.handle, round(since * 1e6))
        except pynvml.NVMLError as error:
            if code_of(error) in (pynvml.NVML_SUCCESS, pynvml.NVML_ERROR_NOT_FOUND):  # both mean that all are idle
                return {}
            raise
        percents, active = defaultdict(list), set()
        for sample in samples:
            percents[sample.pid].append(sample.smUtil)
            if sample.smUtil or sample.memUtil or sample.encUtil or sample.decUtil:
                active.add(sample.pid)
        return {
            pid: Activity(sum(values) / len(values) / 100, pid in active) if max(values) <= 100 else _UNKNOWN
            for pid, values in percents.items()
        }


def _with_activity(processes: tuple[Process, ...], by_pid: Mapping[int, Activity]) -> tuple[Process, ...]:
    # The driver credits all the work of MPS clients to their server, which may be hidden.
    servers = [by_pid.get(p.pid, _IDLE).active for p in processes if p.kind is ProcessKind.MPS_SERVER]
    through_server = Activity(None, any(servers)) if servers else _UNKNOWN
    annotated = []
    for process in processes:
        activity = by_pid.get(process.pid, _IDLE)
        if process.kind is ProcessKind.MPS_CLIENT and not activity.active:
            activity = through_server
        annotated.append(process._replace(utilization=activity.utilization, active=activity.active))
    return tuple(annotated)
