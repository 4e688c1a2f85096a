"""The files of /proc that anyone may read. `root` is `/`, or a made-up tree in tests."""

import os
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from gpuwarden.text import printable

HOST_PID_NAMESPACE = "pid:[4026531836]"  # the kernel gives its first namespace a fixed inode
_MOST_ANCESTORS = 256
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Stat(NamedTuple):
    command: str
    parent: int
    started: float  # seconds after boot
    zombie: bool = False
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
    zombie = fields[0] == b"Z" and fields[17] == b"1"  # one whose other threads live on is in that state too
    stopped = fields[0] in (b"T", b"t")
    return Stat(command, int(fields[1]), int(fields[19]) / _TICKS_PER_SECOND, zombie, stopped, int(fields[2]))


def ancestors(pid: int, stat_of: Callable[[int], Stat | None] = lambda pid: stat("/", pid)) -> Iterator[int]:
    """Its parent first. A caller that walks up from many processes can pass a cached `stat_of`."""
    child = stat_of(pid)
    for _ in range(_MOST_ANCESTORS):  # /proc changes as it is read, so it could show a loop
        if not child or not child.parent:
            return
        parent = stat_of(child.parent)
        if parent and parent.started > child.started:  # its pid has been reused
            return
        yield child.parent
        child = parent


class Status:
    """A process's `status` file. Where that cannot be read, every line is empty."""

    def __init__(self, root: str, pid: int) -> None:
        self._text = read(root, pid, "status")

    def words(self, key: bytes) -> list[bytes]:
        return self._text.partition(b"\n%b:" % key)[2].partition(b"\n")[0].split()

    def mask(self, key: bytes) -> int:
        """A set of signals or capabilities."""
        return int(b"".join(self.words(key)) or b"0", 16)

    def real_uid(self) -> int | None:
        """Who started it. The owner of its folder will not do: a process can make that root."""
        return next(map(int, self.words(b"Uid")), None)

    def gids(self) -> tuple[int, ...]:
        """Its real group, and its further ones."""
        return tuple(map(int, dict.fromkeys(self.words(b"Gid")[:1] + self.words(b"Groups"))))


def real_uid(root: str, pid: int) -> int | None:
    return Status(root, pid).real_uid()


def system_unit(root: str, pid: int) -> str:
    """The .service that systemd runs it in. Only root can make one there; a user's own are below user@UID.service."""
    return _unit_in(read(root, pid, "cgroup"))


@lru_cache(maxsize=64)  # a job's processes share their cgroups
def _unit_in(cgroups: bytes) -> str:
    for line in cgroups.decode(errors="replace").split("\n"):
        # From another cgroup namespace, a path climbs with `..` and leaves out the part that it shares with ours.
        steps = line.split(":", 2)[-1].split("/")[1:]
        name = next((step for step in steps if step != ".." and not step.endswith(".slice")), "")
        if name.endswith(".service") and not name.startswith("user@") and name != steps[0]:
            return printable(name)
    return ""


def exists(pid: int) -> bool:
    """Also where /proc hides it."""
    try:
        os.getpgid(pid)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    except OverflowError:
        return False
    return True


def sees_every_process() -> bool:
    try:
        return os.readlink("/proc/self/ns/pid") == HOST_PID_NAMESPACE
    except OSError:
        return False
