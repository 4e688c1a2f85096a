"""Carries the state over a restart. Whatever goes wrong with that is a line in the log, and the exporter serves on."""

from collections.abc import Callable

from gpuwarden.daemon.background import Background
from gpuwarden.daemon.change_log import log
from gpuwarden.host.identity import boot_id
from gpuwarden.model import Moment
from gpuwarden.state.file import NotOurs, StateFile
from gpuwarden.state.host_state import HostState
from gpuwarden.state.saved import Saved, describe, restore

_TIME_TO_CLOSE = 2.0


class StateKeeper:
    def __init__(self, folder: str | None, now: Callable[[], Moment]) -> None:
        self._now, self._boot_id = now, boot_id()
        self._file: StateFile | None = None
        self._last: Saved | None = None
        self._failing = False
        self.state = HostState()
        if folder:
            self._load(folder)

    def save(self) -> None:
        if file := self._file:
            saved = self._last = describe(self.state, self._now(), self._boot_id)
            self._background.offer(lambda: self._write(file, saved))

    def close(self) -> None:
        """Saves the last whole sample again, since a signal may have cut into the next."""
        if file := self._file:
            self._background.finish(_TIME_TO_CLOSE, lambda: self._close(file))

    def _load(self, folder: str) -> None:
        try:
            file = StateFile(folder)
            try:
                if saved := file.read():
                    self.state = restore(saved, self._now(), self._boot_id)
            except (ValueError, LookupError, TypeError) as error:
                log.warning("%s is damaged (%s); clocks and counters start afresh", file.path, error)
        except (OSError, NotOurs) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            log.warning("cannot keep state in %s (%s); a restart will reset clocks and counters", folder, reason)
        else:
            self._file, self._background = file, Background(most_waiting=2)

    def _write(self, file: StateFile, saved: Saved, durable: bool = False) -> None:
        try:
            file.write(saved, durable)
        except OSError as error:
            if not self._failing:
                log.warning("cannot write %s (%s); a restart will reset clocks and counters", file.path, error.strerror)
            self._failing = True
        else:
            self._failing = False

    def _close(self, file: StateFile) -> None:
        if self._last:
            self._write(file, self._last | {"closed": True}, durable=True)
        file.release()
