"""Finds the job, container and pod of a process.

A scheduler's processes have no built-in time limit, so `scheduler` rests only on what a user cannot forge.
"""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial

from gpuwarden.host import procfs
from gpuwarden.model import Workload
from gpuwarden.text import printable

# Only root can make a cgroup below these. Below a service or scope, such as user@1000.service, a user may.
# From another cgroup namespace, a path climbs with `..` and leaves out the part that it shares with ours.
_SLICES = r"(?:/\.\.)*(?:/[^/]+\.slice)*"
_END = r"(?:/|$)"
_POD_UID = r"(?P<id>[0-9a-f][0-9a-f_-]{31,35})"
_CONTAINER_ID = r"(?P<id>[0-9a-f]{64})"

_SLURM_JOBS = (
    re.compile(rf"(?:/\.\.)*/slurm(?:_[^/]+)?/uid_[0-9]+/job_(?P<id>[0-9]+){_END}"),
    re.compile(rf"{_SLICES}/(?:[^/]+_)?slurmstepd\.scope/(?:job_(?=[0-9]))?(?P<id>[0-9]+|s[0-9A-Z]{{13}}){_END}"),
)
_GRID_ENGINE_JOBS = (
    re.compile(rf"{_SLICES}/\w+\.(?P<id>[0-9]+)(?:\.[0-9]+)?\.scope{_END}"),
    # A parallel job has a slice, with a scope for its master and for each of its other tasks.
    re.compile(rf"{_SLICES}/(\w+)-jobs-(?P<id>[0-9]+)(?:\.[0-9]+)?\.slice/\1\.(?P=id)[.-][^/]+\.scope{_END}"),
)
_PODS = (
    re.compile(rf"(?:(?:/\.\.)*/kubepods|(?:/\.\.)+)(?:/burstable|/besteffort)?/pod{_POD_UID}{_END}"),
    re.compile(
        rf"{_SLICES}(?:/containerd\.service)?/(?:\w+-)?kubepods(?:-burstable|-besteffort)?-pod{_POD_UID}\.slice(?:[/:]|$)"
    ),
)
# These match below a user's own cgroups too, where rootless containers live. A container exempts nothing.
_CONTAINERS = (
    re.compile(
        r".*?(?:/(?:docker|libpod|crio|cri-containerd)[-/]|:cri-containerd:|/pod[0-9a-f-]+/|/\.\./)"
        rf"{_CONTAINER_ID}(?:\.scope)?{_END}"
    ),
)
_LAUNCHERS = {
    "slurm": re.compile(rb"slurmstepd: \[([0-9]+)\."),
    # Debian starts the shepherd through a script, which replaces the title with a path.
    "gridengine": re.compile(rb"(?:sge_shepherd-([0-9]+)|/[^\0 ]*/sge_shepherd)(?:[\0 ]|$)"),
}
_DEBIAN_SPOOL = "var/spool/gridengine/execd"
_JOB_FOLDER = re.compile(r".*/active_jobs/(?P<id>[0-9]+)\.")


class Workloads:
    """Good for one sample. What processes have in common, such as a cgroup or an ancestor, is looked into once."""

    def __init__(self, root: str = "/") -> None:
        self._root = root
        self._stat = cache(partial(procfs.stat, root))
        self._from_cgroups = cache(partial(_from_cgroups, root))
        self._launcher = cache(partial(_launcher, root))

    def of(self, pid: int) -> Workload:
        """What does not apply, or cannot be read, is empty."""
        workload = self._from_cgroups(procfs.read(self._root, pid, "cgroup"))
        # Since Slurm 26.05 the cgroup has another id than the one that users know.
        unnumbered = workload.scheduler == "slurm" and not workload.job_id.isdecimal()
        if unnumbered or not workload.scheduler:
            scheduler, job = self._launched_by(pid)
            if scheduler == "slurm" or (scheduler and not unnumbered):
                return workload._replace(scheduler=scheduler, job_id=job)
        return workload

    def pod_uid(self, pid: int) -> str:
        return _pod_uid(_paths(procfs.read(self._root, pid, "cgroup")))

    def _launched_by(self, pid: int) -> tuple[str, str]:
        """The job of the outermost launcher: those further in may be the job's own imitations."""
        for ancestor in reversed(list(procfs.ancestors(pid, self._stat))):
            if (job := self._launcher(ancestor)) and not _shares_login(self._root, ancestor, pid):
                return job
        return "", ""


def pods_by_uid(root: str = "/") -> dict[str, tuple[str, str]]:
    """Each pod's namespace and name, from the names of the kubelet's folders for their logs."""
    try:
        folders = [printable(folder).split("_") for folder in os.listdir(f"{root}/var/log/pods")]
    except OSError:
        return {}
    return {names[2]: (names[0], names[1]) for names in folders if len(names) == 3}


def _paths(listing: bytes) -> list[str]:
    return list(dict.fromkeys(line.split(":", 2)[-1] for line in listing.decode(errors="replace").split("\n")))


def _pod_uid(cgroups: list[str]) -> str:
    return _find(_PODS, cgroups).replace("_", "-")


def _from_cgroups(root: str, listing: bytes) -> Workload:
    cgroups = _paths(listing)
    container = _find(_CONTAINERS, cgroups)
    if uid := _pod_uid(cgroups):
        workload, names = Workload("kubernetes", container_id=container), pods_by_uid(root).get(uid)
        return workload.in_pod(*names) if names else workload
    for scheduler, layouts in (("slurm", _SLURM_JOBS), ("gridengine", _GRID_ENGINE_JOBS)):
        if job := _find(layouts, cgroups):
            return Workload(scheduler, job, container)
    return Workload(container_id=container)


def _find(layouts: Iterable[re.Pattern[str]], paths: list[str]) -> str:
    return next((match["id"] for layout in layouts for path in paths if (match := layout.match(path))), "")


def _launcher(root: str, pid: int) -> tuple[str, str] | None:
    """The scheduler and its id for the job, if this process starts jobs."""
    # Grid Engine's admin user is only a shepherd's effective uid, as root is only a setuid program's.
    if procfs.real_uid(root, pid) == 0:
        title = procfs.read(root, pid, "cmdline")
        for scheduler, pattern in _LAUNCHERS.items():
            if match := pattern.match(title):
                return scheduler, match[1].decode() if match[1] else _shepherds_job(root, pid)
    return None


def _shepherds_job(root: str, shepherd: int) -> str:
    """It works in a folder named after the job. Only root may see which, but it leaves its pid there."""
    with suppress(OSError):
        return _find([_JOB_FOLDER], [os.readlink(f"{root}/proc/{shepherd}/cwd")])
    for file in glob.iglob(f"{glob.escape(root)}/{_DEBIAN_SPOOL}/*/active_jobs/*/pid"):
        with suppress(OSError), open(file, "rb") as content:
            if content.read(32).strip() == b"%d" % shepherd:
                return _find([_JOB_FOLDER], [file])
    return ""


def _shares_login(root: str, ancestor: int, pid: int) -> bool:
    """sudo takes root's real uid under any title that its caller gives it, but cannot shed the caller's login."""
    login = procfs.read(root, ancestor, "loginuid")
    return login.isdigit() and int(login) != 0 and int(login) == procfs.real_uid(root, pid)
