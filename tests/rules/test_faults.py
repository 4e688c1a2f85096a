"""From a simulated fault, through the real exporter code and the rules with their real waits, to the right alerts."""

import re
from contextlib import closing

import pytest

from gpuwarden.model import Fault, Moment, Snapshot
from gpuwarden.nvidia.plan import EXPORTER_PLAN
from gpuwarden.policy.fitness import ADVICE
from gpuwarden.policy.limits import Policy
from gpuwarden.stack.simulated_exporter import SimulatedExporter
from support.rules import check_history
from support.tools import ROOT

MINUTES, ONSET = 45, 5
JOB = {"pid": 5_000_000, "user": "ada", "memory": "4GiB", "utilization": 99}
HEALTHY = {"processes": [JOB], "nvlinks": [1, 1, 0], "retired_pages_pending": 0}


@pytest.fixture
def expect(tmp_path):
    """Check which alerts ever fire, given the host's scenario by minute. None stands for a released driver."""

    def check(scenario, alerts):
        pages, plan = {}, EXPORTER_PLAN._replace(interval=60)
        with closing(SimulatedExporter(tmp_path, plan, Policy(), start=Moment(1.8e9, 0, 0))) as exporter:
            for minute in range(MINUTES + 1):
                if host := scenario(minute):
                    exporter.machine.load(host)
                exporter.state.released = not host
                released = Snapshot(exporter.machine.now(), fault=Fault(0, "released"))
                pages[minute] = exporter.page(None if host else released)
                exporter.advance(60)
        fired = 'group by (alertname) (present_over_time(ALERTS{alertstate="firing"}[1h]))'
        check_history(tmp_path, pages, [(fired, MINUTES, [{"alertname": f"GPU{name}"} for name in alerts.split()])])

    return check


def starting(fault):
    """One GPU, whose fault is a change to its scenario, or a function from the minute to one."""
    change = fault if callable(fault) else lambda _: fault
    return lambda minute: {"gpus": [HEALTHY | (change(minute) if minute >= ONSET else {})]}


