"""One host at one moment.

Values are in base units: bytes, seconds, degrees Celsius, and ratios from 0 to 1. None always means unknown.
These are named tuples because importing dataclasses would add a fifth to the time that `pick` takes.
"""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple, TypeAlias

# NVML's codes, which also stand for what befalls a driver process.
TIMED_OUT, LIBRARY_NOT_FOUND, CRASHED = 10, 12, 999

# A number, or one number for each value of a label.
Reading: TypeAlias = float | Mapping[str, float]


class TextEnum(str, Enum):
    """Prints as its value, like StrEnum, which Python 3.10 lacks."""

    __str__ = str.__str__


class ComputeMode(TextEnum):
    DEFAULT = "default"
    EXCLUSIVE_PROCESS = "exclusive_process"
    PROHIBITED = "prohibited"


class ProcessKind(TextEnum):
    COMPUTE = "compute"
    GRAPHICS = "graphics"  # a desktop process
    MPS_SERVER = "mps_server"
    MPS_CLIENT = "mps_client"


class Workload(NamedTuple):
    """The job, container or pod that a process belongs to. What does not apply is empty."""

    scheduler: str = ""  # slurm, gridengine or kubernetes
    job_id: str = ""
    container_id: str = ""
    k8s_namespace: str = ""
    k8s_pod: str = ""

    def in_pod(self, namespace: str, pod: str) -> "Workload":
        return self._replace(job_id=f"{namespace}/{pod}", k8s_namespace=namespace, k8s_pod=pod)


class Owner(NamedTuple):
    """What the kernel says about a process. Text is printable; what cannot be read is empty or None."""

    uid: int | None = None
    user: str = ""
    command: str = ""
    started: float | None = None  # seconds after boot; with the pid, this identifies the process
    workload: Workload = Workload()
    unit: str = ""  # the system's .service that it runs in
    gids: tuple[int, ...] = ()
    ended: bool = False  # it is gone, though the driver lists it; the rest is as it was last seen


class Process(NamedTuple):
    pid: int
    kind: ProcessKind
    owner: Owner
    memory: int | None = None
    utilization: float | None = None
    active: bool | None = None  # whether it did any work since the previous sample
    gpu_instance: int | None = None
    computes: bool = True  # whether it has a compute context, as some desktop processes do


class Allocation(NamedTuple):
    """A GPU or MIG device that is someone's, with or without a process. What is unknown is empty or None."""

    uuid: str
    scheduler: str = ""  # empty for a reservation
    job_id: str = ""  # for a pod, NAMESPACE/POD
    uid: int | None = None
    user: str = ""
    account: str = ""  # for a pod, its namespace
    partition: str = ""


class Memory(NamedTuple):
    """As nvidia-smi counts it: total = used + free + reserved."""

    total: int
    used: int
    free: int
    reserved: int | None = None


class Utilization(NamedTuple):
    ratio: float
    seconds: float  # how much time, not covered by any earlier sample, the mean stands for; 0 on a first look


class Look(NamedTuple):
    """A GPU's processes at a moment between two samples."""

    ago: float  # seconds before the later sample
    processes: tuple[Process, ...]


class Work(NamedTuple):
    """One of the driver's own samples of utilization."""

    ago: float  # seconds from its end to our sample
    seconds: float
    ratio: float


class MigDevice(NamedTuple):
    uuid: str
    profile: str
    gpu_instance: int
    compute_instance: int
    memory: Memory | None  # of the GPU instance, whose compute instances share it
    processes: tuple[Process, ...] | None
    readings: Mapping[str, Reading] = {}  # activity of the GPU instance
    share: float = 0.0  # of the GPU's compute slices
    placement: int | None = None  # its first memory slice, which few users may read


class Slot(NamedTuple):
    """What one job can be given: a GPU, or one of its MIG devices."""

    uuid: str
    memory: Memory | None
    processes: tuple[Process, ...]  # those that are visible
    in_use: bool | None  # by a process, seen or not
    allocations: tuple[Allocation, ...] = ()

    @property
    def occupied(self) -> bool | None:
        return bool(self.allocations) or self.in_use

    @property
    def free(self) -> bool:
        return self.occupied is False


