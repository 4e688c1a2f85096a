"""Logs to stderr without ever waiting for it."""

import logging
import os
from contextlib import suppress

from gpuwarden.daemon.background import Background


class LogHandler(logging.Handler):
    """Past a thousand waiting lines, new ones are dropped, and the next that fits says how many."""

    def __init__(self) -> None:
        super().__init__()
        self._background = Background(most_waiting=1000)
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        gap = f" ({self._dropped} lines before this were dropped, as stderr was full)" if self._dropped else ""
        line = f"{self.format(record)}{gap}\n".encode(errors="replace")
        self._dropped = 0 if self._background.offer(lambda: _write(line)) else self._dropped + 1

    def flush(self) -> None:
        self._background.finish(timeout=0.5)


def _write(line: bytes) -> None:
    # Not through sys.stderr, whose lock a stuck write would hold while the interpreter ends.
    with suppress(OSError):
        os.write(2, line)
