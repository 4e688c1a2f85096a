"""Reads a folder of allocation files, and believes only what root alone can have written."""

import os
import stat
from collections.abc import Iterator
from itertools import islice

from gpuwarden.host import clock
from gpuwarden.host.allocation_format import Job, Unusable, parse
from gpuwarden.model import Moment

_MOST_FILES, _LARGEST_FILE = 4096, 256 * 1024


class AllocationFolder:
    def __init__(self, path: str) -> None:
        self._path = os.path.normpath(path)
        self._parsed: dict[tuple[object, ...], list[Job]] = {}  # by a file's name and version

    def read(self, problems: list[str]) -> list[tuple[str, Job]]:
        """Each current job, with its file. What is left out is explained in `problems`."""
        try:
            folder = os.open(self._path, os.O_RDONLY | os.O_DIRECTORY)
            try:
                if os.lstat(self._path).st_uid:  # a link, perhaps
                    raise Unusable("root does not own it")
                _require_roots(os.fstat(folder))
                return list(self._jobs(folder, clock.now(), problems))
            finally:
                os.close(folder)
        except FileNotFoundError:
            pass
        except (OSError, Unusable) as error:
            problems.append(f"{self._path}: {_reason(error)}")
        return []

    def _jobs(self, folder: int, now: Moment, problems: list[str]) -> Iterator[tuple[str, Job]]:
        with os.scandir(folder) as entries:
            names = sorted(entry.name for entry in islice(entries, _MOST_FILES + 1))
        if len(names) > _MOST_FILES:
            raise Unusable(f"it has more than {_MOST_FILES} files")
        earlier, self._parsed = self._parsed, {}
        for name in (name for name in names if not name.startswith(".")):
            file = f"{self._path}/{name}"
            try:
                status = os.lstat(name, dir_fd=folder)
                _require_usable(status, booted=now.wall - now.uptime)
                version = name, status.st_ino, status.st_ctime_ns, status.st_size
                self._parsed[version] = earlier[version] if version in earlier else parse(name, _content(folder, name))
            except FileNotFoundError:  # its job has just ended
                continue
            except (OSError, Unusable) as error:
                problems.append(f"{file}: {_reason(error)}")
                continue
            for job in self._parsed[version]:
                if problem := job.error or _ended(job, now):
                    problems.append(f"{file}: {problem}")
                else:
                    yield file, job


def pid_namespace() -> str:
    return os.readlink("/proc/self/ns/pid")


def _require_roots(status: os.stat_result) -> None:
    if status.st_uid:
        raise Unusable("root does not own it")
    if status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and status.st_gid):
        raise Unusable("others than root can write to it")


def _require_usable(status: os.stat_result, booted: float) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise Unusable("it is not a plain file")
    _require_roots(status)
    if status.st_size > _LARGEST_FILE:
        raise Unusable(f"it is larger than {_LARGEST_FILE // 1024} KiB")
    if status.st_ctime < booted:
        raise Unusable("it is from before the host started")


def _content(folder: int, name: str) -> bytes:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        return os.read(descriptor, _LARGEST_FILE)
    finally:
        os.close(descriptor)


def _ended(job: Job, now: Moment) -> str | None:
    if job.expires is not None and job.expires < now.wall:
        return "it has expired, so its writer has stopped or cannot reach the scheduler"
    # From another namespace, or under hidepid, a living process of root's is missing too.
    hidden = job.pid is None or job.pid_namespace != pid_namespace() or not os.path.exists("/proc/1")
    if not hidden and not os.path.exists(f"/proc/{job.pid}"):
        return f"job {job.job_id} has ended without its epilog"
    return None


def _reason(error: Exception) -> str:
    return (isinstance(error, OSError) and error.strerror) or str(error)
