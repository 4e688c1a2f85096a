import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx

from support.hosts import Exporter
from support.tools import ROOT, eventually, unavailable

pytestmark = pytest.mark.hardware
MIB = 2**20
IN_ORDER = os.environ | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}

# Metric and labels: its place in `nvidia-smi -q -x`, the factor to base units, and how far a moment can move it.
REPORTED = {
    "temperature_celsius": ("temperature/gpu_temp", 1, 3),
    "memory_temperature_celsius": ("temperature/memory_temp", 1, 3),
    **{f"memory_{part}_bytes": (f"fb_memory_usage/{part}", MIB, MIB) for part in ("used", "free", "reserved", "total")},
    "power_watts": ("gpu_power_readings/average_power_draw", 1, 15),
    "power_limit_watts": ("gpu_power_readings/current_power_limit", 1, 0),
    "fan_speed_ratio": ("fan_speed", 0.01, 0.05),
    "performance_state": ("performance_state", 1, 0),
    "persistence_enabled": ("persistence_mode", 1, 0),
    "mig_enabled": ("mig_mode/current_mig", 1, 0),
    "memory_bus_activity_ratio": ("utilization/memory_util", 0.01, 0.02),
    "encoder_activity_ratio": ("utilization/encoder_util", 0.01, 0),
    "decoder_activity_ratio": ("utilization/decoder_util", 0.01, 0),
    **{
        f"{metric} clock={clock}": (f"{group}/{theirs}_clock", 1e6, 0)
        for metric, group in (("clock_hertz", "clocks"), ("clock_max_hertz", "max_clocks"))
        for clock, theirs in (("graphics", "graphics"), ("sm", "sm"), ("memory", "mem"), ("video", "video"))
    },
    **{
        f"clock_event_active reason={ours}": (f"clocks_event_reasons/clocks_event_reason_{theirs}", 1, 0)
        for ours, theirs in (("idle", "gpu_idle"), ("power_cap", "sw_power_cap"), ("hardware_slowdown", "hw_slowdown"))
    },
    **{
        f"throttled_seconds_total reason={ours}": (f".//clocks_event_reasons_counters_{theirs}", 1e-6, 0.01)
        for ours, theirs in (
            ("power_cap", "sw_power_cap"),
            ("sync_boost", "sync_boost"),
            ("software_thermal", "sw_therm_slowdown"),
            ("hardware_thermal", "hw_therm_slowdown"),
            ("power_brake", "hw_power_brake"),
        )
    },
    "ecc_enabled": ("ecc_mode/current_ecc", 1, 0),
    "remapped_rows type=corrected": (".//remapped_row_corr", 1, 0),
    "remapped_rows type=uncorrected": (".//remapped_row_unc", 1, 0),
    "row_remap_pending": (".//remapped_row_pending", 1, 0),
    "row_remap_failed": (".//remapped_row_failure", 1, 0),
    "retired_pages_pending": (".//pending_retirement", 1, 0),
    "pcie_generation": (".//current_link_gen", 1, 0),
    "pcie_max_generation": (".//max_link_gen", 1, 0),
    "pcie_width_lanes": (".//current_link_width", 1, 0),
    "pcie_max_width_lanes": (".//max_link_width", 1, 0),
    "pcie_replays_total": ("pci/replay_counter", 1, 1),
}
WORDS = {"N/A": None, "Enabled": 1, "Disabled": 0, "Active": 1, "Not Active": 0, "Yes": 1, "No": 0}


def number(text):
    return WORDS[text] if text in WORDS else float(text.split()[0].strip("Px"))


@pytest.fixture
def load():
    started = []

    def start(name):
        command = [sys.executable, Path(__file__).with_name("loads.py"), name]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=IN_ORDER))
        assert started[-1].stdout.readline()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_busy_and_an_idle_process_are_told_apart(serve, load):
    idle, busy = load("idle"), load("matrix")
    exporter = serve(None, "--collector.interval=1s")
    scrape = exporter.after(5)
    now = scrape.get("sample_timestamp_seconds")
    assert scrape.get("holders", gpu=0) == 2
    assert scrape.get("process_utilization_ratio", pid=busy.pid) > 0.8
    assert scrape.get("process_utilization_ratio", pid=idle.pid) == 0
    assert now - scrape.get("process_last_active_timestamp_seconds", pid=busy.pid) < 0.1
    assert now - scrape.get("process_last_active_timestamp_seconds", pid=idle.pid) > 4.5
    assert scrape.get("memory_unattributed_bytes", gpu=0) < 128 * MIB
    if scrape.get("cuda_compute_capability_major", gpu=0) >= 9:
        assert scrape.get("pipe_activity_ratio", gpu=0, pipe="tensor") > 0.7
        busy.kill()
        exporter.when(lambda s: s.get("pipe_activity_ratio", gpu=0, pipe="tensor") < 0.01)


