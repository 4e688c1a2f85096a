"""Every query, against a real Prometheus that holds the demo's data."""

import math
from dataclasses import replace

import pytest

from dashboards.grafana import DASHBOARDS, PANELS, titled
from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.simulator.demo_cluster import HOSTS

TABLES = [(name, panel["title"]) for name, panel in PANELS if panel["type"] == "table"]


def during_the_outage(view):
    """One of gpu-03's GPUs is off the bus."""
    return replace(view, end=view.end - 125 * 60, instance="gpu-03")


def last_minutes(view):
    times = range(view.end - 600, view.end + 1, 30)
    return PrometheusClient(view.url, direct=True).query_range('{__name__=~".+"}', times), times


def test_no_panel_is_empty(demo):
    for name, panel in PANELS:
        needed = panel["targets"][:1] if panel["type"] == "table" else panel["targets"]
        for target in needed:
            values = [value for _, value in demo.answer(target)]
            assert values and all(map(math.isfinite, values)), (name, panel["title"], target["refId"])


def test_every_column_has_a_value_somewhere(demo):
    views = (
        demo,
        during_the_outage(demo),
        replace(demo, end=demo.end - 600),
        replace(demo, instance="gpu-05", end=demo.end - 600),
    )
    empty = [
        target["refId"]
        for table in TABLES
        for target in titled(*table)["targets"]
        if not any(view.answer(target) for view in views)
    ]
    assert empty == ["Pages retired"]  # the demo's cards remap rows instead


@pytest.mark.parametrize("host", HOSTS)
def test_each_host_has_a_row_for_each_gpu(demo, host):
    view = replace(demo, instance=host)
    for table in TABLES:
        view.rows(*table)
    for title in "GPUs", "Hardware", "Device", "Kernel limits":
        assert sorted(int(row["GPU"]) for row in view.rows("host", title)) == list(range(HOSTS[host].gpus))


def test_variables_offer_what_there_is(demo):
    offered = {
        variable["name"]: set(demo.choices(variable))
        for dashboard in DASHBOARDS.values()
        for variable in dashboard["templating"]["list"]
        if variable["type"] == "query"
    }
    assert offered.pop("cluster") == {row["Cluster"] for row in demo.rows("cluster", "Hosts") if "Cluster" in row}
    assert offered.pop("user") >= {"ada", "ben", "cleo"}
    assert "4242" in offered.pop("job_id")
    assert offered == {"instance": set(HOSTS), "gpu": set("01234567")}


def test_filters_narrow_the_tables(demo):
    assert {row["GPU"] for row in replace(demo, gpu="(4|5)").rows("host", "Processes")} == {"4", "5"}
    assert {row["User"] for row in replace(demo, user="ada").rows("users", "Jobs that hold GPUs now")} == {"ada"}
    assert not replace(demo, cluster="elsewhere").rows("cluster", "Hosts")


def test_the_figures_agree_with_the_recording_rules(demo):
    past = replace(demo, end=demo.end - 600)  # live rules are written one after another
    for title, rule in {
        "Occupied": "slots_occupied:ratio",
        "Compute": "utilization:ratio_rate5m",
        "Memory": "memory_used:ratio",
        "Dominant": "dominant_resource:ratio",
    }.items():
        ((_, recorded),) = past.answer({"expr": f"cluster:gpuwarden_{rule}", "instant": True})
        assert past.value("cluster", title) == pytest.approx(recorded)


def test_offenders_are_named(demo):
    broken = {(row["User"], row["Host"], row["GPU"]) for row in demo.rows("cluster", "Who is breaking the rules?")}
    assert broken == {("ben", "gpu-01", "4"), ("cleo", "gpu-01", "4"), ("hal", "gpu-05", "0")}
    runaways = {(row["User"], row["Runaway"]) for row in demo.rows("cluster", "Who is wasting a GPU?")}
    assert runaways >= {("dev", "GPURunawayProcessIdle"), ("gil", "GPUJobIdle"), ("fay", "GPURunawayProcessOvertime")}


def test_a_job_is_one_row(demo):
    (job,) = replace(demo, user="ada").rows("users", "Jobs that hold GPUs now")
    assert (job["Scheduler"], job["GPUs"], job["Memory"]) == ("slurm", 4, 4 * 71 * 2**30)
    assert job["Held for"] == pytest.approx(95 * 60, abs=300)


