"""Xid errors from the kernel log. The gravest appear only there, and just when NVML has stopped answering."""

import os
import re
import select
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from gpuwarden.model import LoggedXid

# Priorities under 8 are the kernel's own, and the match is anchored: no process can get this text into that place.
_XID = re.compile(
    rb"^[0-7],[^;\n]*;NVRM: Xid \((?:PCI:)?([0-9a-fA-F]+):([0-9a-fA-F]+):([0-9a-fA-F]+)[.0-9]*\): (\d+)", re.M
)
_MOST_RECORDS = 20_000


class KernelLog:
    def __init__(self, path: str) -> None:
        self._descriptor: int | None = None
        self._poller = select.poll()
        with suppress(OSError):  # many hosts keep the log from ordinary users
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            os.lseek(self._descriptor, 0, os.SEEK_END)
            self._poller.register(self._descriptor, select.POLLIN)

    def read(self) -> tuple[LoggedXid, ...]:
        """Those logged since the last call."""
        if self._descriptor is None or not self._poller.poll(0):
            return ()
        return parse(b"".join(islice(_unread(self._descriptor), _MOST_RECORDS)))

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def _unread(descriptor: int) -> Iterator[bytes]:
    while True:
        try:
            record = os.read(descriptor, 8192)
        except BrokenPipeError:  # the kernel overwrote records that we had not read
            continue
        except OSError:
            return
        if not record:
            return
        yield record


def parse(records: bytes) -> tuple[LoggedXid, ...]:
    return tuple(
        LoggedXid(f"{int(domain, 16):08X}:{int(bus, 16):02X}:{int(device, 16):02X}.0", int(code))
        for domain, bus, device, code in _XID.findall(records)
    )
