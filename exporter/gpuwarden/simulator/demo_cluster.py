"""The demo's made-up cluster, as a function of time: seconds from the demo's start, so history is negative."""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpuwarden.simulator.scenario import Entry
from gpuwarden.units import GIB

MINUTE, HOUR, EVER = 60, 3600, math.inf
_ACCOUNTS = {"ada": "vision", "ben": "vision", "dev": "speech", "eli": "speech", "ivy": "genomics"}


class DemoJob(NamedTuple):
    user: str
    command: str
    gpus: Sequence[int]
    memory: float  # GiB
    load: float  # percent, on average
    start: float
    lasts: float = EVER
    every: float = EVER  # a queue of like jobs, before and after this one
    growth: float = 0  # GiB an hour
    works_for: float = EVER  # and then only holds its memory
    details: Mapping[str, object] = {}  # further keys of the simulator's process
    unused: Sequence[int] = ()  # GPUs that Slurm gave it as well

    def allocation(self, gpu: int, now: float) -> Entry | None:
        process = self.process(self.gpus[0], now) if gpu in (*self.gpus, *self.unused) else None
        if not process or process.get("scheduler") != "slurm":
            return None
        return {key: process[key] for key in ("job_id", "user", "scheduler")} | {
            "account": _ACCOUNTS.get(self.user, "lab"),
            "partition": "gpu",
        }

    def process(self, gpu: int, now: float) -> Entry | None:
        run, age = (0, now - self.start) if self.every == EVER else divmod(now - self.start, self.every)
        if gpu not in self.gpus or not 0 <= age < self.lasts:
            return None
        number = zlib.crc32(f"{self.user} {self.command} {self.start}".encode()) % 50_000 + 20_000 + 17 * int(run)
        sway = math.sin(now / 700 + number) + 0.6 * math.sin(now / 170 + number + gpu) + 0.4 * math.sin(now / 23 + gpu)
        load = self.load + sway * min(self.load, 104 - self.load) / 4
        queued = self.details.get("scheduler") in ("slurm", "gridengine")
        return {
            "pid": 20 * number + gpu,
            "user": self.user,
            "command": self.command,
            "age": round(age),
            "memory": round((self.memory + self.growth * age / HOUR) * GIB),
            "utilization": min(100, round(load)) if age < self.works_for else 0,
            "job_id": str(number) if queued else "",
            **self.details,
        }


class Episode(NamedTuple):
    """Settings that a GPU has for a while."""

    gpu: int
    settings: Entry
    start: float = -EVER
    end: float = EVER


class DemoHost(NamedTuple):
    gpus: int
    card: Entry
    jobs: Sequence[DemoJob]
    episodes: Sequence[Episode] = ()
    policy: Mapping[str, Any] = {}
    air: float = 28  # how warm an idle GPU is

    def scenario(self, now: float) -> Entry:
        return {"gpus": [self._gpu(index, now) for index in range(self.gpus)]}

    def _gpu(self, index: int, now: float) -> Entry:
        processes = [process for job in self.jobs if (process := job.process(index, now))]
        load = min(100, sum(process["utilization"] for process in processes))
        temperature = round(self.air + index * 5 % 7 + 0.42 * load)
        gpu = {"processes": processes, "temperature": temperature, "memory_temperature": temperature + 5} | self.card
        gpu["allocations"] = [allocation for job in self.jobs if (allocation := job.allocation(index, now))]
        for episode in self.episodes:
            if episode.gpu == index and episode.start <= now < episode.end:
                gpu |= episode.settings
        return gpu


def _pod(namespace: str, name: str, **details: object) -> Entry:
    container = f"{zlib.crc32(name.encode()):012x}"
    return {"scheduler": "kubernetes", "k8s_namespace": namespace, "k8s_pod": name, "container_id": container} | details


_SLURM, _GRID_ENGINE = {"scheduler": "slurm"}, {"scheduler": "gridengine"}
_4242 = _SLURM | {"job_id": "4242"}  # the one to try `gpuwarden job` on
_H100 = {"profile": "h100", "nvlinks": [1] * 18, "compute_mode": "exclusive_process"}
_OLLAMA = {"uid": 997, "unit": "ollama.service"}
_EXCLUSIVE = {"compute_mode": "exclusive_process"}
_MIG = [
    {"profile": "3g.40gb", "memory": "40GiB", "gpu_instance": 2},
    {"profile": "2g.20gb", "memory": "20GiB", "gpu_instance": 3},
    {"profile": "1g.10gb", "memory": "10GiB", "gpu_instance": 9},
]
_TOO_HOT = {"temperature": 86, "clock_events": ["software_thermal"], "clocks": {"graphics": 1110, "sm": 1110}}

