"""Grid Engine's prolog and epilog, which deploy/gridengine/gpuwarden-hook starts as root.

A job's owner controls a prolog's environment and working folder, and can add lines to the job's `config` and
`environment` files. So facts come from the shepherd, which is our parent, and from the qmaster.
"""

import fcntl
import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn
from xml.etree import ElementTree

from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.host import allocation_format, procfs
from gpuwarden.host.allocation_folder import pid_namespace
from gpuwarden.host.allocation_format import Job
from gpuwarden.host.allocations import folder_to_write
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.file import load_policy
from gpuwarden.sampling.look import look
from gpuwarden.sharing.choice import GpuRequest, choose, survey
from gpuwarden.sharing.devices import VISIBLE, devices_of
from gpuwarden.sharing.reservations import list_reservations

_PREFIX, _LOCK = "gridengine-", "/run/gpuwarden-hook.lock"
_PER_JOB = "2"  # a complex whose `consumable` is JOB, as qstat's XML has it
_QSTAT_TIMEOUT = 30


def main() -> NoReturn:
    try:
        _run(sys.argv[1:])
    except Exception as error:  # any other status than 0 would take the queue out of service
        print(f"gpuwarden-hook: this job's GPUs are not recorded: {error}", file=sys.stderr, flush=True)
    os._exit(0)


def _run(words: list[str]) -> None:
    if words not in (["prolog"], ["prolog", "--rsmap"], ["epilog"]):
        raise ConfigError("usage: gpuwarden-hook prolog [--rsmap] | epilog")
    spool, folder = Path(f"/proc/{os.getppid()}/cwd").readlink(), Path(folder_to_write())
    if spool.parent.name != "active_jobs":
        raise ConfigError("only Grid Engine's shepherd can run this")
    for file in folder.glob(f"{_PREFIX}*"):  # ours, and those whose epilog never ran
        task = file.name.removeprefix(_PREFIX)
        if task == spool.name or not spool.with_name(task).exists():
            file.unlink(missing_ok=True)
    if words[0] == "prolog":
        _record(spool, str(folder), granted="--rsmap" in words)


def _record(spool: Path, folder: str, granted: bool) -> None:
    job_id = spool.name.partition(".")[0]
    description = _describe(job_id)
    queues = [line.split() for line in (spool / "pe_hostfile").read_text().splitlines()]
    count = requested_gpus(description, slots=sum(int(slots) for host, slots, *_ in queues if host == queues[0][0]))
    if not count:
        return
    job = Job(
        job_id,
        "gridengine",
        uid=int(description.findtext(".//JB_uid", "")),
        account=description.findtext(".//JB_account", ""),
        partition=queues[0][2].partition("@")[0],
        pid=os.getppid(),
        pid_namespace=pid_namespace(),
    )
    # Prologs take turns, by a lock that no user can hold.
    fcntl.flock(os.open(_LOCK, os.O_CREAT, 0o600), fcntl.LOCK_EX)
    devices = granted_gpus((spool / "environment").read_text(errors="replace"), count) if granted else _pick(count)
    allocation_format.write(folder, _PREFIX + spool.name, [job._replace(devices=devices)])
    if not granted:
        with (spool / "environment").open("a") as environment:
            environment.write(f"{VISIBLE}={','.join(devices)}\n")


def _describe(job_id: str) -> ElementTree.Element:
    variables = os.fsdecode(procfs.read("/", os.getppid(), "environ")).split("\0")
    cell = dict(variable.split("=", 1) for variable in variables if variable.startswith("SGE_"))
    cell["PATH"] = f"{cell.get('SGE_ROOT')}/bin/{cell.get('SGE_ARCH')}:/usr/bin:/bin"
    done = subprocess.run(["qstat", "-xml", "-j", job_id], env=cell, capture_output=True, timeout=_QSTAT_TIMEOUT)
    if done.returncode:
        raise GpuwardenError(f"qstat: {(done.stderr or done.stdout).decode(errors='replace').strip()}")
    # qstat passes a job's control characters on, although XML forbids them.
    return ElementTree.fromstring(done.stdout.translate(None, bytes(range(32))).decode(errors="replace"))


def requested_gpus(description: ElementTree.Element, slots: int) -> int:
    lists = (element for element in description.iter() if element.tag.endswith("_hard_resource_list"))
    for request in (request for requests in lists for request in requests):
        if request.findtext("CE_name") == "gpu":
            times = 1 if request.findtext("CE_consumable") == _PER_JOB else slots
            return times * int(float(request.findtext("CE_doubleval", "0")))
    return 0


def granted_gpus(environment: str, count: int) -> tuple[str, ...]:
    """The ids of an RSMAP. Where there are two lists, one is the user's."""
    lists = [line.partition("=")[2].split() for line in environment.split("\n") if line.startswith("SGE_HGR_gpu=")]
    if len(lists) != 1 or len(lists[0]) != count or "," in "".join(lists[0]):
        raise GpuwardenError(f"SGE_HGR_gpu is not one list of {count} ids")
    return tuple(lists[0])


def _pick(count: int) -> tuple[str, ...]:
    devices = devices_of(*look(ReadingPlan(utilization="in_use")).gpus)
    chosen = choose(survey(devices, load_policy(None), list_reservations()), GpuRequest(count))
    return tuple(candidate.device.uuid for candidate in chosen)


if __name__ == "__main__":
    main()
