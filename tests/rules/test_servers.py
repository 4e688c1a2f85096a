"""The rules in each real rule engine, over a real exporter that two jobs scrape. Only their waits are shortened."""

import json
import signal
import urllib.request

import pytest

from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.stack import hasten
from gpuwarden.stack.programs import Programs, answers, free_addresses
from support.rules import GROUPS, RULES
from support.tools import eventually, tool


@pytest.fixture(params=["prometheus", "prometheus3", "victoria-metrics"])
def watch(request, tmp_path):
    """Start the engine on some scrape jobs. Returns a client for queries, and one that lists the rules."""
    program, (store, evaluator) = tool(request.param), free_addresses(2)

    def start(jobs):
        (tmp_path / "rules.yml").write_text(json.dumps(hasten.rules({"groups": GROUPS})))
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
        if request.param == "victoria-metrics":
            (tmp_path / "scrape.yml").write_text(json.dumps(config))
            flags = "-promscrape.config=scrape.yml", "-search.latencyOffset=1s", "-search.disableCache"
            programs.start("store", [program, f"-httpListenAddr={store}", "-storageDataPath=data", *flags])
            # vmalert insists on a notifier, and does not mind that the store is none.
            urls = [f"-{use}.url=http://{store}" for use in ("datasource", "remoteWrite", "notifier")]
            flags = "-rule=rules.yml", "-remoteWrite.flushInterval=200ms", "-datasource.queryStep=1m"
            programs.start("vmalert", [tool("vmalert"), f"-httpListenAddr={evaluator}", *urls, *flags])
        else:
            (tmp_path / "prometheus.yml").write_text(json.dumps(config | {"rule_files": ["rules.yml"]}))
            flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
            programs.start("store", [program, f"--web.listen-address={store}", *flags])
        address = evaluator if request.param == "victoria-metrics" else store
        programs.wait_until(lambda: answers(f"http://{address}/api/v1/rules"), request.param)

        def rules():
            with urllib.request.urlopen(f"http://{address}/api/v1/rules") as reply:
                return [rule for group in json.load(reply)["data"]["groups"] for rule in group["rules"]]

        return PrometheusClient(f"http://{store}", direct=True), rules

    with Programs(tmp_path) as programs:
        yield start


def test_rules_answer_and_alert(simulate, serve, watch):
    jobs = [{"pid": 5_000_000 + n, "user": "ada", "utilization": 25, "age": f"{8 * n}d"} for n in range(2)]
    broken = {"temperature": 30, "compute_mode": "exclusive_process", "processes": jobs, "nvlinks": [1, 1]}
    host = simulate(broken, {"temperature": 35}, {"temperature": 35}, {"temperature": 50})
    exporter = serve(host)
    targets = [{"targets": [f"127.0.0.1:{exporter.port}"], "labels": {"instance": "a", "rack": "r1"}}]
    server, rules = watch([{"job_name": name, "static_configs": targets} for name in ("one", "two")])

    def has(name, label, expected):
        assert [(labels.get(label), value) for labels, value in server.query(name)] == expected
        return True

    def firing(*names):
        alerts = [(rule["name"], alert) for rule in rules() for alert in rule.get("alerts") or ()]
        found = [
            (name, one["labels"]["job"], one["labels"]["rack"]) for name, one in alerts if one["state"] == "firing"
        ]
        assert sorted(found) == [(name, job, "r1") for name in sorted(names) for job in ("one", "two")]
        assert [rule["name"] for rule in rules() if rule["health"] != "ok"] == []
        return len(rules()) == len(RULES)

    for name, label, expected in [
        ("cluster:gpuwarden_gpus:count", "job", [(None, 4)]),
        ("cluster:gpuwarden_slots_occupied:ratio", "job", [(None, 0.25)]),
        ("cluster:gpuwarden_utilization:ratio_rate5m", "job", [(None, pytest.approx(0.125, abs=0.02))]),
        ("cluster:gpuwarden_temperature_celsius:coldest", "gpu", [("0", 30)]),
        ("cluster:gpuwarden_temperature_celsius:coldest_free", "gpu", [("1", 35)]),
        ("uuid:gpuwarden_nvlinks_up:seen", "job", [(None, 2)]),
    ]:
        eventually(lambda name=name, label=label, expected=expected: has(name, label, expected), 120)
    standing = "GPUExclusiveModeViolation", "GPURunawayProcessOvertime"
    eventually(lambda: firing(*standing), 120)

    host.set(0, nvlinks=[1, 0], xids=[79])
    host.set(3, fail=15)
    faults = "GPUNVLinkDown", "GPUXidCritical", "GPULost"
    eventually(lambda: firing(*standing, *faults), 120)

    exporter.process.send_signal(signal.SIGTERM)
    eventually(lambda: firing(*standing, *faults, "GPUExporterDown"), 120)
    eventually(lambda: has("cluster:gpuwarden_gpus_up:sum", "job", [(None, 0)]), 120)
    assert has("cluster:gpuwarden_gpus:count", "job", [(None, 4)])
