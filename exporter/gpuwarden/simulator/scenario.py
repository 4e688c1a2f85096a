"""Checks a scenario, and fills in what it leaves to the profiles."""

import functools
import hashlib
import math
import uuid
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any, TypeAlias

import yaml

from gpuwarden.errors import ConfigError
from gpuwarden.model import ComputeMode, Workload
from gpuwarden.units import parse_duration, parse_size

Entry: TypeAlias = dict[str, Any]

_HOST: Entry = {"driver": "580.178.04", "cuda": "13.0", "gpus": [], "hidden": False}
_HOST |= {"fail": None, "hang": False, "crash": False}
_PROCESS: Entry = {"pid": None, "memory": "2GiB", "utilization": 0, "encoder": 0, "kind": "compute"}
_PROCESS |= {"gpu_instance": None, "compute_instance": 0, "user": None, "command": "python", "age": 0}
_PROCESS |= {"uid": None, "gids": [], "unit": "", "dead": False, "sampled_as": None}
_ALLOCATION: Entry = {"job_id": "", "user": "", "uid": None, "scheduler": "slurm", "account": "", "partition": ""}
_ALLOCATION |= {"gpu_instance": None}
_PROCESS |= Workload()._asdict()
_MIG_DEVICE: Entry = {"profile": "1g.10gb", "memory": "10GiB", "gpu_instance": None, "compute_instance": 0}
_MIG_DEVICE |= {"uuid": "auto", "placement": None, "orphaned_memory": 0}

_KINDS = "compute", "graphics", "both", "mps_client"
_CONVERTERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("memory", "memory_total", "memory_reserved", "orphaned_memory"), parse_size),
    **dict.fromkeys(("period", "age"), parse_duration),
    **dict.fromkeys(("driver", "user", "command", "job_id"), str),
    **dict.fromkeys(("pid", "uid", "temperature", "gpu_instance"), lambda text: round(float(text))),
    "compute_mode": lambda text: ComputeMode(text.lower()),
    "utilization": lambda text: text if text == "auto" else float(text),
}


def parse_yaml(content: bytes) -> Any:
    return yaml.load(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@functools.cache
def _profiles() -> Mapping[str, Entry]:
    profiles: Mapping[str, Entry] = parse_yaml(resources.files(__package__).joinpath("profiles.yml").read_bytes())
    return profiles


def complete(scenario: object, file: str) -> Entry:
    host = _fill(_HOST, scenario, f"{file}: ")
    host["gpus"] = [_gpu(entry, f"{file}: gpus[{index}].") for index, entry in enumerate(host["gpus"] or ())]
    return host


def _gpu(entry: object, where: str) -> Entry:
    profile = entry.get("profile", "h100") if isinstance(entry, dict) else "h100"
    if str(profile).lower() not in _profiles():
        raise ConfigError(f"{where}profile: {profile!r} is not one of {', '.join(_profiles())}")
    gpu = _fill(_profiles()[profile.lower()] | {"profile": profile}, entry, where)
    gpu["processes"] = [_fill(_PROCESS, p, f"{where}processes[{n}].") for n, p in enumerate(gpu["processes"] or ())]
    for number, process in enumerate(gpu["processes"]):
        if process["pid"] is None or process["kind"] not in _KINDS:
            raise ConfigError(f"{where}processes[{number}]: needs a pid, and a kind among {', '.join(_KINDS)}")
    given = enumerate(gpu["allocations"] or ())
    gpu["allocations"] = [_fill(_ALLOCATION, one, f"{where}allocations[{n}].") for n, one in given]
    if gpu["uuid"] == "auto":
        gpu["uuid"] = _uuid("GPU", where)
    if gpu["utilization"] == "auto":
        gpu["utilization"] = min(100, sum(process["utilization"] for process in gpu["processes"]))
    if gpu["mig"] is not None:
        gpu["mig"] = [_mig_device(device, number, where) for number, device in enumerate(gpu["mig"])]
    return gpu


def _mig_device(entry: object, number: int, where: str) -> Entry:
    device = _fill(_MIG_DEVICE | {"gpu_instance": 7 + number}, entry, f"{where}mig[{number}].")
    if device["uuid"] == "auto":
        device["uuid"] = _uuid(
            "MIG", f"{where}{device['profile']}/{device['gpu_instance']}/{device['compute_instance']}"
        )
    return device


def _uuid(prefix: str, seed: str) -> str:
    return f"{prefix}-{uuid.UUID(bytes=hashlib.sha256(seed.encode()).digest()[:16])}"


def _fill(defaults: Entry, given: object, where: str) -> Entry:
    if not isinstance(given := given or {}, dict):
        raise ConfigError(f"{where.rstrip('.: ')}: expected `key: value` pairs")
    entry = dict(defaults)
    for key, value in given.items():
        if key not in defaults:
            raise ConfigError(f"{where}{key}: unknown key")
        entry[key] = defaults[key] | value if isinstance(defaults[key], dict) and isinstance(value, dict) else value
    for key in entry.keys() & _CONVERTERS.keys():
        try:
            entry[key] = None if entry[key] is None else _CONVERTERS[key](str(entry[key]))
        except ValueError as error:
            raise ConfigError(f"{where}{key}: {error}") from None
    return entry


def mean_load(gpu: Entry, start: float, end: float) -> float:
    """In percent. With a period, the load is a square wave whose mean is the utilization."""
    percent: float = gpu["utilization"] or 0
    if not gpu["period"]:
        return percent
    period: float = gpu["period"]
    on = period * percent / 100
    before, after = (math.floor(time / period) * on + min(time % period, on) for time in (start, end))
    return 100 * (after - before) / (end - start)
