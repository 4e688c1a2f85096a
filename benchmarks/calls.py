"""Times every command and Python call, on a small and a large simulated host and on the demo's cluster.

No peer runs on the simulator, and its own work is counted, so compare the two sizes. run.py has the peers.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from gpuwarden.stack.programs import free_addresses

GPUWARDEN = str(Path(sys.executable).parent / "gpuwarden")
ROUNDS = 5
SIZES = {"small": (2, 1, 1), "large": (16, 60, 1000)}  # GPUs, processes on each but the first, policy overrides
HOST_COMMANDS = "pick", "status", "status --json", "check --shared", "health", "run -- true", "reserve --for 1m"
HOST_CALLS = (
    "select_coldest_gpu()",
    "select_coldest_gpus(1)",
    "reserved_gpus().__enter__()",
    "release_gpus()",
    "enforce_time_limit('1h').cancel()",
    "compute_mode(0)",
    "require_shared()",
    "device_properties(0)",
    "snapshot()",
)
CLUSTER_COMMANDS = "status --prometheus", "report", "report --by job --format html", "job 4242"
CLUSTER_CALLS = "cluster_utilization()", "usage_report()", "job_report(4242)"


def host_environment(folder: Path, gpus: int, processes: int, overrides: int) -> dict[str, str]:
    def load(gpu: int) -> list[dict]:
        return [{"pid": 5_000_000 + 100 * gpu + n, "user": f"user{n}", "memory": "1GiB"} for n in range(processes)]

    rules = [{"match": {"users": [f"user{n}"]}, "idle_limit": "2h"} for n in range(overrides)]
    (folder / "host.yml").write_text(json.dumps({"gpus": [{}, *({"processes": load(n)} for n in range(1, gpus))]}))
    (folder / "policy.yml").write_text(json.dumps({"overrides": rules}))
    files = {"SIMULATE": "host.yml", "POLICY_FILE": "policy.yml", "ENFORCER_DIRECTORY": ""}
    return os.environ | {f"GPUWARDEN_{name}": str(folder / file) for name, file in files.items()}


def seconds(command: list[str], env: dict[str, str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started


def time_all(commands: list[str], calls: tuple[str, ...], env: dict[str, str]) -> dict[str, float]:
    """Each call is the first in a new interpreter, whose start is counted."""
    lines = {command: [GPUWARDEN, *command.split()] for command in commands}
    lines |= {call: [sys.executable, "-c", f"import gpuwarden; gpuwarden.{call}"] for call in calls}
    rounds = [{name: seconds(line, env) for name, line in lines.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in lines}


@contextmanager
def running(arguments: list[str], env: dict[str, str], until: str):
    """The seconds until its output matches, and the match."""
    started, output = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([GPUWARDEN, *arguments], env=env, **output) as process, closing(process.stdout):
        try:
            match = next(found for line in process.stdout if (found := re.search(until, line)))
            yield time.perf_counter() - started, match
        finally:
            process.terminate()
            process.communicate()


def time_host(folder: Path, size: tuple[int, int, int]) -> dict[str, float]:
    env, (exporter, *servers) = host_environment(folder, *size), free_addresses(4)
    times = time_all([*HOST_COMMANDS, "release", "completion bash", f"init {folder}/site"], HOST_CALLS, env)
    times["init"] = times.pop(f"init {folder}/site")
    with running(["serve", f"--web.listen-address={exporter}"], env, until="is up") as (
        times["serve, first sample"],
        _,
    ):
        [times["status --hosts"]] = time_all([f"status --hosts {exporter}"], (), env).values()
    with running(["enforce", "--dry-run"], env, until="started") as (times["enforce, start"], _):
        pass
    parts = zip(("exporter", "prometheus", "alertmanager", "grafana"), (exporter, *servers), strict=True)
    ports = [f"--{part}.port={address.rpartition(':')[2]}" for part, address in parts]
    with running(["up", f"{folder}/site", *ports], env, until="Prometheus +http") as (times["up, ready"], _):
        pass
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        small, large = time_host(Path(first), SIZES["small"]), time_host(Path(second), SIZES["large"])
    print(f"{'Median ms':40}{'small':>8}{'large':>8}{'ratio':>8}")
    for name, figure in small.items():
        print(f"{name:40}{1000 * figure:8.0f}{1000 * large[name]:8.0f}{large[name] / figure:8.1f}")
    with running(["demo"], dict(os.environ), until=r"job 4242 --prometheus (\S+)") as (start, match):
        env = os.environ | {"GPUWARDEN_PROMETHEUS_URL": match[1]}
        for name, figure in {"demo, ready": start, **time_all(list(CLUSTER_COMMANDS), CLUSTER_CALLS, env)}.items():
            print(f"{name:40}{1000 * figure:8.0f}")


if __name__ == "__main__":
    main()
