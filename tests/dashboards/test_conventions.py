"""What can be told from the JSON alone."""

import json
import re
import subprocess
import sys
from itertools import product
from urllib.parse import parse_qsl, urlsplit

import pytest

from dashboards.grafana import DASHBOARDS, PANELS, columns
from gpuwarden.metrics.declarations import SCOPES
from support.rules import ALERTS, RULES
from support.tools import ROOT

each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=list(DASHBOARDS))
TABLES = [(name, panel) for name, panel in PANELS if panel["type"] == "table"]


def variables(dashboard):
    return {variable["name"]: variable for variable in dashboard["templating"]["list"]}


def properties(table):
    """Each column's settings, by title."""
    config = table["fieldConfig"]
    return {
        override["matcher"]["options"]: config["defaults"] | {p["id"]: p["value"] for p in override["properties"]}
        for override in config["overrides"]
    }


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Grafana's library needs Python 3.11")
def test_the_json_is_what_the_source_generates(tmp_path):
    subprocess.run([sys.executable, ROOT / "dashboards/generate.py", tmp_path], check=True)
    generated = {path.stem: json.loads(path.read_text()) for path in tmp_path.iterdir()}
    stale = [name for name in generated | DASHBOARDS if generated.get(name) != DASHBOARDS.get(name)]
    assert not stale, "run `make generate`"


def test_uids_never_change():
    uids = {name: dashboard["uid"] for name, dashboard in DASHBOARDS.items()}
    assert uids == {name: f"gpuwarden-{name}" for name in ("cluster", "host", "job", "users")}


@each_dashboard
def test_it_imports_with_no_editing_and_no_plugins(dashboard):
    assert not {"id", "__inputs", "__requires"} & dashboard.keys()
    assert variables(dashboard)["datasource"]["query"] == "prometheus"
    panels = [panel for panel in dashboard["panels"] if panel["type"] != "row"]
    assert {panel["type"] for panel in panels} <= {"stat", "table", "timeseries", "bargauge", "state-timeline"}
    for user in panels + [variable for variable in variables(dashboard).values() if variable["type"] == "query"]:
        assert user["datasource"] == {"type": "prometheus", "uid": "${datasource}"}


@each_dashboard
def test_all_matches_a_missing_label(dashboard):
    filters = [variable for variable in variables(dashboard).values() if variable["multi"]]
    assert filters
    for variable in filters:
        assert (variable["allValue"], variable["current"]["value"]) == (".*", "$__all")


@each_dashboard
def test_panels_fill_the_grid_without_overlap(dashboard):
    boxes = [panel["gridPos"] for panel in dashboard["panels"]]
    cells = [c for b in boxes for c in product(range(b["x"], b["x"] + b["w"]), range(b["y"], b["y"] + b["h"]))]
    assert sorted(cells) == list(product(range(24), range(max(b["y"] + b["h"] for b in boxes))))
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(boxes)


def test_every_panel_explains_itself():
    for _, panel in PANELS:
        defaults = panel["fieldConfig"]["defaults"]
        assert panel["title"] and panel["description"] and defaults["unit"] and defaults["noValue"], panel["title"]


def test_every_selector_obeys_the_filters():
    for name, panel in PANELS:
        for target in panel["targets"]:
            selectors = re.findall(r"(?:[\w:]*gpuwarden_[\w:]+|ALERTS\w*)(\{.*?\})?", target["expr"])
            assert selectors, panel["title"]
            for matchers in selectors:
                assert 'cluster=~"$cluster"' in matchers, panel["title"]
                assert name != "host" or 'instance="$instance"' in matchers, panel["title"]


def test_the_cluster_dashboard_reads_recorded_series():
    raw = [
        (panel["title"], metric, target["instant"])
        for name, panel in PANELS
        for target in panel["targets"]
        for metric in re.findall(r"(?<![\w:])(?:gpu:)?gpuwarden_[\w:]+", target["expr"])
        if name == "cluster"
    ]
    assert raw == [
        ("Who is breaking the rules?", "gpuwarden_process_info", True),
        ("Unfit GPUs", "gpuwarden_unfit", True),  # which only unfit GPUs have
    ]


def test_no_query_is_too_long_for_victoriametrics():
    assert max(len(target["expr"]) for _, panel in PANELS for target in panel["targets"]) < 14_000  # of 16,384


def test_every_metric_exists():
    exported = {f"gpuwarden_{metric.name}" for scope in SCOPES for metric in scope.metrics}
    assert set(re.findall(r"[\w:]*gpuwarden_[\w:]+", json.dumps(DASHBOARDS))) <= exported | RULES.keys()


def test_the_dashboards_know_every_alert():
    named = set(re.findall(r"\bGPU[A-Z]\w+", json.dumps(DASHBOARDS)))
    assert all(alert.startswith("GPU") for alert in ALERTS)
    assert {alert for alert in ALERTS if alert.startswith("GPURunaway")} <= named <= ALERTS.keys()


@each_dashboard
def test_each_links_to_the_others(dashboard):
    (link,) = dashboard["links"]
    assert link["type"] == "dashboards" and link["includeVars"] and link["keepTime"]
    assert all(set(link["tags"]) <= set(other["tags"]) for other in DASHBOARDS.values())


def test_links_from_cells_resolve():
    by_path = {f"/d/{dashboard['uid']}": name for name, dashboard in DASHBOARDS.items()}
    routes = set()
    for name, table in TABLES:
        for link in (link for settings in properties(table).values() for link in settings.get("links", [])):
            url = urlsplit(link["url"])
            chosen = {key.removeprefix("var-"): value for key, value in parse_qsl(url.query)}
            assert chosen.keys() <= variables(DASHBOARDS[by_path[url.path]]).keys()
            assert set(re.findall(r"\$\{(\w+):queryparam\}", url.query)) <= variables(DASHBOARDS[name]).keys()
            for value in chosen.values():
                # Encoded, so that a name cannot add to the address.
                assert re.fullmatch(r"\$\{__data\.fields\.(\w+):percentencode\}", value)[1] in columns(table).values()
            routes.add((name, by_path[url.path], "gpu" in chosen))
    assert routes >= {("cluster", "host", False), ("cluster", "host", True), ("cluster", "users", False)}
    assert routes >= {("host", "users", False), ("users", "host", False)}


def test_every_job_in_a_table_is_a_link():
    jobs = [properties(table)[columns(table)["job_id"]] for _, table in TABLES if "job_id" in columns(table)]
    assert jobs and all("/d/gpuwarden-job?" in settings["links"][0]["url"] for settings in jobs)


def test_tables_sort_by_a_column_they_have():
    for _, table in TABLES:
        assert table["options"]["sortBy"][0]["displayName"] in columns(table).values()


def test_names_stay_text():
    """Grafana renders markup in descriptions and in some kinds of cell, and reads 1e3 as a number unless told."""
    assert not [panel["title"] for _, panel in PANELS if "$" in panel["title"] + panel["description"]]
    chosen_by_users = {"user", "command", "job_id", "k8s_pod", "k8s_namespace"}
    names = [properties(t)[title] for _, t in TABLES for field, title in columns(t).items() if field in chosen_by_users]
    assert names
    for settings in names:
        assert settings["unit"] == "string" and "custom.cellOptions" not in settings
