"""Starts and stops NVML."""

import ctypes
import threading
from contextlib import suppress
from typing import Any

from gpuwarden.host.machine import Machine


class NvmlLibrary:
    """Good for one start and one stop.

    Starting takes the driver as long as Python takes to import pynvml and this package. So a thread begins it at once,
    and pynvml's own start then only adds to the library's count of users.
    """

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._library: Any = None
        self._started_early = False
        self._tried = threading.Event()
        with suppress(OSError):  # pynvml will say that it is missing
            self._library = machine.load_library("libnvidia-ml.so.1")
        self._thread = threading.Thread(target=self._start_early, daemon=True)
        self._thread.start()

    def start(self) -> None:
        import pynvml

        self._tried.wait()
        pynvml.nvmlInit()

    def stop(self) -> None:
        import pynvml

        self._thread.join()
        if self._started_early:
            self._library.nvmlShutdown()
        with suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()

    def _start_early(self) -> None:
        with suppress(AttributeError):  # there is no library, or a very old one
            self._started_early = self._library.nvmlInitWithFlags(0) == 0
        self._tried.set()
        # The first handle is the other slow step. Nobody waits for it here, since the GPU may be stuck.
        if self._started_early:
            self._library.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(ctypes.c_void_p()))
