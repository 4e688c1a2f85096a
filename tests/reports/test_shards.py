"""The sharded site of docs/scale.md: two Prometheus servers scrape real exporters, and write to VictoriaMetrics."""

import hashlib
import json
import re
import time

import yaml
from pytest import approx

import gpuwarden
from dashboards.grafana import View
from gpuwarden.cluster.period import Period
from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.stack import hasten
from gpuwarden.stack.programs import Programs, free_addresses
from gpuwarden.views.report import view_report
from support.rules import GROUPS
from support.tools import ROOT, eventually, tool


def shard_of(address):
    return int.from_bytes(hashlib.md5(address.encode()).digest()[8:], "big") % 2


def documented(shard, central):
    config = yaml.safe_load(re.search(r"```yaml\n(.+?)```", (ROOT / "docs/scale.md").read_text(), re.DOTALL)[1])
    config["global"] = {"external_labels": {"shard": str(shard)}, "scrape_interval": "1s"}
    split, keep = config["scrape_configs"][0]["relabel_configs"]
    split["modulus"], keep["regex"] = 2, str(shard)
    config["remote_write"][0] |= {"url": f"{central}/api/v1/write", "queue_config": {"batch_send_deadline": "200ms"}}
    return json.dumps(config | {"rule_files": ["rules.yml"]})


def test_the_central_store_adds_the_shards_up(simulate, serve, tmp_path):
    job, targets = {"user": "ada", "job_id": "7", "scheduler": "slurm"}, {}
    while len(targets) < 2:
        host = simulate({"processes": [job | {"pid": 5_000_000, "utilization": 50}], "allocations": [job]}, {})
        exporter = serve(host)
        targets[shard_of(f"127.0.0.1:{exporter.port}")] = f"127.0.0.1:{exporter.port}"
    (tmp_path / "gpu-hosts.json").write_text(json.dumps([{"targets": list(targets.values())}]))
    (tmp_path / "rules.yml").write_text(json.dumps(hasten.rules({"groups": GROUPS})))
    store, *shards = free_addresses(3)
    central = PrometheusClient(f"http://{store}", direct=True)
    with Programs(tmp_path) as programs:
        flags = f"-httpListenAddr={store}", "-storageDataPath=central", "-search.latencyOffset=1s"
        programs.start("central", [tool("victoria-metrics"), *flags])
        for shard, address in enumerate(shards):
            (tmp_path / f"{shard}.yml").write_text(documented(shard, central.url))
            flags = f"--config.file={shard}.yml", f"--storage.tsdb.path=shard{shard}", f"--web.listen-address={address}"
            programs.start(f"shard{shard}", [tool("prometheus"), *flags])
        eventually(lambda: len(central.query('instance:gpuwarden_usage:increase{counter=~"job_held.*"}')) == 2, 120)
        period = Period(int(time.time()), int(time.time()) + 15)
        time.sleep(18)

        def held(url):
            return view_report(PrometheusClient(url, direct=True), period, "user", None).total.held_gpu_hours

        parts = sum(held(address) for address in shards)
        assert parts == approx(2 * 15 / 3600, rel=0.3)
        eventually(lambda: held(central.url) == approx(parts, rel=1e-3))
        [row] = View(central.url, period.end, period.seconds).rows("users", "GPU-hours by user")
        assert row["Held"] == approx(parts, rel=1e-3)

        for by, count in ("host", 2), ("job", 1), ("model", 1), ("account", 1):
            report = view_report(central, period, by, None, history=True)
            assert (len(report.rows), report.coverage_ratio) == (count, 1)
            assert sum(row.held_gpu_hours for row in report.rows) == approx(parts, rel=0.01)
        assert report.capacity_gpu_hours == approx(4 * 15 / 3600)

        [cluster] = json.loads(host.run("status", "--json", "--prometheus", central.url).stdout)["clusters"]
        assert (cluster["gpus"], cluster["slots_free"], len(cluster["users"])) == (4, 2, 1)
        assert cluster["utilization_ratio"] == approx(0.25, abs=0.05)
        assert View(central.url, period.end).value("cluster", "Free GPUs") == 2
        found = gpuwarden.job_report(7, central.url)
        assert (found.state, len(found.gpus), found.efficiency_ratio) == ("running", 2, approx(0.5, abs=0.05))
