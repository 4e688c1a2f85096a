"""Measures the GPUs while a job runs. A separate process does, so that the driver can neither hold up nor end `run`."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from gpuwarden.interpreter import command_for
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.look import keep_looking
from gpuwarden.sharing.devices import devices_of
from gpuwarden.units import format_duration, format_size

INTERVAL = 2.0
PATIENCE = 3.0


class Meter:
    def __init__(self, uuids: Sequence[str]) -> None:
        self._began, self._process = time.monotonic(), None
        with suppress(OSError):
            pipe, command = subprocess.PIPE, command_for(__name__, "_measure", *uuids)
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0, start_new_session=True
            )
            self._process.wait()

    def summary(self) -> str:
        """What is unknown is left out."""
        ran, figures = format_duration(time.monotonic() - self._began), ""
        if self._process and self._process.stdin and self._process.stdout:
            self._process.stdin.close()
            if select.select([self._process.stdout], [], [], PATIENCE)[0]:
                figures = self._process.stdout.read(1024).decode()
        return f"ran for {ran}{figures and ': '}{figures}"


def _measure(*uuids: str) -> None:
    if os.fork():
        os._exit(0)  # so that it is not taken for part of the job
    busy = observed = 0.0
    peak: int | None = None
    energy: dict[str, tuple[float, float]] = {}  # each GPU's first and latest count
    # With a long interval, energy is read at every sample.
    plan, ended = ReadingPlan(frozenset({"power"}), fitness=False, utilization="all", interval=60), False
    with closing(keep_looking(plan)) as snapshots:
        for snapshot in snapshots:
            devices = [device for device in devices_of(*snapshot.gpus) if device.uuid in uuids]
            if used := [memory.used for gpu, mig in devices if (memory := (mig or gpu).memory)]:
                peak = max(peak or 0, sum(used))
            for gpu in (gpu for gpu, mig in devices if not mig):
                if gpu.utilization:
                    busy += gpu.utilization.ratio * gpu.utilization.seconds
                    observed += gpu.utilization.seconds
                if isinstance(joules := gpu.readings.get("energy_joules_total"), int | float):
                    energy[gpu.uuid] = energy.get(gpu.uuid, (joules,))[0], joules
            if ended:
                break
            ended = bool(select.select([sys.stdin], [], [], INTERVAL)[0])
        figures = [f"utilization {busy / observed:.0%}"] if observed else []
        figures += [] if peak is None else [f"peak memory {format_size(peak)}"]
        if energy and all(first <= last for first, last in energy.values()):
            hours = sum(last - first for first, last in energy.values()) / 3600
            figures.append(f"energy {hours / 1000:.2f} kWh" if hours >= 1000 else f"energy {hours:.2f} Wh")
        os.write(1, ", ".join(figures).encode())
        os.close(1)
