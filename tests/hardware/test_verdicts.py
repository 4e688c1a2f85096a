"""Fit, idle, orphaned and charged, on a real card and at the default interval."""

import subprocess
import sys
import time
from pathlib import Path

import pynvml
import pytest
from pytest import approx

from support.tools import tool

pytestmark = pytest.mark.hardware
DEFAULT_INTERVAL = "--collector.interval=10s"


@pytest.fixture
def load():
    started = []

    def start(name):
        command = [sys.executable, Path(__file__).with_name("verdict_loads.py"), name]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert started[-1].stdout.readline()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.stdin.close()
        process.wait()
    time.sleep(1)


def test_the_gpu_is_fit():
    done = subprocess.run([tool("gpuwarden"), "health"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.endswith(" fit.\n")) == (0, True), done


@pytest.mark.parametrize("name, idle", [("idle", True), ("light", False)])
def test_light_work_is_not_idle_and_an_idle_context_is(serve, load, name, idle):
    process = load(name)
    time.sleep(2)
    scrape = serve(None, "--collector.interval=2s").after(12)
    if scrape.get("cuda_compute_capability_major", gpu=0) < 9:
        pytest.skip("only GPM shows light work")
    since = scrape.get("sample_timestamp_seconds") - scrape.get(
        "process_last_active_timestamp_seconds", pid=process.pid
    )
    assert since > 8 if idle else since < 3


def test_managed_memory_is_not_orphaned(serve, load):
    load("managed")
    scrape = serve(None).after(0.5)
    assert scrape.get("memory_unattributed_bytes", gpu=0) > 7 * 2**30
    assert scrape.get("memory_orphaned_bytes", gpu=0) == 0


def test_a_killed_parents_memory_is_orphaned(serve, load):
    parent, exporter = load("forked"), serve(None)
    assert exporter.after(0.5).get("memory_orphaned_bytes", gpu=0) == 0
    parent.kill()
    parent.wait()
    assert exporter.after(1).get("memory_orphaned_bytes", gpu=0, pid=parent.pid) > 2 * 2**30


def test_ten_jobs_of_three_seconds_are_credited_with_their_work(serve, load):
    exporter = serve(None, DEFAULT_INTERVAL)
    exporter.after(0)
    for _ in range(10):
        load("short").wait()
    scrape = exporter.after(5)
    busy, wasted = (scrape.get(f"user_{kind}_seconds_total") for kind in ("busy", "wasted"))
    print(
        f"of 30 s of work the GPU saw {scrape.get('busy_seconds_total'):.1f}: {busy:.1f} credited, {wasted:.1f} waste"
    )
    assert busy == approx(30, rel=0.15)


def test_a_steady_jobs_energy_agrees_with_the_card(serve, load):
    load("steady")
    exporter = serve(None, "--collector.interval=1s")
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)

    def at_next_charge():
        before = exporter.after(0).get("user_energy_joules_total")
        scrape = exporter.when(lambda s: s.get("user_energy_joules_total") != before, 90)
        return scrape.get("user_energy_joules_total"), pynvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1000

    (charged_before, counted_before), (charged, counted) = at_next_charge(), at_next_charge()
    pynvml.nvmlShutdown()
    print(f"charged {charged - charged_before:.0f} J, and the card counted {counted - counted_before:.0f}")
    assert charged - charged_before == approx(counted - counted_before, rel=0.02)
