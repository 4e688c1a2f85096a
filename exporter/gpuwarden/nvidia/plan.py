"""What a sample reads, and how often."""

from typing import Literal, NamedTuple

COLLECTORS = {
    "activity": "memory-bus, encoder and decoder activity",
    "clocks": "clocks, performance state, clock events and throttled time",
    "cooling": "memory temperature, temperature thresholds and fan speed",
    "cuda": "the CUDA device properties",
    "gpm": "profiling, on Hopper and newer",
    "health": "ECC errors, remapped rows, retired pages and the recovery action",
    "names": "user, command, job and pod labels, and the counters by user",
    "nvlink": "NVLink state, traffic and errors",
    "opencl": "OpenCL devices of any vendor",
    "pcie": "PCIe generation, width and replays",
    "pcie-throughput": "PCIe rates on cards without GPM, from calls that block for 40 ms",
    "power": "power, its limit, and energy",
    "settings": "persistence mode and vGPU licence state",
    "xid": "Xid errors",
}
DEFAULT_COLLECTORS = frozenset(COLLECTORS) - {"opencl", "pcie-throughput"}


class ReadingPlan(NamedTuple):
    """What to read besides identity, temperature, memory, compute mode, processes and MIG devices."""

    collectors: frozenset[str] = frozenset()
    fitness: bool = True  # what the verdict on health rests on, whatever the collectors
    utilization: Literal["none", "in_use", "all"] = "none"  # of which GPUs
    spot: bool = False  # take utilization as it is now, at a hundredth of the cost of a mean
    process_detail: bool = False  # each process's utilization and workload
    for_own_job: bool = False  # leave out what is allocated to the job that this process is in
    hand_overs: bool = False  # look at the process list between samples, while a GPU changes hands
    capability: bool = False
    topology: bool = False  # NVLink peers and the NUMA node
    interval: float = 10.0
    timeout: float = 5.0
    exiting: bool = False  # the process ends right after, which lets go of the GPUs sooner than the driver's own call

    @property
    def slow_every(self) -> int:
        """Costly readings are taken at one sample in this many, which keeps them under a minute old."""
        return max(1, min(6, int(60 / self.interval)))


# Its `health` and `xid` collectors cover fitness, and can be switched off.
EXPORTER_PLAN = ReadingPlan(collectors=DEFAULT_COLLECTORS, utilization="all", process_detail=True, fitness=False)
