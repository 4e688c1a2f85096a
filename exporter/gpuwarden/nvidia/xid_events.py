"""Xid errors from NVML's events. They queue in the driver, so no thread has to wait for them."""

from collections import deque
from typing import Any

import pynvml

from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle

_MOST_PER_SAMPLE = 10_000  # a storm must not make the GPU look stuck


class XidListener:
    def __init__(self) -> None:
        self._events: Any = None
        self._registered = False
        self._heard: deque[int] = deque()

    def listen(self, card: GuardedHandle) -> None:
        card.read("xid", lambda: self._drain(card))

    def take(self) -> tuple[int, ...]:
        """Safe from another thread, so that a GPU which hangs after an Xid still reports it."""
        return tuple(self._heard.popleft() for _ in range(len(self._heard))) if self._heard else ()

    def close(self) -> None:
        if self._events is not None:
            pynvml.nvmlEventSetFree(self._events)

    def _drain(self, card: GuardedHandle) -> None:
        if self._events is None:
            self._events = pynvml.nvmlEventSetCreate()
        if not self._registered:
            pynvml.nvmlDeviceRegisterEvents(card.handle, pynvml.nvmlEventTypeXidCriticalError, self._events)
            self._registered = True
        try:
            for _ in range(_MOST_PER_SAMPLE):
                self._heard.append(pynvml.nvmlEventSetWait_v2(self._events, 0).eventData)
        except pynvml.NVMLError as error:
            if code_of(error) != pynvml.NVML_ERROR_TIMEOUT:
                raise
