"""Cases that the demo does not have, from made-up series in a real Prometheus."""

import time

import pytest

from dashboards.grafana import PANELS, titled

HOUR = 3600


def hours(count, step=60):
    end = int(time.time()) // 600 * 600 - 7  # not on a step of the subqueries
    return range(end - count * HOUR, end + 1, step)


def steady(name, value, times, **labels):
    return {"__name__": name, **labels}, dict.fromkeys(times, value)


def between(times, *spans):
    return [t for t in times if any(start * HOUR <= t - times[0] < end * HOUR for start, end in spans)]


def using(user, times, cluster="a", **gpus):
    name = "user:gpuwarden_{}_seconds:rate5m"
    return [steady(name.format(kind), count, times, cluster=cluster, user=user) for kind, count in gpus.items()]


def alert(name, times, **labels):
    return steady("ALERTS", 1, times, alertname=name, alertstate="firing", severity="warning", **labels)


@pytest.mark.parametrize("evaluation_interval", [15, 60, 240])
def test_gpu_hours_from_before_the_checkpoints_count_only_the_time_held(store, evaluation_interval):
    times = hours(6, evaluation_interval)
    series = [
        *using("always", times, held=2, busy=1.5, wasted=0.5),
        *using("always", times, cluster="b", held=1, busy=0.5, wasted=0.5),
        *using("started", between(times, (5, 6)), held=8, busy=8, wasted=0),
        *using("stopped", between(times, (0, 2)), held=4, busy=1, wasted=3),
        *using("gap", between(times, (1, 2), (4, 5)), held=3, busy=0, wasted=3),
        *using("unmeasured", times, held=1),
        *using("gone", times, held=0, busy=0, wasted=0),
    ]
    view = store(series, times)
    found = {row.pop("User"): row for row in view.rows("users", "GPU-hours by user")}
    expected = {
        "always": {"Held": 18, "Used": 12, "Wasted": 6, "Efficiency": 2 / 3, "GPUs now": 3},
        "started": {"Held": 8, "Used": 8, "Wasted": 0, "Efficiency": 1},
        "stopped": {"Held": 8, "Used": 2, "Wasted": 6, "Efficiency": 0.25},
        "gap": {"Held": 6, "Used": 0, "Wasted": 6, "Efficiency": 0},
        "unmeasured": {"Held": 6, "GPUs now": 1},
    }
    assert found == {user: pytest.approx(row) for user, row in expected.items()}
    totals = [view.value("users", f"GPU-hours {kind}") for kind in ("held", "used", "wasted")]
    assert totals == pytest.approx([46, 22, 18])
    assert view.value("users", "Efficiency") == pytest.approx(22 / 40)


def test_time_of_unknown_use_is_not_shown_as_no_waste(store):
    times = hours(1)
    view = store([*using("ada", times, held=1), steady("cluster:gpuwarden_gpus:count", 1, times, cluster="a")], times)
    assert [view.value("users", f"GPU-hours {kind}") for kind in ("held", "used", "wasted")] == [1, None, None]
    view.user = "ben"
    assert [view.value("users", f"GPU-hours {kind}") for kind in ("held", "used", "wasted")] == [0, 0, 0]


def test_clusters_are_weighted_by_their_size(store):
    times = hours(1)
    parts = {
        "busy_seconds:rate5m": (90, 1),
        "observed_seconds:rate5m": (90, 10),
        "memory_used_bytes:sum": (9, 10),
        "memory_total_bytes:sum": (90, 10),
        "slots_occupied:sum": (90, 2),
        "slots_free:sum": (0, 8),
    }
    series = [
        steady(f"cluster:gpuwarden_{name}", value, times, cluster=cluster)
        for name, values in parts.items()
        for cluster, value in zip(("large", "small"), values, strict=True)
    ]
    view = store(series, times)
    titles = "Compute", "Memory", "Occupied", "Dominant", "Free GPUs"
    assert [view.value("cluster", title) for title in titles] == pytest.approx([0.91, 0.19, 0.92, 0.91, 8])
    view.cluster = "small"
    assert [view.value("cluster", title) for title in titles] == pytest.approx([0.1, 1, 0.2, 1, 8])


def test_free_gpus_with_no_temperature_are_still_offered(store):
    times = hours(1)
    series = [steady("instance:gpuwarden_slots_free:sum", free, times, instance=str(free)) for free in (0, 2)]
    assert store(series, times).rows("cluster", "Which GPU should I take?") == [{"Host": "2", "Free on host": 2}]


def test_the_coldest_free_gpus_of_many_are_offered(store):
    times = hours(1)
    name = "instance:gpuwarden_temperature_celsius:coldest_free"
    series = [steady(name, 80 - host, times, instance=str(host), gpu="3", uuid=str(host)) for host in range(50)]
    series += [steady("instance:gpuwarden_slots_free:sum", 1, times, instance=str(host)) for host in range(50)]
    rows = store(series, times).rows("cluster", "Which GPU should I take?")
    assert sorted(row["Temperature"] for row in rows) == list(range(31, 51))


def test_with_no_data_nothing_is_said_to_be_well(store):
    view = store([], hours(1), instance="a")
    assert not [panel["title"] for _, panel in PANELS for target in panel["targets"] if view.answer(target)]


def test_a_host_whose_exporter_is_down_keeps_its_row(store):
    times = hours(2)
    target = {"instance": "a", "job": "gpus"}
    series = [
        steady("gpuwarden_driver_up", 1, between(times, (0, 1)), **target),
        steady("up", 0, times, **target),
        steady("up", 0, times, instance="b", job="node"),
        alert("GPUExporterDown", times, **target),
        alert("DiskFull", times, instance="b", job="node"),
    ]
    view = store(series, times, instance="a")
    assert view.rows("cluster", "Hosts") == [{"Host": "a", "Warning": 1}]
    assert view.value("host", "Driver") == 3
    view.instance = "b"
    assert view.value("host", "Driver") is None


def test_no_column_of_a_large_table_is_ever_empty(store):
    times = hours(1)
    view = store([steady("instance:gpuwarden_gpus:count", 8, times, instance=host) for host in "ab"], times)
    for target in titled("cluster", "Hosts")["targets"]:
        found = view.ask("query", query=view.fill(target["expr"]), time=view.end)["result"]
        assert found and all("instance" in series["metric"] for series in found), target["refId"]


def test_a_violation_is_listed_once_with_any_name_or_none(store):
    times = hours(1)
    user, command = '<b>"a|b"</b>', "${__from} {{x}}"
    seen, unseen = ({"instance": "a", "gpu": gpu, "uuid": f"GPU-{gpu}"} for gpu in "01")
    series = [
        alert("GPUExclusiveModeViolation", times, **seen),
        alert("GPUTooManyUsers", times, **seen),
        alert("GPUTooManyUsers", times, **unseen),
        steady("gpuwarden_process_info", 1, times, **seen, pid="7", user=user, command=command, kind="compute"),
        steady("gpuwarden_process_info", 1, times, **seen, pid="8", user="root", command="Xorg", kind="graphics"),
    ]
    assert store(series, times).rows("cluster", "Who is breaking the rules?") == [
        {"User": user, "Command": command, "Rule": "GPUExclusiveModeViolation", "Host": "a", "GPU": "0"},
        {"Rule": "GPUTooManyUsers", "Host": "a", "GPU": "1"},
    ]
