"""The real machines of tests/machines/real_machines.yml, as scenarios for the simulator."""

import itertools

import yaml

from gpuwarden.simulator.scenario import complete
from gpuwarden.units import parse_size
from support.tools import ROOT

MACHINES = {entry["id"]: entry for entry in yaml.safe_load((ROOT / "tests/machines/real_machines.yml").read_text())}
KINDS = {"G": "graphics", "C": "compute", "C+G": "both", "M+C": "mps_client"}
# What a capture leaves out, the card lacks.
UNSUPPORTED = dict.fromkeys(
    """memory_temperature thresholds fan memory_total memory_reserved utilization power power_limit power_max_limit
    performance_state persistence clock_events pcie_generation pcie_max_generation pcie_width pcie_max_width
    pcie_replays ecc_errors ecc_lifetime_errors remapped_rows row_remap_pending row_remap_failed recovery_action
    energy""".split()  # noqa: SIM905
)
NO_LIMITS = dict.fromkeys(complete({"gpus": [{}]}, "")["gpus"][0]["thresholds"])


def scenario(machine):
    pids = itertools.count(5_000_000)
    return {"driver": machine["driver"], "gpus": [_gpu(dict(gpu), pids) for gpu in machine["gpus"]]}


def _gpu(gpu, pids):
    processes = [
        {"pid": next(pids), "user": "ada", "kind": KINDS[one["type"]], "command": one.get("command", "")}
        | {key: one.get(key) for key in ("memory", "gpu_instance")}
        for one in gpu.pop("processes", ())
    ]

    def with_unlisted(part, listed):
        used = parse_size(part.get("memory_used", "0")) - sum(parse_size(process["memory"]) for process in listed)
        return {key: value for key, value in part.items() if key != "memory_used"} | {"orphaned_memory": max(0, used)}

    if "mig" in gpu:
        gpu["mig"] = [
            with_unlisted(device, [p for p in processes if p["gpu_instance"] == device["gpu_instance"]])
            for device in gpu["mig"]
        ]
    if "thresholds" in gpu:
        gpu["thresholds"] = NO_LIMITS | gpu["thresholds"]
    if not any(model in gpu["name"] for model in ("H100", "H200", "GB200", "GB300")):
        gpu["gpm"] = None
    return UNSUPPORTED | with_unlisted(gpu, processes) | {"processes": processes}
