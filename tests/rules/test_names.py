"""Every metric, label and label value that a rule names is one that the real exporter emits."""

import re
from collections import defaultdict

import promql_parser

from gpuwarden.host.enforcer_reports import write_report
from gpuwarden.metrics.declarations import SCOPES
from support.enforcement import sample_report
from support.rules import ALERTS, RULES

EXPORTED = [f"gpuwarden_{metric.name}" for scope in SCOPES for metric in scope.metrics]
TARGET_LABELS = {"cluster", "job", "instance"}
ADDED_BY_RULES = {"counter"}
NOT_THE_EXPORTERS = {"up", "ALERTS", "site:gpuwarden_alert:off", "site:gpuwarden_alert:threshold"}
POLICY = """
defaults: {compute_mode: exclusive_process, max_users: 1}
overrides: [{match: {gpus: [1]}, compute_mode: prohibited}]
"""


def nodes(expression):
    """Every node of a parsed expression."""
    yield expression
    children = [getattr(expression, name, None) for name in ("expr", "lhs", "rhs", "vector_selector")]
    for child in filter(None, [*children, *getattr(expression, "args", ())]):
        yield from nodes(child)


def selectors(name):
    parsed = promql_parser.parse(RULES[name]["expr"])
    return [node for node in nodes(parsed) if isinstance(node, promql_parser.VectorSelector)]


def selected(selector):
    if selector.name:
        return [selector.name]
    [pattern] = selector.matchers.matchers
    found = [name for name in EXPORTED if re.fullmatch(pattern.value, name)]
    assert found, pattern.value
    return found


def metrics_behind(name, seen=()):
    """The exporter's metrics that a rule reads, directly or through other rules."""
    read = {metric for selector in selectors(name) for metric in selected(selector)} - {name, *seen}
    indirect = (metrics_behind(rule, (*seen, name)) for rule in read & RULES.keys())
    return (read - RULES.keys() - NOT_THE_EXPORTERS).union(*indirect)


def labels_named(name):
    """In `by`, `without`, `on` and `ignoring`, and in the description."""
    labels = set(re.findall(r"\$labels\.(\w+)", RULES[name].get("annotations", {}).get("description", "")))
    for node in nodes(promql_parser.parse(RULES[name]["expr"])):
        modifier = getattr(node, "modifier", None)
        labels.update(getattr(getattr(modifier, "matching", modifier), "labels", ()))
    return labels


def test_rules_name_only_what_the_exporter_emits(simulate, serve, tmp_path, monkeypatch):
    job = {"user": "ada", "job_id": "7", "scheduler": "slurm"}
    service = {"pid": 5_000_001, "user": "vllm", "uid": 998, "unit": "vllm.service", "utilization": 10}
    processes = [{"pid": 5_000_000, "utilization": 50} | job, service]
    busy = {"nvlinks": [1, 0], "processes": processes, "allocations": [job]}
    failing = {"nvmlDeviceGetPowerUsage": 999, "nvmlDeviceGetNvLinkState": 999}
    broken = {"retired_pages_pending": 0, "fail": failing, "orphaned_memory": "2GiB"}
    small = {"memory_total": "8GiB", "processes": [service | {"pid": 5_000_002}, {"pid": 5_000_003, "user": "bo"}]}
    host = simulate(busy, broken, small, {"fail": {"nvmlDeviceGetPowerUsage": 16}}, fail={"cuInit": 802})
    host.env["GPUWARDEN_ENFORCER_DIRECTORY"] = str(tmp_path)
    monkeypatch.setenv("GPUWARDEN_ENFORCER_DIRECTORY", str(tmp_path))
    write_report(sample_report(), lifetime=600)
    exporter = serve(host, policy=POLICY)
    exporter.when(lambda scrape: scrape.get("driver_up") == 1)
    host.set(0, xids=[79])
    needed = set().union(*map(metrics_behind, RULES))

    def complete(scrape):
        assert needed - {sample.name for sample in scrape.samples} == set()
        return len({sample.labels["reason"] for sample in scrape.samples if sample.name == "gpuwarden_unfit"}) == 3

    alerts = {"alertname": set(ALERTS), "alertstate": {"firing"}, "severity": set()}
    emitted = defaultdict(lambda: defaultdict(set), ALERTS=alerts)
    for sample in exporter.when(complete).samples:
        for label, value in sample.labels.items():
            emitted[sample.name][label].add(value)

    for name in RULES:
        known = TARGET_LABELS.union(alerts, ADDED_BY_RULES, *(emitted[metric] for metric in metrics_behind(name)))
        assert labels_named(name) <= known, name
        for selector in selectors(name):
            if selector.name not in emitted:  # `up`, and a site's settings
                continue
            for matcher in selector.matchers.matchers:
                assert matcher.name in emitted[selector.name], name
                if matcher.name == "xid":  # which test_xids.py checks
                    continue
                assert set(matcher.value.split("|")) - {""} <= emitted[selector.name][matcher.name], name