# No job starts or ends in the minutes around 0, where history hands over to the live exporters.
HOSTS = {
    "gpu-01": DemoHost(
        8,
        _H100,
        [
            DemoJob("ada", "torchrun", range(4), 71, 93, -95 * MINUTE, 150 * MINUTE, 280 * MINUTE, details=_SLURM),
            DemoJob("ivy", "basecall.py", [0], 27, 78, -215 * MINUTE, 110 * MINUTE, details=_4242, unused=[1, 2, 3]),
            DemoJob("ben", "python", [4], 38, 52, -70 * MINUTE),
            DemoJob("cleo", "train.py", [4], 21, 30, -35 * MINUTE),  # the violation
            DemoJob("dev", "python", [5], 46, 64, -270 * MINUTE, 110 * MINUTE, details=_SLURM),
            DemoJob("dev", "ipython", [5], 33, 45, -130 * MINUTE, works_for=25 * MINUTE),  # an idle runaway
            DemoJob(
                "serving", "tritonserver", [7], 31, 38, -50 * HOUR, details=_pod("prod", "ranker-0", gpu_instance=2)
            ),
            DemoJob("serving", "vllm", [7], 17, 20, -4 * HOUR, details=_pod("staging", "chat-0", gpu_instance=3)),
            DemoJob("ben", "python", [6], 24, 71, -150 * MINUTE, 130 * MINUTE, 210 * MINUTE, details=_SLURM),
        ],
        [
            Episode(2, _TOO_HOT, -80 * MINUTE, -55 * MINUTE),
            Episode(4, {"compute_mode": "default"}, -50 * MINUTE),
            Episode(6, {"xids": [31]}, -20 * MINUTE),
            Episode(6, {"xids": [31, 31]}, 1),  # one more, for the live exporter to count
            Episode(7, {"mig": _MIG, "nvlinks": [0] * 18}),
        ],
        _EXCLUSIVE | {"max_users": 1},
    ),
    "gpu-02": DemoHost(
        4,
        _H100,
        [
            DemoJob("eli", "deepspeed", [0, 1], 64, 84, -40 * MINUTE, 100 * MINUTE, 135 * MINUTE, details=_SLURM),
            DemoJob("serving", "vllm", [2], 72, 44, -30 * HOUR, details=_pod("prod", "chat-0")),
            DemoJob("ada", "evaluate.py", [3], 18, 58, -55 * MINUTE, 40 * MINUTE, 80 * MINUTE, details=_SLURM),
        ],
        [Episode(1, {"ecc_errors": {"corrected": 3}, "ecc_lifetime_errors": {"corrected": 41}})],
        _EXCLUSIVE,
        air=26,
    ),
    "gpu-03": DemoHost(
        4,
        {"profile": "a100"},
        [
            DemoJob("fay", "gmx_mpi", [0, 1], 12, 88, -65 * MINUTE, 120 * MINUTE, 160 * MINUTE, details=_GRID_ENGINE),
            DemoJob(
                "cleo", "python", [2], 6, 61, -100 * MINUTE, 140 * MINUTE, 4 * HOUR, 30, details=_GRID_ENGINE
            ),  # leaks
        ],
        [Episode(3, {"fail": 15}, -140 * MINUTE, -115 * MINUTE)],  # falls off the bus
        air=31,
    ),
    "gpu-04": DemoHost(
        2,
        {"profile": "a100"},
        [DemoJob("eli", "relion_refine", [0], 29, 76, -20 * MINUTE, 50 * MINUTE, 90 * MINUTE, details=_GRID_ENGINE)],
        [Episode(1, {"row_remap_failed": 1, "temperature": 24}, -45 * MINUTE)],  # the coldest of all, and unfit
        air=30,
    ),
    "gpu-05": DemoHost(
        3,
        {"profile": "a100"},
        [
            DemoJob("gil", "python", [0], 22, 81, -150 * MINUTE, details=_SLURM, unused=[1]),
            DemoJob("hal", "jupyter", [0], 3, 4, -25 * MINUTE),  # on gil's GPU
            DemoJob("ollama", "ollama", [2], 30, 12, -20 * 24 * HOUR, details=_OLLAMA),
        ],
        air=33,
    ),
    "workstation": DemoHost(
        1,
        {"profile": "desktop", "memory_temperature": None},
        [
            DemoJob("root", "Xorg", [0], 0.3, 2, -12 * 24 * HOUR, details={"kind": "graphics"}),
            DemoJob("fay", "sweep.py", [0], 14, 35, -9 * 24 * HOUR),  # past the built-in time limit
        ],
        air=36,
    ),
}
