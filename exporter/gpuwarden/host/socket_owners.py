"""Asks the kernel who owns each Unix socket."""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress

# From linux/netlink.h, sock_diag.h and unix_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST = 4, 20, 0x301
_UNCONNECTED, _SHOW_UID, _UID_ATTRIBUTE = 1 << 7, 0x40, 7


def socket_owners() -> dict[int, int]:
    """The uid of each unconnected Unix socket, by inode. Kernels before 5.3 and some sandboxes do not say."""
    query = struct.pack("=BxxxIIIQ", socket.AF_UNIX, _UNCONNECTED, 0, _SHOW_UID, 0)
    header = struct.pack("=IHHII", 16 + len(query), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0)
    owners: dict[int, int] = {}
    with suppress(OSError), socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + query)
        while True:
            for kind, message in _records(kernel.recv(65536), "=IH10x"):
                if kind != _SOCK_DIAG_BY_FAMILY:  # the end, or an error
                    return owners
                (inode,) = struct.unpack_from("=4xI", message)
                if uid := dict(_records(message[16:], "=HH")).get(_UID_ATTRIBUTE):
                    (owners[inode],) = struct.unpack("=I", uid)
    return owners


def _records(data: bytes, header: str) -> Iterator[tuple[int, bytes]]:
    """Netlink's messages and attributes alike: a length, a type and a payload, padded to four bytes."""
    start = 0
    while start < len(data):
        length, kind = struct.unpack_from(header, data, start)
        yield kind, data[start + struct.calcsize(header) : start + length]
        start += (length + 3) & ~3
