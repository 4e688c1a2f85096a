"""The state's file: a header, and then a line for each sample, of which the last whole one counts.

A line is the CRC-32 of some JSON, a space, and that JSON. Adding one costs a fraction of replacing the file, so every
sample can be saved, and no counter falls back after SIGKILL.
"""

import fcntl
import json
import os
import zlib
from contextlib import suppress

from gpuwarden.host.identity import machine_id
from gpuwarden.state.saved import Saved

_NAME, _VERSION = b"gpuwarden-state", 1
_START_AFRESH_AT = 256 * 1024
_LARGEST = 64 * 1024 * 1024
_SAFELY = os.O_NOFOLLOW | os.O_NONBLOCK


class NotOurs(Exception):
    """The file must be left as it is."""


class StateFile:
    """Takes the folder for this process, until it ends. Hosts that share a home folder have a file each."""

    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, f"{machine_id()[:12] or 'host'}.state")
        self._open: int | None = None
        self._size = 0
        os.makedirs(folder, mode=0o700, exist_ok=True)
        self._lock = os.open(f"{self.path}.lock", os.O_RDWR | os.O_CREAT | _SAFELY, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise NotOurs("another exporter is using it") from None

    def read(self) -> Saved | None:
        """None if there is no file yet. Raises ValueError if it is damaged."""
        try:
            with open(os.open(self.path, os.O_RDONLY | _SAFELY), "rb") as file:
                if os.fstat(file.fileno()).st_uid != os.geteuid():
                    raise NotOurs(f"{self.path} belongs to another user")
                header, *lines = (file.read(_LARGEST) or b"").split(b"\n")
        except FileNotFoundError:
            return None
        name, _, version = header.partition(b" ")
        if name == _NAME and version.isdigit() and int(version) > _VERSION:
            raise NotOurs(f"{self.path} is from a later version")
        # Only the very last line may be torn. Older ones hold counters that have since grown.
        checksum, _, text = lines[-2].partition(b" ") if len(lines) > 1 else (b"", b"", b"")
        if checksum != b"%08x" % zlib.crc32(text):
            raise ValueError("its last record is missing or changed")
        saved: Saved = json.loads(text)
        return saved

    def write(self, saved: Saved, durable: bool = False) -> None:
        """After a failure the file is removed, since it would be stale."""
        text = json.dumps(saved, separators=(",", ":")).encode()
        line = b"%08x %b\n" % (zlib.crc32(text), text)
        try:
            if self._open is None or durable or self._size > _START_AFRESH_AT:
                self._replace(b"%b %d\n%b" % (_NAME, _VERSION, line), durable)
            else:
                self._append(self._open, line)
        except OSError:
            self._close()
            with suppress(OSError):
                os.unlink(self.path)
            raise

    def release(self) -> None:
        self._close()
        os.close(self._lock)

    def _replace(self, content: bytes, durable: bool) -> None:
        self._close()
        draft = f"{self.path}.new"
        with suppress(FileNotFoundError):
            os.unlink(draft)
        self._open, self._size = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), 0
        self._append(self._open, content)
        if durable:
            os.fsync(self._open)
        os.replace(draft, self.path)

    def _append(self, descriptor: int, content: bytes) -> None:
        self._size += len(content)
        while content:
            content = content[os.write(descriptor, content) :]

    def _close(self) -> None:
        if self._open is not None:
            descriptor, self._open = self._open, None
            with suppress(OSError):
                os.close(descriptor)
