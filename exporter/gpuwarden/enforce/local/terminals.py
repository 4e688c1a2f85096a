"""Writes to a user's terminals, as write(1) does."""

import glob
import os
import stat
from contextlib import suppress

from gpuwarden.text import printable

_TERMINALS = "/dev/pts/[0-9]*", "/dev/tty[0-9]*"


def write_to_terminals(uid: int, message: str) -> int:
    """Returns how many took all of it. One that is paused, full or closed with `mesg n` is passed over."""
    text = f"\r\n\agpuwarden: {printable(message)}\r\n".encode()
    reached = 0
    for path in (path for pattern in _TERMINALS for path in glob.glob(pattern)):
        with suppress(OSError):
            if _accepts(os.stat(path), uid):
                terminal = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
                try:
                    # Its number may have gone to someone else since.
                    reached += _accepts(os.fstat(terminal), uid) and os.write(terminal, text) == len(text)
                finally:
                    os.close(terminal)
    return reached


def _accepts(status: os.stat_result, uid: int) -> bool:
    return status.st_uid == uid and stat.S_ISCHR(status.st_mode) and bool(status.st_mode & stat.S_IWGRP)
