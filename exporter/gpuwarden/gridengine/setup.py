"""Writes the script that makes this host's values, capacity and sensor known to Grid Engine."""

import os
import re
import shlex
import sys
import time
from importlib import resources

from gpuwarden.errors import ConfigError, DriverError
from gpuwarden.gridengine.offer import capacity
from gpuwarden.gridengine.values import named_values
from gpuwarden.model import LIBRARY_NOT_FOUND
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.file import load_policy
from gpuwarden.sampling.supervisor import Supervisor


def setup_script(program: str, policy_file: str | None, timeout: float) -> str:
    program = _registrable(program)
    policy = load_policy(policy_file)
    with Supervisor(ReadingPlan(collectors=frozenset({"opencl"}), timeout=timeout)) as driver:
        snapshot = driver.sample(probe_deadline=time.monotonic() + 2 * timeout)
    # A host with no NVIDIA software may still have OpenCL. A broken driver would give a wrong capacity.
    if snapshot.fault and snapshot.fault.code != LIBRARY_NOT_FOUND:
        raise DriverError(f"cannot count the GPUs, as the NVIDIA driver does not work: {snapshot.fault.message}")
    doubts = [f"GPU {gpu.index} is down, and counts as one slot" for gpu in snapshot.gpus if not gpu.up]
    if not snapshot.gpus:
        doubts.append("this host has no NVIDIA GPU, so its capacity is 0")
    if snapshot.opencl is None:
        doubts.append("OpenCL does not answer, so its devices get no complexes")
    for doubt in doubts:
        print(f"gpuwarden-sensor: {doubt}; if that changes, run the set-up again", file=sys.stderr)

    values = named_values(None, snapshot.gpus, enumerate(snapshot.opencl or ()))
    settings = {
        "HOST": os.uname().nodename,
        "SENSOR": program,
        "CAPACITY": str(capacity(snapshot, policy)),
        "COMPLEXES": "\n".join(f"{name:<34}{value.type:<8}{value.relation}" for name, value, _ in values),
    }
    template = resources.files(__package__).joinpath("setup.sh").read_text()
    return re.sub(r"@([A-Z]+)@", lambda match: shlex.quote(settings[match[1]]), template)


def _registrable(program: str) -> str:
    path = os.path.abspath(program)
    if not os.path.isfile(path) or not os.access(path, os.X_OK):
        raise ConfigError(f"--setup: {path!r} is not an executable file")
    # execd hands the path to a shell, unquoted, and splits the list of sensors at commas.
    if not re.fullmatch(r"[\w/.+@-]+", path, re.ASCII):
        raise ConfigError(f"--setup: Grid Engine cannot run {path!r}; link to it from a plain path, and name the link")
    return path
