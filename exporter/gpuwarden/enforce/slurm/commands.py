"""Asks Slurm about a job, writes to it and cancels it, through Slurm's own programs."""

import os
import re
import subprocess
from functools import lru_cache
from typing import NamedTuple

from gpuwarden.enforce.cases import NoEvidence
from gpuwarden.text import printable

PROGRAMS = "squeue", "sinfo", "scontrol", "scancel"
_TIMEOUT = 20
# The account comes last, since users may put anything in it.
_FORMAT = "%A|%i|%T|%S|%U|%u|%N|%P|%a"
_GPU_COUNT = re.compile(r"(?:=|,)gpu(?::[^:(,\s]+)?:([0-9]+)\(")


class SlurmError(NoEvidence):
    pass


class Job(NamedTuple):
    id: str  # as the exporters know it. One task of an array has the array's own id
    name: str  # as squeue shows it: 12, or 12_3 for a task of an array, or 12+1 for a part of a heterogeneous job
    state: str
    start: str  # Unix time; a job that is requeued gets a new one
    uid: str
    user: str
    nodes: str
    partition: str
    account: str


def find_job(job_id: str) -> Job | None:
    try:
        listing = _run("squeue", "--noheader", "--all", "--states=all", f"--jobs={job_id}", f"--format={_FORMAT}")
    except SlurmError as error:
        if "Invalid job id" in str(error):
            return None
        raise
    rows = [line.split("|", len(Job._fields) - 1) for line in listing.split("\n")]
    jobs = [Job(*map(printable, row)) for row in rows if len(row) == len(Job._fields) and row[0] == job_id]
    if len(jobs) != 1:
        return None
    # Slurm may call a user `nobody` when the directory does not answer.
    return jobs[0]._replace(user=jobs[0].uid) if jobs[0].user == "nobody" and jobs[0].uid != "65534" else jobs[0]


@lru_cache(4096)
def hosts_of(job: Job) -> frozenset[str]:
    """The host names of its nodes, which need not be the nodes' own names."""
    return frozenset(_run("sinfo", "--noheader", "--all", "--Node", f"--nodes={job.nodes}", "--format=%n").split())


@lru_cache(4096)
def count_gpus(job: Job) -> int:
    """On all its nodes. A forged line in a job's name can only raise the count, which spares that job."""
    total = 0
    details = _run("scontrol", "--details", "show", "job", job.name)
    for nodes, gres in re.findall(r"^ +Nodes=(\S+) CPU_IDs=.* GRES(=.*)$", details, re.MULTILINE):
        alike = len(_run("scontrol", "show", "hostnames", nodes).split()) if re.search(r"[\[,]", nodes) else 1
        total += alike * sum(map(int, _GPU_COUNT.findall(gres)))
    return total


def notify(job: Job, message: str) -> None:
    """It appears in a batch job's output, or on the terminal of `srun` or `salloc`."""
    _run("scontrol", "notify", job.id, message)


def cancel(job: Job) -> None:
    """By name: given the id of the task that has its array's own, scancel would end every task."""
    _run("scancel", "--state=RUNNING", f"--user={job.uid}", job.name)


def _run(*command: str) -> str:
    # These variables would filter the answer, or send the command to another cluster.
    unwanted = "SQUEUE_", "SINFO_", "SCONTROL_", "SCANCEL_", "SLURM_CLUSTERS"
    env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    env |= {"SLURM_TIME_FORMAT": "%s", "LC_ALL": "C"}
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{command[0]} failed: {getattr(error, 'strerror', 'no answer in time')}") from None
    if done.returncode:
        raise SlurmError(printable(f"{command[0]} failed: {' '.join(done.stderr.decode(errors='replace').split())}"))
    return done.stdout.decode(errors="replace")
