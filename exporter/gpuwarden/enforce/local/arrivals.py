"""When each process was first seen on each GPU.

The exporter dates a process that it did not see come by its own start. That is too early to end it by: a notebook's
kernel may be weeks older than its hold on a GPU.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from gpuwarden.host.identity import boot_id
from gpuwarden.model import Gpu
from gpuwarden.state.file import NotOurs, StateFile


class Arrival(NamedTuple):
    started: float | None  # the process's own start, which tells it from a later one with its pid
    seen: float  # on the steady clock
    # The driver has listed the pid since it was another process's, so the entry may be that one's leftover.
    inherited: bool


class Arrivals:
    def __init__(self, folder: str | None, complain: Callable[[str], None]) -> None:
        """With a folder, they outlast a restart. If that fails, time limits count afresh, which is safe."""
        self.by_place: dict[tuple[str, int], Arrival] = {}  # by the GPU's UUID and the pid
        self._complain, self._boot_id = complain, boot_id()
        self._file: StateFile | None = None
        try:
            if folder:
                self._file = StateFile(folder)
                if (saved := self._file.read()) and saved["boot_id"] == self._boot_id:
                    self.by_place = {(uuid, pid): Arrival(*rest) for uuid, pid, *rest in saved["arrivals"]}
        except (ValueError, LookupError, TypeError):
            complain(f"the state in {folder} is damaged, so time limits count afresh")
        except (OSError, NotOurs) as error:
            self._file = None
            complain(f"cannot keep state in {folder} ({error}), so time limits count afresh after a restart")

    def update(self, gpus: Iterable[Gpu], now: float) -> None:
        """Every GPU's process list must be whole."""
        before, self.by_place = self.by_place, {}
        for gpu in gpus:
            for process in gpu.processes or ():
                known, started = before.get((gpu.uuid, process.pid)), process.owner.started
                # A start that cannot be read at the moment says nothing about who has the pid.
                if not known or started not in (None, known.started):
                    known = Arrival(started, now, inherited=known is not None)
                self.by_place[gpu.uuid, process.pid] = known
        if self._file and self.by_place != before:
            rows = [[*place, *arrival] for place, arrival in self.by_place.items()]
            try:
                self._file.write({"boot_id": self._boot_id, "arrivals": rows})
            except OSError as error:
                self._complain(f"cannot write {self._file.path} ({error.strerror})")

    def close(self) -> None:
        if self._file:
            self._file.release()
