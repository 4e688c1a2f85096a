"""Opens a GPU, reads it, and reopens it after a fault."""

import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

import pynvml

from gpuwarden.host.machine import Machine
from gpuwarden.host.users import UserNames
from gpuwarden.model import Fault, Gpu
from gpuwarden.nvidia.errors import DriverGone, GpuGone, code_of, fault_of, raise_if_fatal
from gpuwarden.nvidia.gpu_reader import GpuReader, MigSwitched
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.nvidia.utilization import DRAIN_EVERY
from gpuwarden.nvidia.xid_events import XidListener

STUCK = "it does not answer"


class GpuLifecycle:
    """Has a thread of its own: driver calls have no timeout, and a stuck GPU must not hide the others."""

    def __init__(self, index: int, machine: Machine, plan: ReadingPlan, names: UserNames, driver_version: str) -> None:
        self._machine, self._plan, self._driver_version = machine, plan, driver_version
        self._owners = machine.owners(names, workloads=plan.process_detail)
        self._identity = self._answer = Gpu(index)
        self._reader: GpuReader | None = None
        self._xids = XidListener()
        self._busy = threading.Lock()  # from a request until its answer
        self._requests: SimpleQueue[bool | None] = SimpleQueue()  # whether to be brief, or None to end
        self.denied = False  # we may not open this GPU
        self.driver_fault: Fault | None = None
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def busy(self) -> bool:
        return self._busy.locked()

    def ask(self, brief: bool) -> bool:
        """Start a reading, unless the last one is still stuck, and say whether one has started."""
        if asked := self._busy.acquire(blocking=False):
            self._requests.put(brief)
        return asked

    def wait(self, seconds: float) -> bool:
        if answered := self._busy.acquire(timeout=max(0.0, seconds)):
            self._busy.release()
        return answered

    def result(self, answered: bool) -> Gpu:
        gpu = self._answer if answered else self._identity.down(STUCK)
        if not gpu.up or gpu.needs_reset:
            self._xids.collect()
        xids = self._xids.take()
        return gpu._replace(xids=xids) if xids else gpu

    def close(self) -> None:
        """Waits for the call in progress: a process that ends inside one can freeze the GPU."""
        self._requests.put(None)
        self._thread.join()

    def _work(self) -> None:
        while (brief := self._next_request()) is not None:
            self._answer = self._read(brief)
            self._busy.release()
        with suppress(pynvml.NVMLError):
            self._forget_reader()
            self._xids.close()

    def _next_request(self) -> bool | None:
        """Meanwhile, watch for hand-overs, and keep the driver's buffer of utilization samples from overflowing."""
        plan, drained = self._plan, time.monotonic()
        sample_due = drained + plan.interval
        while True:
            reader, now = self._reader, time.monotonic()
            look_in = reader.hand_overs.pause(sample_due - now) if reader and plan.hand_overs else None
            drain_in = max(0.0, drained + DRAIN_EVERY - now) if plan.interval > DRAIN_EVERY + 2 else None
            pause = min((seconds for seconds in (look_in, drain_in) if seconds is not None), default=None)
            with suppress(Empty):
                return self._requests.get(timeout=pause)
            if pause == drain_in:
                drained = time.monotonic()
            with suppress(GpuGone, DriverGone):  # the next sample will meet those too
                if reader:
                    (reader.utilization.drain if pause == drain_in else reader.hand_overs.look)(self._machine.now())

    def _read(self, brief: bool) -> Gpu:
        try:
            self._reader = self._reader or self._open()
            if "xid" in self._plan.collectors:
                self._xids.listen(self._reader.card)
            return self._reader.read(self._identity, brief)
        except MigSwitched:
            self._forget_reader()
            return self._read(brief)
        except Exception as error:
            self._forget_reader()
            if isinstance(error, DriverGone):
                self.driver_fault = error.args[0]
            if code_of(error) == pynvml.NVML_ERROR_RESET_REQUIRED:  # which is an answer
                return self._identity._replace(needs_reset=True)
            return self._identity.down(fault_of(error).message)

    def _open(self) -> GpuReader:
        index = self._identity.index
        self.denied = False
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            uuid = pynvml.nvmlDeviceGetUUID(handle)
        except pynvml.NVMLError as error:
            self.denied = code_of(error) == pynvml.NVML_ERROR_NO_PERMISSION
            raise_if_fatal(error)
            raise
        card = GuardedHandle(handle)
        name = card.read("name", lambda: pynvml.nvmlDeviceGetName(handle))
        bus = card.read("pci_bus_id", lambda: pynvml.nvmlDeviceGetPciInfo(handle).busId)
        vbios = self._plan.collectors and card.read("vbios_version", lambda: pynvml.nvmlDeviceGetVbiosVersion(handle))
        minor = card.try_read("minor", lambda: pynvml.nvmlDeviceGetMinorNumber(handle))
        self._identity = Gpu(index, uuid, name=name or "", pci_bus_id=bus or "", vbios_version=vbios or "", minor=minor)
        return GpuReader(card, self._machine, self._plan, self._owners, self._driver_version)

    def _forget_reader(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None
