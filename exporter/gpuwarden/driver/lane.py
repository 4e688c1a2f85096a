"""A thread for each GPU. Driver calls have no timeout, so this is what keeps a stuck GPU from hiding the others."""

import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

import pynvml

from gpuwarden.driver import Needs
from gpuwarden.driver.backend import Backend
from gpuwarden.driver.card import Card, DriverGone, GpuGone, code_of, fault_of, raise_if_fatal
from gpuwarden.driver.device import Device, MigSwitched
from gpuwarden.driver.owners import Owners
from gpuwarden.driver.users import UserNames
from gpuwarden.driver.utilization import DRAIN_EVERY
from gpuwarden.driver.xids import XidListener
from gpuwarden.model import Fault, Gpu

STUCK = "it does not answer"


class Lane:
    def __init__(self, index: int, backend: Backend, needs: Needs, names: UserNames, driver_version: str) -> None:
        self._backend, self._needs, self._driver_version = backend, needs, driver_version
        self._owners = Owners(backend, names, needs.process_detail)
        self._identity = self._answer = Gpu(index)
        self._device: Device | None = None
        self._xids = XidListener()
        self._requests: SimpleQueue[bool] = SimpleQueue()
        self._brief = False
        self._busy = threading.Lock()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        self.denied = False  # we may not open this GPU
        self.driver_fault: Fault | None = None

    @property
    def busy(self) -> bool:
        return self._busy.locked()

    def ask(self, brief: bool) -> bool:
        """Start a reading, unless the last one is still stuck."""
        if asked := self._busy.acquire(blocking=False):
            self._brief = brief
            self._requests.put(True)
        return asked

    def wait(self, seconds: float) -> bool:
        if answered := self._busy.acquire(timeout=max(0.0, seconds)):
            self._busy.release()
        return answered

    def result(self, answered: bool) -> Gpu:
        gpu = self._answer if answered else self._identity.down(STUCK)
        xids = self._xids.take()
        return gpu._replace(xids=xids) if xids else gpu

    def close(self) -> None:
        """Waits for the call in progress: a process that ends inside one can freeze the GPU."""
        self._requests.put(False)
        self._thread.join()

    def _serve(self) -> None:
        while self._next_request():
            self._answer = self._read()
            self._busy.release()
        self._forget_device()
        with suppress(pynvml.NVMLError):
            self._xids.close(self._backend.nvml)

    def _next_request(self) -> bool:
        while self._needs.interval > DRAIN_EVERY + 2:
            with suppress(Empty):
                return self._requests.get(timeout=DRAIN_EVERY)
            with suppress(GpuGone, DriverGone):  # the next sample will meet it too
                if self._device:
                    self._device.utilization.drain(self._backend.now())
        return self._requests.get()

    def _read(self) -> Gpu:
        try:
            self._device = self._device or self._open()
            if "xid" in self._needs.collectors:
                self._xids.listen(self._device.card)
            return self._device.read(self._identity, self._brief)
        except MigSwitched:
            self._forget_device()
            return self._read()
        except Exception as error:
            self._forget_device()
            if isinstance(error, DriverGone):
                self.driver_fault = error.args[0]
            return self._identity.down(fault_of(error).message)

    def _open(self) -> Device:
        nvml, index = self._backend.nvml, self._identity.index
        self.denied = False
        try:
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            uuid = nvml.nvmlDeviceGetUUID(handle)
        except pynvml.NVMLError as error:
            self.denied = code_of(error) == pynvml.NVML_ERROR_NO_PERMISSION
            raise_if_fatal(error)
            raise
        card = Card(nvml, handle)
        name = card.read("name", lambda: nvml.nvmlDeviceGetName(handle))
        bus = card.read("pci_bus_id", lambda: nvml.nvmlDeviceGetPciInfo(handle).busId)
        vbios = self._needs.collectors and card.read("vbios_version", lambda: nvml.nvmlDeviceGetVbiosVersion(handle))
        self._identity = Gpu(index, uuid, name or "", bus or "", vbios or "")
        return Device(card, self._backend, self._needs, self._owners, self._driver_version)

    def _forget_device(self) -> None:
        if self._device:
            self._device.close()
            self._device = None
