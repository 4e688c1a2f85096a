"""Runs promtool's tests, and checks that no rule goes without its tests, runbook or reference entry."""

import re

import promql_parser
import pytest
import yaml

from support.rules import ALERTS, FILES, GROUPS, RULES, succeeds
from support.tools import ROOT, tool

UNIT_TESTS = sorted((ROOT / "rules/tests").glob("*.yml"))
RUNBOOKS = ROOT / "docs/runbooks"
both_versions = pytest.mark.parametrize("promtool", ["promtool", "promtool3"])


@both_versions
def test_the_files_pass_the_linter(promtool):
    succeeds(tool(promtool), "check", "rules", "--lint-fatal", *FILES)


@both_versions
@pytest.mark.parametrize("file", UNIT_TESTS, ids=lambda file: file.stem)
def test_unit_tests_pass(promtool, file):
    succeeds(tool(promtool), "test", "rules", file)


def test_each_rule_has_a_case_that_fires_and_a_near_miss():
    covered = set()
    for file in UNIT_TESTS:
        suite = yaml.safe_load(file.read_text())
        # Otherwise promtool runs the groups in any order, and a result can come one step late.
        arranged = sorted if file.name == "lag.yml" else list  # that one is about another order
        assert arranged(suite["group_eval_order"]) == arranged(group["name"] for group in GROUPS), file
        for test in suite["tests"]:
            covered |= {(case["alertname"], bool(case["exp_alerts"])) for case in test.get("alert_rule_test", ())}
            for case in test.get("promql_expr_test", ()):
                covered.add((case["expr"].partition("{")[0], bool(case["exp_samples"])))
    assert {(name, fires) for name in RULES for fires in (True, False)} - covered == set()


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_follows_the_conventions_and_has_a_runbook(name):
    labels, annotations = ALERTS[name]["labels"], ALERTS[name]["annotations"]
    assert labels in [{"severity": severity} for severity in ("critical", "warning", "info")]
    assert "{{" not in annotations["summary"]
    assert "$labels.instance" in annotations["description"]
    assert annotations["runbook_url"] == f"docs/runbooks/{name}.md"
    headings = re.findall(r"^#+ (.+)\n\n[^#]", "\n" + (ROOT / annotations["runbook_url"]).read_text(), re.MULTILINE)
    assert headings == ["Meaning", "Impact", "Diagnosis", "Mitigation"]


def test_policy_and_runaway_alerts_page_no_one():
    groups = [group for group in GROUPS if re.fullmatch("gpuwarden-(holders|policy|runaways|enforcer)", group["name"])]
    assert len(groups) == 4
    assert {rule["labels"]["severity"] for group in groups for rule in group["rules"]} == {"warning", "info"}


def test_no_group_is_over_mimirs_limit():
    assert max(len(group["rules"]) for group in GROUPS) <= 20


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_can_be_switched_off_and_stands_while_out_of_sight(name):
    condition, switch, rest = ALERTS[name]["expr"].partition(f'unless on () site:gpuwarden_alert:off{{alert="{name}"}}')
    assert switch
    parsed = promql_parser.parse(condition)
    assert str(getattr(parsed, "op", "")) != "or", "the switch would bind to the last case alone"
    assert set(re.findall(r'threshold\{alert="(\w+)"', condition)) <= {name}
    if name not in ("GPUExporterDown", "GPUHostSwitchedOff"):
        assert set(re.findall(r'alertname="(\w+)"', rest)) == {name}
        description = ALERTS[name]["annotations"]["description"]
        assert "$value" not in description or description.startswith("{{ if lt $value 0.0 }}")


def test_runbooks_are_of_real_alerts_and_link_only_to_one_another():
    assert {file.stem for file in RUNBOOKS.glob("GPU*.md")} == set(ALERTS)
    links = {link for file in RUNBOOKS.iterdir() for link in re.findall(r"\]\((.+?)\)", file.read_text())}
    assert links <= {file.name for file in RUNBOOKS.iterdir()}


def test_the_reference_agrees_with_the_alerts():
    rows = re.findall(r"^\| \[(\w+)\].*\| (\w*) ?\| (\w+) \|$", (ROOT / "docs/rules.md").read_text(), re.MULTILINE)
    assert rows == [(name, rule.get("for", ""), rule["labels"]["severity"]) for name, rule in ALERTS.items()]
