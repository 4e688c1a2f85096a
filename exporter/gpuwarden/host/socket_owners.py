"""Asks the kernel for the names and owners of abstract Unix sockets."""

import os
import socket
import struct
from collections.abc import Iterator

# From linux/netlink.h, sock_diag.h and unix_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, _DONE = 4, 20, 0x301, 3
_ANY_STATE, _SHOW_NAME_AND_UID, _NAME_ATTRIBUTE, _UID_ATTRIBUTE = 0xFFFFFFFF, 0x41, 0, 7


def socket_owners(prefix: bytes) -> list[tuple[bytes, int | None]]:
    """The rest of each name with this prefix, and its uid, which kernels before 5.3 do not give.

    Connected sockets are asked for too, since anyone can connect to one. Some sandboxes raise OSError.
    """
    query = struct.pack("=BxxxIIIQ", socket.AF_UNIX, _ANY_STATE, 0, _SHOW_NAME_AND_UID, 0)
    header = struct.pack("=IHHII", 16 + len(query), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0)
    prefix = b"\0" + prefix
    found: list[tuple[bytes, int | None]] = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + query)
        while True:
            for kind, message in _records(kernel.recv(65536), "=IH10x"):
                if kind != _SOCK_DIAG_BY_FAMILY:
                    if (error := -struct.unpack_from("=i", message)[0]) or kind != _DONE:
                        raise OSError(error, os.strerror(error))
                    return found
                if prefix in message:
                    attributes = dict(_records(message[16:], "=HH"))
                    name, uid = attributes.get(_NAME_ATTRIBUTE, b""), attributes.get(_UID_ATTRIBUTE)
                    if name.startswith(prefix):
                        found.append((name[len(prefix) :], struct.unpack("=I", uid)[0] if uid else None))


def _records(data: bytes, header: str) -> Iterator[tuple[int, bytes]]:
    """Netlink's messages and attributes alike: a length, a type and a payload, padded to four bytes."""
    start = 0
    while start < len(data):
        length, kind = struct.unpack_from(header, data, start)
        yield kind, data[start + struct.calcsize(header) : start + length]
        start += (length + 3) & ~3
