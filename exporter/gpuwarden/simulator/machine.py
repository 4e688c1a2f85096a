"""A machine that answers from a scenario file."""

import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import yaml

from gpuwarden.errors import ConfigError
from gpuwarden.host import clock
from gpuwarden.host.allocations import Allocations
from gpuwarden.host.machine import Machine
from gpuwarden.host.owners import Owners
from gpuwarden.host.users import UserNames
from gpuwarden.model import Allocation, Gpu, Moment, Owner, Workload
from gpuwarden.simulator.cuda import SimulatedCuda
from gpuwarden.simulator.nvml import SimulatedNvml
from gpuwarden.simulator.scenario import Entry, complete, parse_yaml
from gpuwarden.text import printable

_AWAKE_BEFORE = 10 * 365 * 86400  # lets a made-up process be older than this host's last boot


class SimulatedMachine(Machine):
    """Rereads `file` when it changes. As with a real driver, a process can use only the last one that it loaded."""

    def __init__(self, file: str | os.PathLike[str], clock: Callable[[], Moment] = clock.now) -> None:
        self._file, self._clock = os.path.abspath(file), clock
        self._version: tuple[int, int] | None = None
        self._follows_file = True
        self._scenario: Entry = {}
        self._made_up: dict[int, Owner] = {}
        self.kernel_log = f"{self._file}.kmsg"
        self.nvml = SimulatedNvml(self._current, self.now)

    def load(self, scenario: object) -> None:
        """Answer from this scenario from now on, in place of the file's."""
        self._follows_file = False
        self._adopt(scenario, written_at=self.now().uptime)

    def load_library(self, name: str) -> Any:
        self._current()  # a bad file is an error now, and not a failure of some later call
        if name == "libcuda.so.1":
            return SimulatedCuda(self._current)
        if name != "libnvidia-ml.so.1":
            raise OSError(f"{name} is not simulated")
        import pynvml

        # pynvml loads the library for itself, when it is started.
        pynvml.CDLL, pynvml.nvmlLib = lambda _: self.nvml, None
        pynvml._nvmlGetFunctionPointer_cache.clear()
        return self.nvml

    def now(self) -> Moment:
        wall, steady, uptime = self._clock()
        return Moment(wall, steady + _AWAKE_BEFORE, uptime)

    def state_directory(self) -> str | None:
        return None  # made-up GPUs and users must not find their way into a real exporter's state

    def allocations(self, names: UserNames, for_own_job: bool, explain: bool) -> Allocations:
        return _MadeUpAllocations(self._current, names, for_own_job, explain)

    def hides_processes(self) -> bool:
        return bool(self._current()["hidden"])

    def owners(self, names: UserNames, workloads: bool) -> Owners:
        return _MadeUpOwners(lambda: self._made_up, names, workloads)

    def _current(self) -> Entry:
        if not self._follows_file:
            return self._scenario
        try:
            status = os.stat(self._file)
            if (version := (status.st_ino, status.st_mtime_ns)) != self._version:
                with open(self._file, "rb") as stream:
                    written_at = self.now().uptime - (clock.now().wall - status.st_mtime)
                    self._adopt(parse_yaml(stream.read()), written_at)
                self._version = version
        except (OSError, yaml.YAMLError, TypeError) as error:
            raise ConfigError(f"{self._file}: {' '.join(str(error).split())}") from None
        return self._scenario

    def _adopt(self, scenario: object, written_at: float) -> None:
        host = complete(scenario, self._file)
        processes = [process for gpu in host["gpus"] for process in gpu["processes"] if process["user"]]
        self._made_up = {process["pid"]: self._make_up(process, written_at) for process in processes}
        self._scenario = host

    def _make_up(self, process: Entry, written_at: float) -> Owner:
        known = self._made_up.get(process["pid"])
        return Owner(
            uid=_uid(process),
            user=printable(process["user"]),
            command=printable(process["command"][:15]),
            started=known.started if known else round(written_at - process["age"], 1),
            workload=Workload(*(printable(process[name]) for name in Workload._fields)),
            unit=printable(process["unit"]),
            gids=tuple(process["gids"]),
            ended=bool(process["dead"]),
        )


def _uid(entry: Entry) -> int:
    return 100_000 + zlib.crc32(entry["user"].encode()) if entry["uid"] is None else int(entry["uid"])


class _MadeUpOwners(Owners):
    """Looks in /proc only for the processes that the scenario gives no user."""

    def __init__(self, made_up: Callable[[], Mapping[int, Owner]], names: UserNames, workloads: bool) -> None:
        super().__init__(names, workloads)
        self._made_up = made_up

    def _identify(self, pid: int) -> Owner:
        return self._made_up().get(pid) or super()._identify(pid)


class _MadeUpAllocations(Allocations):
    """Adds the scenario's to those that real files give."""

    def __init__(self, scenario: Callable[[], Entry], names: UserNames, for_own_job: bool, explain: bool) -> None:
        super().__init__(names, for_own_job, explain)
        self._scenario = scenario

    def add_to(self, gpus: Sequence[Gpu]) -> Sequence[Gpu]:
        made_up = {entry["uuid"]: entry["allocations"] for entry in self._scenario()["gpus"]}
        return [
            gpu._replace(allocations=(*gpu.allocations, *(_allocation(gpu, one) for one in made_up.get(gpu.uuid, ()))))
            for gpu in super().add_to(gpus)
        ]


def _allocation(gpu: Gpu, entry: Entry) -> Allocation:
    return Allocation(
        uuid=next((one.uuid for one in gpu.mig_devices or () if one.gpu_instance == entry["gpu_instance"]), gpu.uuid),
        uid=_uid(entry) if entry["user"] else None,
        **{key: printable(entry[key]) for key in ("scheduler", "job_id", "user", "account", "partition")},
    )
