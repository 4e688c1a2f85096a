"""Measures the queue and `status --watch` on whatever libnvidia-ml.so.1 the environment finds. The GPUs must be free.

With a stand-in library that logs a line for each call, --calls names its log.
"""

import argparse
import json
import os
import select
import statistics
import subprocess
import sys
import time
from pathlib import Path

from usage import cpu_seconds

GPUWARDEN = str(Path(sys.executable).parent / "gpuwarden")
PEERS = Path(__file__).parents[1] / ".tools/peers/bin"
READING = "--inh-caps=+dac_override", "--ambient-caps=+dac_override"  # the installation may be in root's home


def status() -> dict:
    return json.loads(subprocess.check_output([GPUWARDEN, "status", "--json"]))


def measure_queue(waiters: int, users: int, calls: Path | None, seconds: float) -> None:
    def start(number: int) -> subprocess.Popen:
        command = [GPUWARDEN, "run", "--free", "--wait", "--", "sh", "-c", "echo; read line"]
        if users > 1:
            command = ["setpriv", f"--reuid={100_000 + number % users}", *READING, *command]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    gpus = len(status()["gpus"])
    runs = [start(number) for number in range(gpus + waiters)]
    try:
        while len(status()["queue"]) != waiters:
            time.sleep(1)
        time.sleep(5)
        logged, cpu = calls.stat().st_size if calls else 0, sum(cpu_seconds(run.pid) for run in runs)
        time.sleep(seconds)
        rate = calls.read_bytes()[logged:].count(b"\n") / seconds if calls else float("nan")
        cpu = (sum(cpu_seconds(run.pid) for run in runs) - cpu) / seconds
        delays = []
        waiting = {run.stdout: run for run in runs}
        running = [waiting.pop(output) for output in select.select(waiting, [], [], 0)[0]]
        for _ in range(min(waiters, 15)):
            freed = time.perf_counter()
            running.pop(0).stdin.close()
            [output] = select.select(waiting, [], [], 30)[0]
            delays.append(1000 * (time.perf_counter() - freed))
            running.append(waiting.pop(output))
            time.sleep(1.03)
        took = f"median {statistics.median(delays):.0f} ms, longest {max(delays):.0f} ms"
        print(f"{waiters} waiting: {rate:.0f} driver calls a second, {cpu:.1%} of a core; a freed GPU is taken: {took}")
    finally:
        for run in reversed(runs):
            run.kill()
            run.wait()


def measure_view(command: list[str], seconds: float) -> float:
    """Its share of a core, on a terminal, once it has started."""
    master, slave = os.openpty()
    env = os.environ | {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "50"}
    with subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=env) as view:
        marks = []
        for pause in 3, seconds:
            end = time.monotonic() + pause
            while time.monotonic() < end:
                if select.select([master], [], [], 0.2)[0]:
                    os.read(master, 65536)
            marks.append(cpu_seconds(view.pid))
        view.kill()
    return (marks[1] - marks[0]) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--waiters", type=int, nargs="*", default=[1, 200])
    parser.add_argument("--users", type=int, default=1, help="how many share the waiters; more than one needs root")
    parser.add_argument("--calls", type=Path)
    parser.add_argument("--peers", type=Path, default=PEERS, help="the folder of nvitop")
    options = parser.parse_args()
    print(f"status --watch: {measure_view([GPUWARDEN, 'status', '--watch'], options.seconds):.2%} of a core")
    if (nvitop := options.peers / "nvitop").exists():
        print(f"nvitop: {measure_view([str(nvitop)], options.seconds):.2%} of a core")
    for waiters in options.waiters:
        measure_queue(waiters, options.users, options.calls, options.seconds)


if __name__ == "__main__":
    main()
