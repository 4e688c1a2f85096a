"""Runs a job whose steps may never return. Driver calls have no timeout, and a stuck GPU must not hide the others.

One thread does the whole job. If a step keeps it too long, a new thread takes the job on from there. Handing each step
to a waiting thread would be simpler, but each would wake with cold caches.
"""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from gpuwarden.linux import Alarm

T = TypeVar("T")


class Step(NamedTuple):
    call: Callable[[], None]
    patience: float  # seconds, after which the job goes on without it


Job: TypeAlias = Generator[Step, None, T]


def run(job: Job[T]) -> T:
    """Returns or raises as the job does. The calling thread only keeps watch, and sleeps unless a step is late."""
    with closing(Alarm()) as alarm:
        return _Runner(job, alarm).watch()


class _Runner(Generic[T]):
    def __init__(self, job: Job[T], alarm: Alarm) -> None:
        self._job, self._alarm = job, alarm
        self._lock = threading.Lock()
        self._awaited: Step | None = None
        self._end: BaseException | None = None

    def watch(self) -> T:
        self._start_thread()
        while True:
            self._alarm.wait()
            with self._lock:
                if isinstance(self._end, StopIteration):
                    result: T = self._end.value
                    return result
                if self._end:
                    raise self._end
                if self._awaited:
                    self._awaited = None
                    self._start_thread()

    def _start_thread(self) -> None:
        threading.Thread(target=self._carry_on, daemon=True).start()

    def _carry_on(self) -> None:
        while step := self._next_step():
            step.call()
            with self._lock:
                if self._awaited is not step:  # another thread has the job now
                    return
                self._awaited = None
                self._alarm.clear()

    def _next_step(self) -> Step | None:
        step = end = None
        try:
            step = next(self._job)
        except BaseException as error:
            end = error
        with self._lock:
            self._awaited, self._end = step, end
            self._alarm.set(step.patience if step else 0)
        return step
