"""Xid errors from NVML's events. They queue in the driver, so no thread has to wait for them."""

import threading
from collections import deque
from contextlib import suppress
from typing import Any

import pynvml

from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle

_MOST_PER_SAMPLE = 10_000  # a storm must not make the GPU look stuck
_PATIENCE = 0.01


class XidListener:
    def __init__(self) -> None:
        self._events: Any = None
        self._registered = False
        self._collector: threading.Thread | None = None
        self._heard: deque[int] = deque()

    def listen(self, card: GuardedHandle) -> None:
        card.read("xid", lambda: self._drain(card))

    def collect(self) -> None:
        """For a GPU that is lost or stuck, whose own thread will not. This waits only briefly for the driver."""
        if self._registered and not (self._collector and self._collector.is_alive()):
            self._collector = threading.Thread(target=self._drain_quietly, daemon=True)
            self._collector.start()
            self._collector.join(_PATIENCE)

    def take(self) -> tuple[int, ...]:
        """Safe from another thread, so that a GPU which hangs after an Xid still reports it."""
        return tuple(self._heard.popleft() for _ in range(len(self._heard))) if self._heard else ()

    def close(self) -> None:
        if self._collector:
            self._collector.join()
        if self._events is not None:
            pynvml.nvmlEventSetFree(self._events)

    def _drain(self, card: GuardedHandle) -> None:
        if self._events is None:
            self._events = pynvml.nvmlEventSetCreate()
        if not self._registered:
            pynvml.nvmlDeviceRegisterEvents(card.handle, pynvml.nvmlEventTypeXidCriticalError, self._events)
            self._registered = True
        self._receive()

    def _drain_quietly(self) -> None:
        with suppress(pynvml.NVMLError):
            self._receive()

    def _receive(self) -> None:
        try:
            for _ in range(_MOST_PER_SAMPLE):
                self._heard.append(pynvml.nvmlEventSetWait_v2(self._events, 0).eventData)
        except pynvml.NVMLError as error:
            if code_of(error) != pynvml.NVML_ERROR_TIMEOUT:
                raise
