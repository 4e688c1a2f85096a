"""From a simulated GPU, through the exporter, the rules and Alertmanager, to a webhook."""

import json
import time

import pytest
import yaml

from gpuwarden.simulator.demo_cluster import HOSTS
from gpuwarden.stack import hasten
from gpuwarden.units import parse_duration
from support.stack import demo_cluster
from support.tools import ROOT, eventually

STAGED = {
    ("admins", "GPUExclusiveModeViolation", "gpu-01", "4"),
    ("admins", "GPUComputeModeMismatch", "gpu-01", "4"),
    ("on-call", "GPURowRemapFailed", "gpu-04", "1"),
    ("chat", "GPUXidApplicationFault", "gpu-01", "6"),
    *((to, "GPUJobIdle", "gpu-05", "1") for to in ("admins", "owner")),
    *((to, "GPUUsedOutsideAllocation", "gpu-05", "0") for to in ("admins", "owner")),
    *((to, "GPURunawayProcessIdle", "gpu-01", "5") for to in ("admins", "owner")),
    *((to, "GPURunawayProcessMemoryGrowth", "gpu-03", "2") for to in ("admins", "owner")),
    *((to, "GPURunawayProcessOvertime", "workstation", "0") for to in ("admins", "owner")),
}


@pytest.fixture(scope="module", params=[("prometheus", "demo"), ("prometheus3", None)], ids=lambda param: param[0])
def stack(request, tmp_path_factory):
    with demo_cluster(tmp_path_factory.mktemp("demo"), *request.param) as stack:
        yield stack


def delivered(stack, firing=True):
    news = [one for one in stack.receiver.notifications if one.firing == firing]
    return {(one.receiver, one.labels["alertname"], one.labels["instance"], one.labels.get("gpu")) for one in news}


def past(stack, expression):
    """Values over most of the history and up to now, on a step that falls between its samples."""
    now = int(time.time())
    times = range(now - 20_000, now + 1, 25)
    return [[values.get(moment) for moment in times] for _, values in stack.prometheus.query_range(expression, times)]


def change(stack, host, edit):
    file = stack.scenario_file(host)
    edit(scenario := json.loads(file.read_text()))
    file.with_suffix(".edited").write_text(json.dumps(scenario))
    file.with_suffix(".edited").replace(file)


def test_what_is_staged_is_notified_and_nothing_else(stack):
    eventually(lambda: delivered(stack) >= STAGED, 120)
    assert delivered(stack) == STAGED
    idle = next(one for one in stack.receiver.notifications if one.labels["alertname"] == "GPURunawayProcessIdle")
    assert "(ipython) of user dev" in idle.annotations["description"]


def test_no_expression_is_changed(stack):
    for name in "recording.yml", "alerts.yml":
        shipped, used = (yaml.safe_load((folder / "rules" / name).read_text()) for folder in (ROOT, stack.folder))
        expressions = [
            [rule["expr"] for group in file["groups"] for rule in group["rules"]] for file in (shipped, used)
        ]
        assert expressions[0] == expressions[1]


def test_a_violation_fires_well_before_the_alert_that_it_inhibits(stack):
    groups = yaml.safe_load((stack.folder / "rules/alerts.yml").read_text())["groups"]
    waits = {rule["alert"]: parse_duration(rule.get("for", "0")) for group in groups for rule in group["rules"]}
    # Their groups are out of step by up to an interval, and a loaded server may skip an evaluation.
    assert waits["GPUTooManyUsers"] - waits["GPUExclusiveModeViolation"] > 2 * parse_duration(hasten.INTERVAL)


def test_graphs_are_full_and_varied_up_to_the_present(stack):
    (utilization,) = past(stack, "cluster:gpuwarden_utilization:ratio_rate5m")
    assert None not in utilization
    assert 0.1 < min(utilization) < max(utilization) - 0.15 < 0.8
    (up,) = past(stack, "count(up == 1)")
    assert set(up) == {len(HOSTS)}


def test_the_history_leaves_no_time_unobserved(stack):
    (observed,) = past(stack, 'instance:gpuwarden_observed_seconds:rate5m{instance="gpu-02"}')
    assert observed[:-20] == pytest.approx([4] * len(observed[:-20]), rel=0.05)


def test_series_end_when_they_should(stack):
    assert len(past(stack, "cluster:gpuwarden_temperature_celsius:coldest")) > 1
    (coldest,) = past(stack, "count(cluster:gpuwarden_temperature_celsius:coldest)")
    assert set(coldest) == {1}
    (lost,) = past(stack, 'ALERTS{alertname="GPULost"}')
    assert 20 <= lost.count(1) * 25 / 60 <= 25


def test_the_live_exporters_continue_every_series_of_the_history(stack):
    for metric in "device_info", "process_info", "mig_info", "sm_activity_ratio", "nvlink_up", "xid_errors_total":
        assert stack.prometheus.query(f"gpuwarden_{metric}")
        eventually(lambda metric=metric: not stack.prometheus.query(f"time() - timestamp(gpuwarden_{metric}) > 6"))
    schedulers = stack.prometheus.query('group by (scheduler) (gpuwarden_process_info{scheduler!=""})')
    assert {labels["scheduler"] for labels, _ in schedulers} == {"slurm", "gridengine", "kubernetes"}


def test_a_violation_is_resolved_when_the_intruder_leaves(stack):
    change(stack, "gpu-01", lambda scenario: scenario["gpus"][4]["processes"].pop())
    eventually(lambda: ("admins", "GPUExclusiveModeViolation", "gpu-01", "4") in delivered(stack, firing=False), 120)


def test_a_dead_driver_pages_once(stack):
    change(stack, "gpu-02", lambda scenario: scenario.update(crash=True))
    eventually(lambda: any(host == "gpu-02" for _, _, host, _ in delivered(stack)), 120)
    assert {one for one in delivered(stack) if "gpu-02" in one} == {("on-call", "GPUDriverDown", "gpu-02", None)}
