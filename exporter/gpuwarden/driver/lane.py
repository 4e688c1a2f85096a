"""One GPU's way through every sample, while it is up, lost or stuck."""

import threading
import time
from contextlib import suppress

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
        self._busy = threading.Lock()  # from `claim` until `read` ends
        self._calling = threading.Lock()  # keeps a reading and a drain apart
        self._called_at = time.monotonic()
        self._closed = threading.Event()
        self.denied = False  # we may not open this GPU
        self.driver_fault: Fault | None = None
        if needs.interval > DRAIN_EVERY + 2:
            threading.Thread(target=self._keep_draining, daemon=True).start()

    @property
    def busy(self) -> bool:
        return self._busy.locked()

    def claim(self) -> bool:
        """Whether `read` may follow, which it may not while the last reading is still stuck."""
        return self._busy.acquire(blocking=False)

    def read(self, brief: bool) -> None:
        with self._calling:
            self._called_at = time.monotonic()
            self._answer = self._read(brief)
        self._busy.release()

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
        self._closed.set()
        with self._busy, self._calling, suppress(pynvml.NVMLError):
            self._forget_device()
            self._xids.close(self._backend.nvml)

    def _keep_draining(self) -> None:
        while not self._closed.wait(self._called_at + DRAIN_EVERY - time.monotonic()):
            with self._calling, suppress(GpuGone, DriverGone):  # the next sample will meet those too
                if time.monotonic() >= self._called_at + DRAIN_EVERY:
                    self._called_at = time.monotonic()
                    if self._device:
                        self._device.utilization.drain(self._backend.now())

    def _read(self, brief: bool) -> Gpu:
        try:
            self._device = self._device or self._open()
            if "xid" in self._needs.collectors:
                self._xids.listen(self._device.card)
            return self._device.read(self._identity, brief)
        except MigSwitched:
            self._forget_device()
            return self._read(brief)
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
