"""The CUDA device properties. Each has a distinct value here, so that a slip of number or unit shows."""

import os

from gpuwarden.nvidia.cuda import read_properties
from gpuwarden.simulator.machine import SimulatedMachine
from gpuwarden.simulator.scenario import complete

FIRST, SECOND = (f"GPU-{digit * 8}-{digit * 4}-{digit * 4}-{digit * 4}-{digit * 12}" for digit in "ab")


def test_properties_are_read_by_uuid_whatever_the_environment_hides(monkeypatch):
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "", "CUDA_MPS_PIPE_DIRECTORY": "/"})
    [profile] = complete({"gpus": [{}]}, "")["gpus"]
    properties = {name: 1000 * number for number, name in enumerate(profile["cuda"], start=1)}
    properties |= {"max_block_size": {"x": 1, "y": 2, "z": 3}, "max_grid_size": {"x": 4, "y": 5, "z": 6}}
    first = {"uuid": FIRST, "cuda": properties, "memory_total": "81GiB", "memory_reserved": "1GiB"}
    machine = SimulatedMachine("host.yml")
    machine.load({"gpus": [first, {"uuid": SECOND, "cuda": {"device_overlap": None}}]})

    by_uuid = read_properties(machine, [FIRST, SECOND])
    assert len(properties) == 18
    assert by_uuid[FIRST] == properties | {"global_memory_bytes": 80 * 2**30}
    assert by_uuid[SECOND]["multiprocessors"] == 132
    assert "device_overlap" not in by_uuid[SECOND]


def test_before_driver_570_a_mig_gpu_hides_no_whole_one(simulate, serve):
    exporter = serve(simulate({"mig": [{}]}, {}, driver="535.161.08"))
    assert exporter.when(lambda scrape: scrape.all("cuda_warp_size")).by("cuda_warp_size", "gpu") == {"1": 32}
