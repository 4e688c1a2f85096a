"""The files of /proc that anyone may read. `root` is `/`, or a made-up tree in tests."""

import os
from typing import NamedTuple

from gpuwarden.text import printable

HOST_PID_NAMESPACE = "pid:[4026531836]"  # the kernel gives its first namespace a fixed inode
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Stat(NamedTuple):
    command: str
    parent: int
    started: float  # seconds after boot
    stopped: bool = False
    group: int = 0  # its process group


def read(root: str, pid: int, name: str) -> bytes:
    """Empty if the process has ended or is closed to us."""
    try:
        descriptor = os.open(f"{root}/proc/{pid}/{name}", os.O_RDONLY)  # a file object would cost half as much again
        try:
            return os.read(descriptor, 65536)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def stat(root: str, pid: int) -> Stat | None:
    # The name may itself hold brackets and spaces, so only the last bracket ends it.
    head, _, tail = read(root, pid, "stat").rpartition(b")")
    fields = tail.split(maxsplit=20)
    if len(fields) < 20:
        return None
    command = printable(head.partition(b"(")[2].decode(errors="replace"))
    return Stat(command, int(fields[1]), int(fields[19]) / _TICKS_PER_SECOND, fields[0] in (b"T", b"t"), int(fields[2]))


def lineage(pid: int) -> list[int]:
    """The process and its ancestors."""
    pids = [pid]
    while len(pids) < 64 and (found := stat("/", pids[-1])):  # /proc changes as it is read, so it could show a loop
        pids.append(found.parent)
    return pids


def real_uid(root: str, pid: int) -> int | None:
    """Who started it. The owner of its folder will not do: a process can make that root."""
    uids = read(root, pid, "status").partition(b"\nUid:")[2].split(maxsplit=1)
    return int(uids[0]) if uids else None


def sees_every_process() -> bool:
    try:
        return os.readlink("/proc/self/ns/pid") == HOST_PID_NAMESPACE
    except OSError:
        return False