def test_a_job_that_has_ended_has_its_dashboard(demo):
    rows = sorted(demo.rows("job", "GPUs of the job"), key=lambda row: row["GPU"])
    assert [row["Utilization"] for row in rows] == pytest.approx([0.78, 0, 0, 0], abs=0.03)
    assert demo.value("job", "GPU-hours held") == pytest.approx(4 * 110 / 60, rel=0.01)


def test_an_allocation_is_listed_without_a_process(demo):
    rows = replace(demo, instance="gpu-05").rows("host", "Allocations")
    assert sorted((row["GPU"], row["User"]) for row in rows) == [("0", "gil"), ("1", "gil")]
    (job,) = replace(demo, user="gil").rows("users", "Allocations")
    assert job["GPUs"] == 2 and job["Utilization"] < 0.5


def test_a_lost_gpu_is_shown_as_down(demo):
    view = during_the_outage(demo)
    assert view.value("cluster", "GPUs down") == view.value("cluster", "Critical alerts") == 1
    (lost,) = (row for row in view.rows("host", "GPUs") if row["GPU"] == "3")
    assert lost.keys() == {"GPU", "Model", "UUID", "State"}
    assert shown("host", "GPUs", "State", lost["State"]) == "Down"


def test_states_read_as_words(demo):
    states = {row["GPU"]: shown("host", "GPUs", "State", row["State"]) for row in demo.rows("host", "GPUs")}
    assert (states["0"], states["6"], states["7"]) == ("Occupied", "Free", "Partly free")
    modes = {row["GPU"]: shown("host", "GPUs", "Mode", row["Mode"]) for row in demo.rows("host", "GPUs")}
    assert (modes["0"], modes["4"]) == ("Exclusive", "Shared")


def shown(dashboard, table, column, code):
    (override,) = (o for o in titled(dashboard, table)["fieldConfig"]["overrides"] if o["matcher"]["options"] == column)
    (mappings,) = (setting["value"] for setting in override["properties"] if setting["id"] == "mappings")
    return mappings[0]["options"][str(int(code))]["text"]


def test_a_host_that_two_jobs_scrape_is_counted_once(demo, store):
    series, times = last_minutes(demo)
    copies = [(labels | {"job": "second", "team": "ops"}, values) for labels, values in series if "job" in labels]
    once, twice = store(series, times, instance="gpu-01"), store(series + copies, times, instance="gpu-01")

    def answer(view, target):
        return {str(labels): value for labels, value in view.answer(target)}

    for _, panel in PANELS:
        for target in panel["targets"]:
            assert answer(twice, target) == pytest.approx(answer(once, target)), (panel["title"], target["refId"])


def test_cards_with_no_readings_are_still_listed(demo, store):
    series, times = last_minutes(demo)
    view = store([s for s in series if s[0]["__name__"] == "gpuwarden_device_info"], times, instance="gpu-01")
    rows = view.rows("host", "GPUs")
    assert [row.keys() for row in rows] == [{"GPU", "Model", "UUID"}] * 8


def test_a_healthy_cluster_reads_as_healthy(demo, store):
    series, times = last_minutes(demo)
    view = store([s for s in series if not s[0]["__name__"].startswith("ALERTS")], times, instance="gpu-01")
    for dashboard in "cluster", "host":
        assert view.value(dashboard, "Critical alerts") == view.value(dashboard, "Warning alerts") == 0
    assert view.value("cluster", "GPUs down") == 0
    panels = [panel for name, panel in PANELS if name != "job"]
    empty = {p["fieldConfig"]["defaults"]["noValue"] for p in panels if not view.answer(p["targets"][0])}
    assert empty == {"No alert is firing", "No one is breaking the rules", "No runaway processes"}


def test_an_unfit_gpu_is_counted_listed_and_not_offered(demo):
    assert demo.value("cluster", "GPUs unfit") == 1
    (row,) = demo.rows("cluster", "Unfit GPUs")
    assert (row["Host"], row["GPU"], row["Why"]) == ("gpu-04", "1", "row_remap_failed")
    assert "gpu-04" not in {row["Host"] for row in demo.rows("cluster", "Which GPU should I take?")}
    (row,) = replace(demo, instance="gpu-04", gpu="1").rows("host", "GPUs")
    assert "remap" in shown("host", "GPUs", "State", row["State"]).lower()


def test_a_service_is_listed_apart_from_the_users(demo):
    (service,) = demo.rows("users", "GPU-hours by service")
    assert service["Unit"] == "ollama.service"
    assert 0 < service["Used"] < service["Held"]
    assert "ollama" not in {row["User"] for row in demo.rows("users", "GPU-hours by user")}
