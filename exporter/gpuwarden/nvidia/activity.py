"""Which of a GPU's processes did any work since the previous sample."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import pynvml

from gpuwarden.host import clock
from gpuwarden.model import Moment, Process, ProcessKind, Utilization
from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.utilization import BUFFER_REACH, FIRST_LOOK, LONGEST_SPACING


class Activity(NamedTuple):
    utilization: float | None
    active: bool | None


_IDLE, _UNKNOWN = Activity(utilization=0.0, active=False), Activity(utilization=None, active=None)
_SHOWN_FOR = 5.0  # seconds, in the live view, where asking at every frame would be half of the CPU

_TRUST, _TRUST_SAME_LOAD = 55.0, 600.0  # seconds for which a sole worker is taken to be doing all the work
_SAME_LOAD = 0.05


class ActivityMeter:
    def __init__(self, card: GuardedHandle, spot: bool = False) -> None:
        self._card, self._spot = card, spot
        self._shown: dict[int, Activity] = {}
        self._previous: Moment | None = None
        self._sole_worker: int | None = None
        self._asked_at, self._ratio_then = 0.0, 0.0
        self.watched = 0.0  # how many seconds back the last evidence reaches

    def annotate(
        self, now: Moment, processes: tuple[Process, ...], mean: Utilization | None, check: bool
    ) -> tuple[Process, ...]:
        """`mean` is the GPU's, if that shows all its work. With `check`, nobody is taken to have been alone on it."""
        previous = self._previous
        recent = previous and now.steady - previous.steady < _SHOWN_FOR
        if self._spot and recent and self._shown.keys() == {process.pid for process in processes}:
            return tuple(process._replace(**self._shown[process.pid]._asdict()) for process in processes)
        self._previous = now
        continuous = previous is not None and not clock.stepped(previous, now)
        window = now.steady - previous.steady if previous and continuous else FIRST_LOOK
        pids = [process.pid for process in processes]
        self.watched = min(window, BUFFER_REACH)
        # Asking is costly. But one who was idle is not handed the work of a job that came and went unseen.
        if mean and (not mean.ratio or (pids == [self._sole_worker] and not check and self._still_alone(now, mean))):
            if continuous and mean.seconds > window - LONGEST_SPACING:
                self.watched = window
            processes = _with_activity(processes, dict.fromkeys(pids, Activity(mean.ratio, active=mean.ratio > 0)))
        elif (
            pids and (found := self._card.read("process_utilization", lambda: self._ask(now.wall - window))) is not None
        ):
            processes = _with_activity(processes, found)
            self._asked_at, self._ratio_then = now.steady, mean.ratio if mean else 0.0
        self._sole_worker = pids[0] if len(pids) == 1 and processes[0].active else None
        self._shown = {process.pid: Activity(process.utilization, process.active) for process in processes}
        return processes

    def _still_alone(self, now: Moment, mean: Utilization) -> bool:
        same_load = abs(mean.ratio - self._ratio_then) <= _SAME_LOAD
        return now.steady - self._asked_at < (_TRUST_SAME_LOAD if same_load else _TRUST)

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
            pid: Activity(sum(values) / len(values) / 100, active=pid in active) if max(values) <= 100 else _UNKNOWN
            for pid, values in percents.items()
        }


def _with_activity(processes: tuple[Process, ...], by_pid: Mapping[int, Activity]) -> tuple[Process, ...]:
    # In a container the samples can name a process by the host's pid, so a stranger may be any of those left out.
    strangers = by_pid.keys() - {process.pid for process in processes}
    left_out = _UNKNOWN if any(by_pid[pid].active for pid in strangers) else _IDLE
    # The driver credits all the work of MPS clients to their server, which may be hidden.
    servers = [by_pid.get(p.pid, left_out).active for p in processes if p.kind is ProcessKind.MPS_SERVER]
    known = any(servers) or (servers and None not in servers)
    through_server = Activity(utilization=None, active=any(servers)) if known else _UNKNOWN
    annotated = []
    for process in processes:
        activity = by_pid.get(process.pid, left_out)
        if process.kind is ProcessKind.MPS_CLIENT and not activity.active:
            activity = through_server
        annotated.append(process._replace(utilization=activity.utilization, active=activity.active))
    return tuple(annotated)
