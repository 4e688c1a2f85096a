"""Allocation files: our own format, and those of jobstats and dcgm-exporter. docs/allocations.md defines them."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from gpuwarden import files
from gpuwarden.text import printable

HEADER = "gpuwarden-allocations 1"
_LONGEST_TEXT = 320  # a pod's namespace and name


class Unusable(Exception):
    """Why a file, or a part of it, is not believed."""


class Job(NamedTuple):
    """One record of a file. The fields are its keys."""

    job_id: str
    scheduler: str = ""
    devices: tuple[str, ...] = ()
    uid: int | None = None
    account: str = ""
    partition: str = ""
    aliases: tuple[str, ...] = ()  # what cgroups call it
    numbered: int | None = None  # its numbers hold only on a host with this many GPUs, none split by MIG
    pid: int | None = None  # it ends with this process
    pid_namespace: str = ""
    expires: int | None = None
    error: str = ""  # why its writer could not name the devices


_LISTS, _NUMBERS = ("devices", "aliases"), ("uid", "numbered", "pid", "expires")


def parse(name: str, content: bytes) -> list[Job]:
    lines = [line.strip() for line in content.decode("utf-8-sig", errors="replace").split("\n")]
    if lines[0].lower() == HEADER:
        return [_job(record.split("\n")) for part in "\n".join(lines[1:]).split("\n\n") if (record := part.strip())]
    if lines[0].lower().startswith(HEADER.split()[0]):
        raise Unusable(f"this release reads only `{HEADER}`")
    return [_job_of_device(name, line.split()) for line in lines if line]


def write(folder: str, name: str, jobs: Iterable[Job]) -> None:
    files.publish(os.path.join(folder, name), "\n".join([HEADER, *map(_record, jobs)]))


def _record(job: Job) -> str:
    texts = {key: ",".join(value) if key in _LISTS else value for key, value in job._asdict().items()}
    return "".join(f"{key}={printable(str(text))}\n" for key, text in texts.items() if text not in (None, ""))


def _job(lines: list[str]) -> Job:
    fields: dict[str, object] = {}
    for line in lines:
        key, equals, text = (part.strip() for part in line.partition("="))
        key = key.lower()
        if not equals or key in fields:
            raise Unusable(f"{_text(key)!r}: expected `key=value`, with each key once")
        if not text or key not in Job._fields:  # a later release may add keys
            continue
        if key in _LISTS:
            fields[key] = tuple(_text(item.strip()) for item in text.split(",") if item.strip())
        else:
            fields[key] = _number(key, text) if key in _NUMBERS else _text(text)
    if "job_id" not in fields:
        raise Unusable("job_id: missing")
    return Job(**fields)  # type: ignore[arg-type]


def _job_of_device(device: str, words: list[str]) -> Job:
    if len(words) > 2:
        raise Unusable("expected `JOBID` or `JOBID UID` on each line")
    return Job(_text(words[0]), "slurm", (device,), _number("uid", words[1]) if words[1:] else None)


def _number(key: str, text: str) -> int:
    if not text.isdecimal() or len(text) > 12 or (key == "uid" and int(text) >= 2**32 - 1):
        raise Unusable(f"{key}: {_text(text)!r} is not a valid number")
    return int(text)


def _text(text: str) -> str:
    return printable(text[:_LONGEST_TEXT])
