import random

import pytest

from gpuwarden.host.kernel_log import parse
from gpuwarden.model import LoggedXid
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.supervisor import Supervisor
from gpuwarden.state.xid_counts import XidCounts


def record(code, bus="10", priority=4):
    return f"{priority},812,5140900,-;NVRM: Xid (PCI:0000:{bus}:00): {code}, pid='<unknown>', name=<unknown>\n"


def test_the_first_event_is_counted_and_dated(rig):
    host = rig({"xids": [31]}, {})
    assert not host.first.all("xid_errors_total")
    scrape = host.set(0, xids=[31, 13, 48, 13]).step()
    assert scrape.by("xid_errors_total", "xid", gpu=0) == {"13": 2, "48": 1}
    assert host.step().get("xid_last_timestamp_seconds", xid=48) == scrape.get("sample_timestamp_seconds")


@pytest.mark.parametrize(
    "samples, total",
    [
        ([(1, 1)], 1),
        ([(0, 1), (1, 0)], 1),
        ([(3, 1), (0, 2)], 3),
        ([(1, 1), (1, 1)], 2),
        ([(0, 1), (0, 1)], 2),
        ([(0, 1), (0, 0), (0, 0), (0, 0), (1, 0)], 2),
    ],
)
def test_two_reports_of_one_event_count_once(samples, total):
    counts = XidCounts()
    for from_nvml, from_log in samples:
        counts.add([79] * from_nvml, [79] * from_log, now=0, nvml_answered=True)
    assert counts.totals == {"79": total}


def test_the_kernel_log_reports_what_a_stuck_driver_cannot(simulate, serve):
    host = simulate({}, {})
    log = host.file.with_name(f"{host.file.name}.kmsg")
    log.write_text(record(48))
    exporter = serve(host, "--collector.timeout=1s")
    exporter.after(0)
    host.set(None, hang=True)
    exporter.when(lambda s: s.get("driver_up") == 0)
    with log.open("a") as lines:
        lines.write(record(119, bus="11"))
    exporter.when(lambda s: s.by("xid_errors_total", "xid", gpu=1) == {"119": 1})
    host.set(1, xids=[119])
    host.set(None, hang=False)
    assert [sample.value for sample in exporter.after(1.5).all("xid_errors_total")] == [1]


def test_only_the_kernels_own_xid_lines_count():
    assert parse(record(79, bus="c1").encode()) == [(5.1409, LoggedXid("00000000:C1:00.0", 79))]
    under_mig = b"4,1,2000000,-;NVRM: Xid (PCI:0000:05:00 GPU-I:07 GPU-CI:00): 94, pid=7, name=a\n"
    assert parse(under_mig) == [(2, LoggedXid("00000000:05:00.0", 94))]
    assert not parse(record(79, priority=12).encode())
    assert not parse(b"6,1,2,-;audit: comm=" + record(79).encode())


def test_a_damaged_log_never_raises():
    chance, line = random.Random(2), record(79).encode()
    for _ in range(2000):
        at = chance.randrange(len(line))
        found = parse(line[:at] + chance.randbytes(chance.randrange(4)) + line[at + 1 :] + b"\n" + line)
        assert found[-1][1] == LoggedXid("00000000:10:00.0", 79)


def test_an_unreadable_kernel_log_is_said_once_and_has_a_metric(simulate, serve):
    exporter = serve(simulate({}))
    assert exporter.after(1).get("kernel_log_readable") == 0
    assert exporter.log().count("cannot read the kernel log") == 1


def test_a_stuck_gpus_xids_are_counted_and_outlive_its_driver_process(simulate, serve):
    exporter = serve(host := simulate({}, {}), "--collector.timeout=1s")
    exporter.when(lambda s: s.all("cuda_warp_size"))
    host.set(0, hang="nvmlDeviceGetComputeMode")
    exporter.when(lambda s: s.get("device_up", gpu=0) == 0)
    host.set(0, xids=[119])
    exporter.when(lambda s: s.get("xid_errors_total", gpu=0, xid=119) == 1)


def test_xids_are_not_lost_while_the_driver_process_is_replaced(simulate, monkeypatch):
    host = simulate({}, {"fail": 15})
    monkeypatch.setenv("GPUWARDEN_SIMULATE", str(host.file))
    with Supervisor(ReadingPlan(collectors=frozenset({"xid"}), timeout=20)) as driver:
        assert driver.sample().gpus[0].xids == ()
        host.set(0, xids=[48])
        monkeypatch.setattr(driver._incomplete, "due", lambda: not driver.restarts)
        seen = [code for _ in range(3) for code in driver.sample().gpus[0].xids]
        assert (driver.restarts, seen) == (1, [48])
