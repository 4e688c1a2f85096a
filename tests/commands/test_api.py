import subprocess
import sys

import pytest

import gpuwarden
from support.gpus import held, refusal, uuids
from support.tools import ROOT, tool


@pytest.fixture
def here(simulate, monkeypatch):
    """Simulate a host for this process."""

    def start(*gpus, **system):
        monkeypatch.setenv("GPUWARDEN_SIMULATE", str(simulate(*gpus, **system).file))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return start


def test_importing_loads_nothing_else():
    script = "import sys; before = set(sys.modules); import gpuwarden; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "gpuwarden\n"


def test_every_name_exists_and_is_documented():
    manual = (ROOT / "docs/python.md").read_text()
    for name in gpuwarden.__all__:
        assert getattr(gpuwarden, name).__name__ == name
        assert name in manual and name in dir(gpuwarden)
    assert not hasattr(gpuwarden, "no_such_name")


def test_selecting_reserves_until_the_program_ends(simulate, python):
    host = simulate({"temperature": 50}, {"temperature": 30, "compute_mode": "exclusive_process"})
    script = """
import gc, os
first, again = gpuwarden.select_coldest_gpu(free=True), gpuwarden.select_coldest_gpu(min_free="1GiB")
gc.collect()
print(first.gpu.index, again.uuid, os.environ["CUDA_VISIBLE_DEVICES"])
input()
"""
    program = python(host, script)
    assert program.stdout.readline().split() == ["1", *[uuids(host)[1]] * 2]
    assert "GPU 1: in exclusive_process mode, and reserved" in refusal(host, "-n2")
    program.communicate("\n", timeout=30)
    assert host.run("pick", "-n2", "--free").returncode == 0


def test_selecting_several_by_index_inside_run(simulate):
    host = simulate({"temperature": 50}, {"temperature": 30}, {"temperature": 40})
    script = """
import gpuwarden, os
gpuwarden.select_coldest_gpus(2, free=True, by_index=True)
print(os.environ["CUDA_VISIBLE_DEVICES"], os.environ["CUDA_DEVICE_ORDER"])
"""
    assert host.run("run", "-n2", sys.executable, "-c", script).stdout == "1,2 PCI_BUS_ID\n"


def test_selecting_raises_once_cuda_is_initialised(simulate, python, tmp_path):
    source = (
        "int ready; int cuInit(int f) { ready = 1; return 0; } int cuDeviceGetCount(int *n) { return ready ? 0 : 3; }"
    )
    build = tool("cc"), "-xc", "-", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", tmp_path / "libcuda.so.1"
    subprocess.run(build, input=source, text=True, check=True)
    script = f"""
import ctypes
cuda = ctypes.CDLL("{tmp_path}/libcuda.so.1")
print(gpuwarden.select_coldest_gpu().label)
cuda.cuInit(0)
print(gpuwarden.select_coldest_gpu().label)
gpuwarden.release_gpus()
print(gpuwarden.select_coldest_gpu().label)
gpuwarden.select_coldest_gpus(2)
"""
    output, errors = python(simulate({}), script).communicate(timeout=30)
    assert output == "GPU 0\n" * 3
    assert "GpuwardenError: CUDA is already initialised" in errors


def test_leaves_no_thread_or_blocked_signal_and_may_fork(simulate, python):
    script = """
import os, signal, threading
gpuwarden.select_coldest_gpu(), gpuwarden.snapshot()
print(threading.active_count(), len(signal.pthread_sigmask(signal.SIG_BLOCK, [])))
if os.fork():
    os.wait()
else:
    print(len(gpuwarden.snapshot().gpus))
"""
    assert python(simulate({}, {}), script).communicate(timeout=30) == ("1 0\n2\n", "")


def test_a_block_releases_its_gpus_and_a_new_request_replaces_the_old(simulate, python):
    host = simulate({"temperature": 30}, {"profile": "a100"})
    script = """
import datetime, os
from gpuwarden.sharing.reservations import list_reservations
def held():
    return sum(claim.pid == os.getpid() for claim in list_reservations(own=True))
with gpuwarden.reserved_gpus(2, free=True, wait=datetime.timedelta(minutes=1)) as devices:
    print(len(devices), held())
print(held(), "CUDA_VISIBLE_DEVICES" in os.environ)
print(gpuwarden.select_coldest_gpu().gpu.index, gpuwarden.select_coldest_gpu(model="a100").gpu.index, held())
"""
    assert python(host, script).communicate(timeout=60) == ("2 2\n0 False\n0 1 1\n", "")


def test_modes(here):
    here({}, held(compute_mode="exclusive_process"), {"fail": 15})
    assert gpuwarden.compute_mode(0) is gpuwarden.ComputeMode.DEFAULT
    assert gpuwarden.compute_mode(gpuwarden.snapshot().gpus[1].uuid).value == "exclusive_process"
    gpuwarden.require_shared(0)
    with pytest.raises(gpuwarden.ComputeModeError, match=r"(?s)held by ada.*nvidia-smi"):
        gpuwarden.require_shared()
    with pytest.raises(gpuwarden.DriverError, match="GPU 2 is down"):
        gpuwarden.compute_mode(2)


def test_snapshot_and_properties(here):
    here(held(utilization=60), {"profile": "a100"})
    [process] = gpuwarden.snapshot().gpus[0].processes
    assert (process.owner.user, process.utilization) == ("ada", 0.6)
    properties = gpuwarden.device_properties(1)
    assert (properties["compute_capability_major"], properties["max_block_size"]["z"]) == (8, 64)


def test_failures(here):
    here(held())
    with pytest.raises(gpuwarden.NoGpuError, match="held by ada"):
        gpuwarden.select_coldest_gpu(free=True)
    for mistake in (
        lambda: gpuwarden.compute_mode(-1),
        lambda: gpuwarden.select_coldest_gpus(0),
        lambda: gpuwarden.select_coldest_gpu(wait="soon"),
        lambda: gpuwarden.enforce_time_limit(0),
        lambda: gpuwarden.enforce_time_limit(float("nan")),
    ):
        with pytest.raises(gpuwarden.ConfigError):
            mistake()
    here({}, fail={"nvmlInitWithFlags": 9})
    with pytest.raises(gpuwarden.DriverError):
        gpuwarden.snapshot()
