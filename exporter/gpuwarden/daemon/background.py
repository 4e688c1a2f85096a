"""Writing that must not hold up a sample, though its pipe is full or its disk has stalled."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class Background:
    """Does jobs in order, on a thread that does not keep the program alive."""

    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = most_waiting
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def offer(self, job: Callable[[], object]) -> bool:
        """Returns whether there was room for it."""
        if room := self._jobs.qsize() < self._most_waiting:
            self._jobs.put(job)
        return room

    def finish(self, timeout: float, last_job: Callable[[], object] = lambda: None) -> None:
        done = threading.Event()
        self._jobs.put(last_job)
        self._jobs.put(done.set)
        done.wait(timeout)

    def _work(self) -> None:
        while True:
            self._jobs.get()()