@pytest.mark.parametrize(
    ("fault", "alerts"),
    [
        ({"fail": {"nvmlDeviceGetPowerUsage": 999}}, "ReadingFailing"),
        ({"xids": [79]}, "XidCritical"),
        ({"xids": [54]}, "XidWarning"),
        ({"xids": [13, 31]}, "XidApplicationFault"),
        ({"ecc_errors": {"uncorrected": 1}, "row_remap_pending": 1}, "UncorrectableECCErrors RowRemapPending"),
        ({"row_remap_failed": 1, "recovery_action": 1}, "RowRemapFailed RecoveryActionRequired"),
        ({"retired_pages_pending": 1}, "RetiredPagesPending"),
        ({"clock_events": ["hardware_slowdown", "hardware_thermal"]}, "ThermalSlowdown"),
        ({"clock_events": ["hardware_slowdown", "power_brake"]}, "PowerBrake"),
        ({"clock_events": ["hardware_slowdown"]}, "HardwareSlowdown"),
        ({"temperature": 85, "memory_temperature": 93}, "TemperatureHigh MemoryTemperatureHigh"),
        (lambda minute: {"pcie_width": 8, "pcie_replays": 20 * minute}, "PCIeLinkNarrowed PCIeReplays"),
        ({"nvlinks": [1, 0, 0], "nvlink_errors": {"recovery": 1}}, "NVLinkDown NVLinkErrors"),
        ({"orphaned_memory": "2GiB", "processes": []}, "MemoryOrphaned"),
        ({"processes": [JOB | {"dead": True, "utilization": 0}]}, "MemoryOrphaned"),
        (lambda minute: {"processes": [JOB | {"memory": f"{minute}GiB"}]}, "RunawayProcessMemoryGrowth"),
        (
            {"compute_mode": "exclusive_process", "processes": [JOB, JOB | {"pid": 5_000_001}]},
            "ComputeModeChanged ExclusiveModeViolation",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_fires_its_own_alerts_and_no_other(expect, fault, alerts):
    expect(starting(fault), alerts)


UNFIT = {
    "uncorrectable_ecc": ({"ecc_errors": {"uncorrected": 1}}, "UncorrectableECCErrors"),
    "row_remap_failed": ({"row_remap_failed": 1}, "RowRemapFailed"),
    "recovery_action": ({"recovery_action": 1}, "RecoveryActionRequired"),
    "reset_required": ({"fail": {"nvmlDeviceGetPowerUsage": 16}}, "ResetRequired"),
    "fatal_xid": ({"xids": [109]}, "XidCritical"),
    "fabric_not_ready": ({}, "FabricNotReady"),
}


@pytest.mark.parametrize("reason", ADVICE)
def test_each_reason_to_be_unfit_has_exactly_one_critical_alert(rig, tmp_path, reason):
    fault, alert = UNFIT[reason]
    host, pages = rig({}, interval=60).set(0, **fault), {}
    cuda_error = 802 if reason == "fabric_not_ready" else None  # the rig starts no probe of CUDA
    for minute in range(13):
        host.advance(60)
        pages[minute] = host.page(host.sample()._replace(cuda_error=cuda_error))
    critical = 'group by (alertname) (ALERTS{alertstate="firing", severity="critical"})'
    cases = [("group by (reason) (gpuwarden_unfit)", 12, [{"reason": reason}])]
    check_history(tmp_path, pages, [*cases, (critical, 12, [{"alertname": f"GPU{alert}"}])])


def test_the_documented_site_file_moves_a_threshold_and_switches_an_alert_off(rig, tmp_path):
    (example,) = re.findall(r"```yaml\n(groups:.*?)```", (ROOT / "docs/rules.md").read_text(), re.DOTALL)
    (tmp_path / "site.yml").write_text(example)
    host, pages = rig({}, {}, interval=60), {}
    for minute in range(20):
        host.set(0, pcie_replays=20 * minute, pcie_width=8 if minute else 16).set(1, pcie_replays=90 * minute)
        host.advance(60)
        pages[minute] = host.page()
    firing = 'group by (alertname, gpu) (ALERTS{alertstate="firing"})'
    left = [{"alertname": "GPUPCIeReplays", "gpu": 1}]
    check_history(tmp_path, pages, [(firing, 19, left)], [tmp_path / "site.yml"])
    others = [{"alertname": name, "gpu": 0} for name in ("GPUPCIeReplays", "GPUPCIeLinkNarrowed")]
    check_history(tmp_path, pages, [(firing, 19, left + others)])


def test_a_gpu_that_falls_off_the_bus_is_one_alert(expect):
    expect(lambda minute: {"gpus": [{}, HEALTHY | {"fail": 15 if minute >= ONSET else None}]}, "Lost")


def test_a_dead_driver_is_one_alert(expect):
    expect(lambda minute: {"gpus": [HEALTHY], "fail": 18 if minute >= ONSET else None}, "DriverDown")


def test_a_container_that_hides_processes_is_one_alert(expect):
    expect(lambda _: {"gpus": [{"orphaned_memory": "9GiB"}], "hidden": True}, "ProcessesHidden")


def test_healthy_cards_of_every_kind_are_silent_at_their_power_cap(expect):
    cards = [{"profile": name, "processes": [JOB], "temperature": 75} for name in ("h100", "a100", "desktop")]
    sliced = {"mig": [{}, {}], "processes": [JOB | {"gpu_instance": 7}]}
    expect(lambda _: {"gpus": [*cards, sliced]}, "")


def test_nothing_fires_while_the_driver_is_released_or_afterwards(expect):
    expect(lambda minute: None if ONSET <= minute < ONSET + 30 else {"gpus": [HEALTHY]}, "")


# The loads in the runbook, in its order, as measured on an H200: percent, and MiB/s.
MEASURED = [
    ({"sm": 0.75, "integer": 0.039}, True),
    ({"sm": 12.1, "integer": 1.49}, True),
    ({"sm": 17.5, "integer": 1.97}, True),
    ({"sm": 94.6, "integer": 2.6}, True),
    ({"sm": 99.6, "integer": 38.0}, False),
    ({"sm": 99.1, "integer": 100}, False),
    ({"sm": 99.5, "integer": 43.9}, False),
    ({"sm": 11.9, "integer": 10.2}, False),
    ({"sm": 94.2, "integer": 1.33, "tensor": 91.4, "dram": 16.0, "pcie_receive": 2.3}, False),
    ({"sm": 96.3, "integer": 5.65, "fp32": 76.0, "dram": 4.6}, False),
    ({"sm": 95.8, "integer": 21.7, "dram": 67.0, "pcie_receive": 2.6}, False),
    ({"sm": 0, "integer": 0, "dram": 1.13, "pcie_receive": 55630}, False),
]


@pytest.mark.parametrize(("load", "spins"), MEASURED)
def test_measured_spins_are_told_from_measured_work(expect, load, spins):
    idle = {"tensor": 0, "dram": 0.0004, "pcie_transmit": 0.24, "pcie_receive": 0.04}
    expect(starting({"gpm": idle | load}), "RunawayProcessSpinning" if spins else "")
