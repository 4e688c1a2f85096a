"""OpenCL on PoCL, through the sensor and the exporter."""

import os
from pathlib import Path

import pytest

from gpuwarden.gridengine.offer import make_offer
from gpuwarden.host.clock import now
from gpuwarden.model import Fault, OpenClDevice, Snapshot
from gpuwarden.policy.limits import Policy
from support.sensor import Sensor, one_report
from support.tools import unavailable

POCL = Path("/etc/OpenCL/vendors/pocl.icd")


@pytest.fixture
def vendors(tmp_path):
    """A folder of vendors, with none in it yet."""
    if not POCL.exists():
        unavailable("PoCL is not installed")
    (tmp_path / "vendors").mkdir()
    return tmp_path / "vendors"


@pytest.fixture
def host(simulate, vendors):
    host = simulate({})
    # PoCL's memory otherwise follows what the machine has free.
    host.env |= {"OCL_ICD_VENDORS": str(vendors), "POCL_MEMORY_LIMIT": "1", "POCL_MAX_WORK_GROUP_SIZE": "256"}
    host.env |= {"POCL_MAX_PTHREAD_COUNT": "3", "POCL_DEVICES": "pthread basic"}
    return host


def test_the_sensor_and_the_exporter_give_the_same_devices(host, vendors, serve):
    (vendors / "pocl.icd").symlink_to(POCL)
    with Sensor(host.env) as sensor:
        values = sensor.when("opencl.count", "2")
    scrape = serve(host, "--collector.opencl").when(lambda scrape: scrape.get("opencl_devices") == 2)
    assert {values["opencl.0.computeUnits"], values["opencl.1.computeUnits"]} == {"1", "3"}
    for n in (0, 1):
        device = {name.rpartition(".")[2]: value for name, value in values.items() if f"opencl.{n}." in name}
        assert (device["type"], device["globalMem"], device["maxWorkGroupSize"]) == ("cpu", str(2**30), "256")
        assert device["version"].startswith("OpenCL_")
        [info] = scrape.all("opencl_device_info", device=n)
        for label in ("name", "vendor", "version", "type"):
            assert "_".join(info.labels[label].replace(",", " ").split()) == device[label]
        numbers = {"computeUnits": "compute_units", "globalMem": "global_memory_bytes"}
        numbers |= {"localMem": "local_memory_bytes", "maxWorkGroupSize": "max_work_group_size"}
        for name, metric in numbers.items():
            assert scrape.get(f"opencl_{metric}", device=n) == int(device[name])
        assert 1e5 < int(device["clockRate"]) < 1e7
        assert 1e8 < scrape.get("opencl_clock_hertz", device=n) < 1e10


def test_the_exporter_leaves_opencl_alone_unless_asked(host, vendors, serve):
    (vendors / "pocl.icd").symlink_to(POCL)
    assert "gpuwarden_opencl" not in serve(host).after(1).text


def test_it_is_read_once_and_needs_no_nvidia_driver(host, vendors):
    (vendors / "pocl.icd").symlink_to(POCL)
    host.set(None, fail=12)
    with Sensor(host.env) as sensor:
        sensor.when("opencl.count", "2")
        (vendors / "pocl.icd").unlink()
        assert sensor.report()["opencl.count"] == "2"
        assert "libpocl" not in Path(f"/proc/{sensor.pid}/maps").read_text()


def test_with_no_vendor_or_a_missing_one_the_count_is_zero(host, vendors):
    assert one_report(host.env)["opencl.count"] == "0"
    (vendors / "gone.icd").write_text("libgone.so\n")
    assert one_report(host.env)["opencl.count"] == "0"


def test_a_vendor_that_hangs_does_not_cost_the_gpus(host, vendors):
    os.mkfifo(vendors.parent / "libstuck.so")
    (vendors / "stuck.icd").write_text(f"{vendors.parent}/libstuck.so\n")
    with Sensor(host.env, "--collector.timeout=2s") as sensor:
        assert sensor.when("gpu", "1")["opencl.count"] == "0"
        assert len(Path(f"/proc/{sensor.pid}/task/{sensor.pid}/children").read_text().split()) == 2


def test_nvidias_devices_go_with_its_driver():
    nvidia, amd = (OpenClDevice("card", vendor, "3.0", "gpu", *[1] * 5) for vendor in ("NVIDIA Corporation", "AMD"))
    snapshot = Snapshot(now(), fault=Fault(18, "mismatch"), opencl=(nvidia, amd))
    assert make_offer(snapshot, Policy(), ()).opencl == ((1, amd),)
