"""Compares gpuwarden with nvitop-exporter and nvisel, in one run, on whatever libnvidia-ml.so.1 the environment finds.

Without one it runs gpuwarden alone, on the simulator.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from exporters import CPU, SCRAPE_INTERVAL, Exporter, cpu_alone, measure, value
from floor import driver_time
from load import KINDS, Load
from usage import cpu_seconds

OURS = Path(sys.executable).parent
PEERS = Path(__file__).parents[1] / ".tools/peers/bin"
# The least that a Python command can do: parse its options, and read one temperature.
BARE_SCRIPT = (
    "__import__('argparse').ArgumentParser().parse_args();n=__import__('pynvml');"
    "n.nvmlInit();n.nvmlDeviceGetTemperatureV(n.nvmlDeviceGetHandleByIndex(0),0)"
)


def our_utilization(text: str) -> tuple[float, float, float]:
    taken = value(text, "gpuwarden_sample_timestamp_seconds")
    return value(text, "gpuwarden_utilization_ratio"), taken - 10, taken


def their_utilization(text: str) -> tuple[float, float, float]:
    return value(text, "gpu_utilization_Percentage") / 100, time.time() - SCRAPE_INTERVAL, time.time()


def compare_exporters(seconds: float, peers: Path | None, kind: str) -> None:
    ours = Exporter(
        lambda port: [f"{OURS}/gpuwarden", "serve", f"--web.listen-address=127.0.0.1:{port}"],
        b"gpuwarden_temperature_celsius",
        our_utilization,
    )
    theirs = Exporter(
        lambda port: [f"{peers}/nvitop-exporter", "--bind-address=127.0.0.1", f"--port={port}"],
        b"gpu_temperature_C",
        their_utilization,
    )
    gpus = len(json.loads(subprocess.check_output([f"{OURS}/gpuwarden", "status", "--json"]))["gpus"])
    with closing(Load(kind)) as load:
        # One after the other: side by side they would share libraries, and warm the driver's caches for each other.
        figures = measure(ours, gpus, seconds, load)
        peer_figures = measure(theirs, gpus, seconds, load) if peers else {}
        print(f"\n{'Exporter':48}{'gpuwarden':>12}{'nvitop-exporter':>17}{'peer / ours':>13}")
        for name, figure in figures.items():
            show(name, figure, peer_figures.get(name))
        if peers:
            cheapest = theirs._replace(command=lambda port: [*theirs.command(port), f"--interval={SCRAPE_INTERVAL}"])
            show("CPU per 15 s, beside the peer at --interval=15", figures[CPU], cpu_alone(cheapest, gpus, seconds))
            in_driver = driver_time()
            show("CPU per 15 s inside the driver alone, ms", 1000 * sum(in_driver.values()), peer_figures[CPU])
            for function, spent in in_driver.most_common(3):
                show(f"  {function}", 1000 * spent, None)


def compare_commands(peers: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "interpreter": f"{OURS}/python -c pass",
            "pick": f"{OURS}/gpuwarden pick",
            "status": f"{OURS}/gpuwarden status",
            "check --shared": f"{OURS}/gpuwarden check --shared",
            "run -- true": f"{OURS}/gpuwarden run -- true",
            "init": f"{OURS}/gpuwarden init {folder}/{{}}",
            "import": f"{OURS}/python -c __import__('gpuwarden')",
        }
        if peers:
            commands |= {
                "bare pynvml script": f"{OURS}/python -c {BARE_SCRIPT}",
                "peer interpreter": f"{peers}/python -c pass",
                "peer pick": f"{peers}/nvisel -n 1",
                "peer status": f"{peers}/nvitop --once",
                "peer import": f"{peers}/python -c __import__('nvitop')",
            }
        rounds = [{name: time_command(line.format(n)) for name, line in commands.items()} for n in range(21)]
    times = {name: statistics.median(times[name] for times in rounds) for name in commands}
    print(f"\n{'Command, median ms':48}{'gpuwarden':>12}{'nvitop':>17}{'peer / ours':>13}")
    for name in (name for name in times if not name.startswith("peer")):
        show(name, times[name], times.get(f"peer {name}"))
    peer_pick = times["peer pick"] - times["peer interpreter"] if peers else None
    show("pick, less the interpreter", times["pick"] - times["interpreter"], peer_pick)
    show("health", statistics.median(time_command(f"{OURS}/gpuwarden health") for _ in range(3)), None)
    time_sensor()


def time_command(line: str) -> float:
    started = time.perf_counter()
    done = subprocess.run(line.split(), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{line} failed: {done.stderr}")
    return 1000 * (time.perf_counter() - started)


def time_sensor(reports: int = 6) -> None:
    with subprocess.Popen([f"{OURS}/gpuwarden-sensor"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sensor:

        def report(pause: float) -> float:
            time.sleep(pause)  # the driver's caches make a tight loop look cheap
            started = time.perf_counter()
            os.write(sensor.stdin.fileno(), b"\n")
            while sensor.stdout.readline() not in (b"end\n", b""):
                pass
            return 1000 * (time.perf_counter() - started)

        report(0), report(1)
        cpu = cpu_seconds(sensor.pid)
        show("sensor report", statistics.median(report(2) for _ in range(reports)), None)
        show("sensor report, CPU", 1000 * (cpu_seconds(sensor.pid) - cpu) / reports, None)


def show(name: str, ours: float, theirs: float | None) -> None:
    print(f"{name:48}{ours:12.2f}" + (f"{theirs:17.2f}{theirs / ours:13.2f}" if theirs else ""), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="how long each exporter runs (default: 120)")
    loads = "; ".join(f"{kind} {about}" for kind, about in KINDS.items())
    parser.add_argument("--load", choices=KINDS, default="bursty", help=f"what holds the GPU: {loads}")
    parser.add_argument("--only", choices=("exporters", "commands"))
    parser.add_argument("--peers", type=Path, default=PEERS, help="the folder of nvitop-exporter and nvisel")
    options = parser.parse_args()
    with tempfile.NamedTemporaryFile("w", suffix=".yml") as scenario, tempfile.TemporaryDirectory() as state:
        os.environ["STATE_DIRECTORY"] = state
        if subprocess.run([f"{OURS}/gpuwarden", "status"]).returncode:
            print("gpus: [{processes: [{pid: 1, utilization: 50}]}]", file=scenario, flush=True)
            os.environ["GPUWARDEN_SIMULATE"] = scenario.name
        if "GPUWARDEN_SIMULATE" in os.environ:
            print("Using the simulator, whose own work is counted. The peers cannot run on it.")
            options.peers = None
        if options.only != "commands":
            compare_exporters(options.seconds, options.peers, options.load)
        if options.only != "exporters":
            compare_commands(options.peers)


if __name__ == "__main__":
    main()
