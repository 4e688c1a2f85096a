import random

import pytest

from gpuwarden.host.kernel_log import parse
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
    assert parse(record(79, bus="c1").encode()) == (("00000000:C1:00.0", 79),)
    assert not parse(record(79, priority=12).encode())
    assert not parse(b"6,1,2,-;audit: comm=" + record(79).encode())


def test_a_damaged_log_never_raises():
    chance, line = random.Random(2), record(79).encode()
    for _ in range(2000):
        at = chance.randrange(len(line))
        found = parse(line[:at] + chance.randbytes(chance.randrange(4)) + line[at + 1 :] + b"\n" + line)
        assert found[-1] == ("00000000:10:00.0", 79)
