"""Joins the jobs in allocation files to a sample's GPUs and processes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

from gpuwarden.host.allocation_folder import AllocationFolder
from gpuwarden.host.allocation_format import Job, Unusable
from gpuwarden.host.device_names import DeviceNames, is_number
from gpuwarden.host.users import UserNames
from gpuwarden.model import Allocation, Gpu, Process
from gpuwarden.text import printable

_MOST_LOGGED = 32  # in one sample


class AllocatedJobs:
    def __init__(self, folders: Sequence[str], names: UserNames, for_own_job: bool, explain: bool) -> None:
        self._folders = [AllocationFolder(folder) for folder in folders]
        self._names, self._for_own_job, self._explain = names, for_own_job, explain
        self._logged: set[str] = set()

    def add_to(self, gpus: Sequence[Gpu]) -> Sequence[Gpu]:
        problems: list[str] = []
        if jobs := [entry for folder in self._folders for entry in folder.read(problems)]:
            given: dict[int, dict[tuple[str, str], Allocation]] = {}
            for gpu, uuid, job in _devices(jobs, DeviceNames(gpus), problems):
                if not (self._for_own_job and self._own_ids.intersection((job.job_id, *job.aliases))):
                    # A site may run two prologs. Our folder comes first, and says the most.
                    given.setdefault(gpu.index, {}).setdefault((uuid, job.job_id), self._allocation(uuid, job))
            gpus = [gpu._replace(allocations=tuple(given.get(gpu.index, {}).values())) for gpu in gpus]
            if aliases := {alias: job for _, job in jobs for alias in job.aliases}:
                gpus = [_with_names(gpu, aliases) for gpu in gpus]
        if self._explain:
            self._log(problems)
        return gpus

    @cached_property
    def _own_ids(self) -> set[str]:
        from gpuwarden.host.workloads import Workloads

        workloads = Workloads()
        return {workloads.of(os.getpid()).job_id, workloads.pod_uid(os.getpid())}

    def _allocation(self, uuid: str, job: Job) -> Allocation:
        user = "" if job.uid is None else self._names.get(job.uid)
        return Allocation(uuid, job.scheduler, job.job_id, job.uid, user, job.account, job.partition)

    def _log(self, problems: list[str]) -> None:
        for problem in sorted(set(problems) - self._logged)[:_MOST_LOGGED]:
            import logging

            logging.getLogger("gpuwarden").warning("ignoring an allocation: %s", printable(problem))
        self._logged = set(problems)


def _devices(jobs: list[tuple[str, Job]], names: DeviceNames, problems: list[str]) -> Iterator[tuple[Gpu, str, Job]]:
    """Bare numbers come last, and count only for jobs and devices that no surer name covers."""
    named = [(file, job, name) for file, job in jobs for name in job.devices]
    sure_jobs: set[str] = set()
    sure_devices: set[str] = set()
    for file, job, name in sorted(named, key=lambda entry: is_number(entry[2])):
        if is_number(name) and job.job_id in sure_jobs:
            continue
        try:
            found = names.find(name, job.numbered)
        except Unusable as error:
            problems.append(f"{file}: {name}: {error}")
            continue
        if is_number(name):
            found = [(gpu, uuid) for gpu, uuid in found if uuid not in sure_devices]
        else:
            sure_jobs.add(job.job_id)
            sure_devices.update(uuid for _, uuid in found)
        yield from ((gpu, uuid, job) for gpu, uuid in found)


def _with_names(gpu: Gpu, aliases: Mapping[str, Job]) -> Gpu:
    def named(processes: tuple[Process, ...] | None) -> tuple[Process, ...] | None:
        return processes and tuple(_with_name(process, aliases) for process in processes)

    devices = gpu.mig_devices and tuple(one._replace(processes=named(one.processes)) for one in gpu.mig_devices)
    looks = tuple(look._replace(processes=named(look.processes) or ()) for look in gpu.looks)
    return gpu._replace(processes=named(gpu.processes), mig_devices=devices, looks=looks)


def _with_name(process: Process, aliases: Mapping[str, Job]) -> Process:
    workload = process.owner.workload
    unnamed_pod = workload.scheduler == "kubernetes" and not workload.job_id
    job = aliases.get(_pod_uid(process.pid, process.owner.started) if unnamed_pod else workload.job_id)
    if job is None:
        return process
    workload = workload.in_pod(*job.job_id.partition("/")[::2]) if unnamed_pod else workload._replace(job_id=job.job_id)
    return process._replace(owner=process.owner._replace(workload=workload))


@lru_cache(maxsize=1024)
def _pod_uid(pid: int, started: float | None) -> str:
    """`started` keeps a reused pid from getting the earlier answer."""
    from gpuwarden.host.workloads import Workloads

    return Workloads().pod_uid(pid)
