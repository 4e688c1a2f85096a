"""Logs each trouble when it starts and when it ends, not at every sample."""

import logging
from collections.abc import Iterable

from gpuwarden.model import Gpu, Snapshot
from gpuwarden.policy import fitness

log = logging.getLogger("gpuwarden")


class ChangeLog:
    def __init__(self) -> None:
        self._states: dict[object, str | None] = {}
        self._said: set[object] = set()

    def note(self, snapshot: Snapshot, gpus: Iterable[Gpu]) -> None:
        if self._changed("driver", snapshot.fault and snapshot.fault.message, at_first="starting"):
            if snapshot.fault:
                log.error("the driver is down: %s", snapshot.fault.message)
            else:
                log.info("driver %s is up; GPUs: %d", snapshot.driver_version, len(snapshot.gpus))
        for probe, reason in snapshot.failures.items():
            if self._first_time(probe):
                log.warning("cannot read the %s properties: %s", probe, reason)
        if snapshot.kernel_log_error and self._first_time("kernel log"):
            log.warning("cannot read the kernel log (%s), so some Xids go unseen", snapshot.kernel_log_error)
        for index in snapshot.denied:
            if self._first_time((index, "denied")):
                log.info("GPU %d is left out: no permission to open it", index)
        if snapshot.up:
            for gpu in gpus:
                self._note_gpu(gpu)

    def _note_gpu(self, gpu: Gpu) -> None:
        # The reason can differ between the first failure and the retries, so only up and down are told apart.
        if self._changed(gpu.uuid or gpu.index, gpu.fault and "down"):
            if gpu.fault:
                log.error("GPU %d is down: %s", gpu.index, gpu.fault)
            else:
                log.info("GPU %d is back", gpu.index)
        if gpu.up and self._changed((gpu.uuid or gpu.index, "unfit"), " ".join(gpu.unfit) or None):
            if gpu.unfit:
                log.error("GPU %d is unfit: %s", gpu.index, fitness.summary(gpu))
            else:
                log.info("GPU %d is fit again", gpu.index)
        if gpu.hidden and self._first_time("hidden"):
            log.warning("outside the host's PID namespace, other processes are hidden and holders are not counted")
        if gpu.unsupported and (new := [name for name in gpu.unsupported if self._first_time((gpu.index, name, 0))]):
            log.info("GPU %d does not support: %s", gpu.index, ", ".join(new))
        for reading, reason in gpu.failures.items():
            if self._first_time((gpu.index, reading)):
                log.warning("GPU %d: %s failed (%s); further failures are only counted", gpu.index, reading, reason)

    def _changed(self, subject: object, state: str | None, at_first: str | None = None) -> bool:
        changed = self._states.get(subject, at_first) != state
        self._states[subject] = state
        return changed

    def _first_time(self, remark: object) -> bool:
        new = remark not in self._said
        self._said.add(remark)
        return new