def test_readings_agree_with_nvidia_smi(serve, load):
    holder = load("idle")
    scrape = serve(None).after(4)
    report = ElementTree.fromstring(subprocess.check_output(["nvidia-smi", "-q", "-x", "-i", "0"]))
    gpu = report.find("gpu")
    ours, theirs = {}, {}
    for series, (path, factor, tolerance) in REPORTED.items():
        metric, *labels = series.split()
        ours[series] = scrape.get(metric, gpu=0, **dict(label.split("=") for label in labels))
        reported = number(gpu.findtext(path, "N/A"))
        theirs[series] = None if reported is None else approx(reported * factor, abs=tolerance)
    assert ours == theirs
    for metric, period in (("ecc_errors_total", "volatile"), ("ecc_lifetime_errors_total", "aggregate")):
        for kind, word in (("corrected", "_correctable"), ("uncorrected", "_uncorrectable")):
            counts = [int(c.text) for c in gpu.find(f"ecc_errors/{period}") if word in c.tag and c.text != "N/A"]
            assert scrape.get(metric, gpu=0, type=kind) == (sum(counts) if counts else None)
    identity = {"name": "product_name", "uuid": "uuid", "pci_bus_id": ".//pci_bus_id", "vbios_version": "vbios_version"}
    assert scrape.get("device_info", gpu=0, **{label: gpu.findtext(path) for label, path in identity.items()})
    assert scrape.get("driver_info", **{name: report.findtext(name) for name in ("driver_version", "cuda_version")})
    assert scrape.get("compute_mode", gpu=0, mode=gpu.findtext("compute_mode").lower())
    assert scrape.get("recovery_action", gpu=0, action=gpu.findtext("gpu_recovery_action").lower())
    assert scrape.get("process_memory_bytes", pid=holder.pid) == number(gpu.findtext(".//used_memory")) * MIB
    assert not scrape.all("reading_errors_total")


def test_properties_agree_with_cuda(serve):
    script = "import torch; p = torch.cuda.get_device_properties(0); print(p.uuid, *(getattr(p, n) for n in %r))"
    names = {
        "compute_capability_major": "major",
        "compute_capability_minor": "minor",
        "global_memory_bytes": "total_memory",
        "multiprocessors": "multi_processor_count",
        "l2_cache_bytes": "L2_cache_size",
        "warp_size": "warp_size",
        "shared_memory_per_block_bytes": "shared_memory_per_block",
        "max_threads_per_block": "max_threads_per_block",
        "integrated": "is_integrated",
    }
    uuid, *values = subprocess.check_output([sys.executable, "-c", script % list(names.values())], text=True).split()
    scrape = serve(None).when(lambda s: s.all("cuda_warp_size"))
    assert [scrape.get(f"cuda_{name}", uuid=f"GPU-{uuid}") for name in names] == list(map(float, values))
    assert scrape.get("cuda_clock_rate_hertz", gpu=0) == scrape.get("clock_max_hertz", gpu=0, clock="sm")
    assert scrape.get("processes", gpu=0) == 0


def test_a_copy_is_work_and_its_rate_and_energy_are_right(serve, load):
    copier = load("copy")
    exporter = serve(None, "--collector.interval=500ms")
    first = exporter.after(0)
    scrape = exporter.after(6.2)
    copier.kill()
    rounds = [tuple(map(float, line.split())) for line in copier.stdout]
    rate = (rounds[-1][1] - rounds[0][1]) / (rounds[-1][0] - rounds[0][0])
    assert scrape.get("utilization_ratio", gpu=0) > 0.9
    assert scrape.get("process_utilization_ratio", pid=copier.pid) > 0.9
    joules = scrape.get("energy_joules_total", gpu=0) - first.get("energy_joules_total", gpu=0)
    assert joules == approx(6.2 * scrape.get("power_watts", gpu=0), rel=0.5)
    if scrape.get("cuda_compute_capability_major", gpu=0) >= 9:
        measured = scrape.get("pcie_throughput_bytes_per_second", gpu=0, direction="receive")
        print(f"PCIe: {measured / 1e9:.2f} GB/s against a timed {rate / 1e9:.2f}")
        assert measured == approx(rate, rel=0.1)


def test_mean_utilization_follows_a_bursty_load(serve, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from load import Load

    with closing(Load("bursty")) as bursts:
        assert bursts.running
        exporter = serve(None, "--collector.interval=10s")
        scrapes = [exporter.after(0) for _ in range(4)]
        times = [scrape.get("sample_timestamp_seconds") for scrape in scrapes]
        errors = [
            abs(scrape.get("utilization_ratio", gpu=0) - bursts.mean(start, end))
            for scrape, start, end in zip(scrapes[1:], times, times[1:], strict=False)
        ]
        busy, observed = (
            scrapes[-1].get(name, gpu=0) - scrapes[0].get(name, gpu=0)
            for name in ("busy_seconds_total", "observed_seconds_total")
        )
        print(f"errors: {errors}; overall {busy / observed} against {bursts.mean(times[0], times[-1])}")
        assert statistics.mean(errors) < 0.03
        assert busy / observed == approx(bursts.mean(times[0], times[-1]), abs=0.03)


def test_an_unprivileged_user_misses_nothing_and_can_let_go(serve, load):
    if os.geteuid():
        unavailable("needs root, to compare with")
    load("idle")
    as_root = serve(None).when(lambda s: s.all("cuda_warp_size") and s.get("observed_seconds_total", gpu=0) > 2)
    with tempfile.TemporaryDirectory() as folder:
        exporter = Exporter(None, Path(folder), user=65534, group=65534, extra_groups=[], cwd="/")
        try:
            everything = {(sample.name, str(sample.labels)) for sample in as_root.samples}
            exporter.when(lambda s: {(sample.name, str(sample.labels)) for sample in s.samples} == everything)
            assert device_files(exporter)
            exporter.process.send_signal(signal.SIGUSR1)
            exporter.when(lambda s: s.get("driver_released"))
            assert not device_files(exporter)
            time.sleep(1)
            assert not exporter.children()
            exporter.process.send_signal(signal.SIGUSR2)
            exporter.when(lambda s: s.get("temperature_celsius", gpu=0))
            assert eventually(lambda: device_files(exporter))
        finally:
            exporter.stop()


def device_files(exporter):
    links = (link for pid in (exporter.process.pid, *exporter.children()) for link in Path(f"/proc/{pid}/fd").iterdir())
    return [link for link in links if os.path.realpath(link).startswith("/dev/nvidia")]
