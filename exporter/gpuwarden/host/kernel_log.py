"""Xid errors from the kernel log. The gravest appear only there, and just when NVML has stopped answering."""

import os
import re
import select
import time
from collections.abc import Iterator
from itertools import islice

from gpuwarden.model import LoggedXid

# Priorities under 8 are the kernel's own, and the match is anchored: no process can get this text into that place.
# Under MIG the address goes on, as in `(PCI:0000:05:00 GPU-I:07 GPU-CI:00)`.
_XID = (
    rb"(?m)^[0-7],\d{1,20},(\d{1,20}),[^;\n]*;NVRM: Xid "
    rb"\((?:PCI:)?([0-9a-fA-F]+):([0-9a-fA-F]+):([0-9a-fA-F]+)[.0-9]*(?: GPU-C?I:\d+)*\): (\d{1,9})(.*)"
)
# Only where the driver puts the word: a process's name, which comes before it, may be anything.
_MARKED_FATAL = rb" [A-Z_]+ +Fatal +XC\d+ +i\d+ +Link "
_MOST_RECORDS = 200_000  # at a time, so that a flood cannot hold a sample up for long


class KernelLog:
    """The first read also gives what was logged in the `look_back` seconds before the log was opened."""

    def __init__(self, path: str, look_back: float) -> None:
        self.error = ""  # why it cannot be read; many hosts keep it from ordinary users
        self._descriptor: int | None = None
        self._poller = select.poll()
        self._earlier: list[tuple[float, LoggedXid]] = []
        try:
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            self.error = f"{path}: {error.strerror}"
            return
        self._poller.register(self._descriptor, select.POLLIN)
        self._earlier = [(logged, xid) for logged, xid in self._unread() if time.monotonic() - logged < look_back]

    def read(self) -> tuple[LoggedXid, ...]:
        earlier, self._earlier = self._earlier, []
        aged = [xid._replace(age=max(0.0, time.monotonic() - logged)) for logged, xid in earlier]
        return (*aged, *(xid for _, xid in self._unread()))

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _unread(self) -> list[tuple[float, LoggedXid]]:
        if self._descriptor is None or not self._poller.poll(0):
            return []
        return parse(b"".join(islice(_records(self._descriptor), _MOST_RECORDS)))


def _records(descriptor: int) -> Iterator[bytes]:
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


def parse(records: bytes) -> list[tuple[float, LoggedXid]]:
    """Each Xid, with the seconds after boot at which it was logged."""
    if b"NVRM: Xid" not in records:  # spares `pick` the patterns
        return []
    return [
        (
            int(microseconds) / 1e6,
            LoggedXid(
                pci_bus_id=f"{int(domain, 16):08X}:{int(bus, 16):02X}:{int(device, 16):02X}.0",
                code=int(code),
                marked_fatal=bool(re.search(_MARKED_FATAL, rest)),
            ),
        )
        for microseconds, domain, bus, device, code, rest in re.findall(_XID, records)
    ]