class Gpu(NamedTuple):
    index: int  # type: ignore[assignment]  # NVML's index, which hides tuple.index
    uuid: str = ""
    name: str = ""
    pci_bus_id: str = ""
    vbios_version: str = ""
    minor: int | None = None  # the N of /dev/nvidiaN
    fault: str | None = None  # why it is down, in which case only its identity and Xids are set
    temperature: float | None = None
    utilization: Utilization | None = None
    memory: Memory | None = None
    compute_mode: ComputeMode | None = None
    processes: tuple[Process, ...] | None = None
    hidden: bool = False  # there may be processes that the list leaves out
    mig_enabled: bool | None = None
    mig_devices: tuple[MigDevice, ...] | None = None
    readings: Mapping[str, Reading] = {}  # further telemetry, by metric name
    cuda: Mapping[str, Reading] = {}  # the CUDA device properties, by metric name less `cuda_`
    xids: tuple[int, ...] = ()  # raised since the previous sample
    failures: Mapping[str, str] = {}  # readings that failed in this sample, and why
    unsupported: tuple[str, ...] = ()  # readings that this sample found the card to lack
    needs_reset: bool = False  # a call has answered so
    fabric_ready: bool | None = None  # whether it has joined its NVSwitches, if it has any
    memory_is_numa: bool = False  # as on Grace, where the kernel keeps its page cache there too
    allocations: tuple[Allocation, ...] = ()  # of the GPU and of its MIG devices
    watched: float = 0.0  # how many seconds back the evidence for its processes' `active` reaches
    looks: tuple[Look, ...] = ()  # just before and after each change of hands since the previous sample
    work: tuple[Work, ...] = ()  # given only if its processes have changed
    capability: tuple[int, int] | None = None  # this and the next two are read only for choosing among GPUs
    nvlink_peers: tuple[str, ...] = ()  # the PCI addresses of the GPUs and switches at the far ends of its links
    cpu_node: int | None = None  # the NUMA node that it is nearest to
    # The verdicts, which `policy.verdicts.judge` fills in.
    holders: int | None = None  # how many compete for the GPU, or for its most crowded MIG device
    users: int | None = None  # distinct owners of holders
    unattributed_memory: int | None = None
    slots: tuple[Slot, ...] | None = None
    unfit: Mapping[str, str] = {}  # why it must get no new work: what is wrong, by reason
    undersized: bool = False  # so much smaller than the host's largest that it is chosen last

    @property
    def up(self) -> bool:
        return self.fault is None

    def down(self, fault: str) -> "Gpu":
        """The same GPU, with its readings withdrawn."""
        return Gpu(self.index, self.uuid, self.name, self.pci_bus_id, self.vbios_version, self.minor, fault)

    @property
    def all_processes(self) -> tuple[Process, ...] | None:
        """The process list, if it is known to be whole."""
        return None if self.hidden else self.processes


class Fault(NamedTuple):
    """Why the driver is down."""

    code: int  # NVML's
    message: str
    lost_access: bool = False  # as a container can lose its devices, until it is restarted


def timed_out(seconds: float) -> Fault:
    return Fault(TIMED_OUT, f"no answer within {seconds:g} s")


class LoggedXid(NamedTuple):
    pci_bus_id: str
    code: int
    marked_fatal: bool = False  # the line says so, which is all that tells some NVLink errors apart
    age: float | None = None  # in seconds, if it is from before we began to read the log


class OpenClDevice(NamedTuple):
    name: str
    vendor: str
    version: str
    type: str  # cpu, gpu, accelerator or custom
    compute_units: int | None
    clock_hertz: int | None
    global_memory: int | None
    local_memory: int | None
    max_work_group_size: int | None


class Moment(NamedTuple):
    wall: float
    steady: float  # neither steps nor runs while the host is suspended, so durations come from this one
    uptime: float  # the clock of Owner.started


class Snapshot(NamedTuple):
    taken: Moment
    duration: float = 0.0
    fault: Fault | None = None
    driver_version: str = ""
    cuda_version: str = ""
    gpus: tuple[Gpu, ...] = ()
    denied: tuple[int, ...] = ()  # indices of GPUs that we may not open, and so leave out
    opencl: tuple[OpenClDevice, ...] | None = None
    logged_xids: tuple[LoggedXid, ...] = ()  # since the previous sample; most are in Gpu.xids too
    failures: Mapping[str, str] = {}  # why `cuda` or `opencl` could not be read
    kernel_log_error: str | None = None  # why the log cannot be read; empty if it can, and None if it was not tried
    cuda_error: int | None = None  # CUDA's code if it refused to start, else as for a Fault

    @property
    def up(self) -> bool:
        return self.fault is None

    def age(self, process: Process) -> float | None:
        """Seconds since the process itself started. It cannot have run for longer than the host has been awake."""
        started = process.owner.started
        return None if started is None else max(0.0, min(self.taken.uptime - started, self.taken.steady))
