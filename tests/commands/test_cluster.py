"""`status --prometheus` and cluster_utilization(), against a real Prometheus."""

import json
import re
import time

import bcrypt
import pytest
import yaml

import gpuwarden
from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.stack import hasten
from gpuwarden.stack.programs import Programs, answers
from support.gpus import held, uuids
from support.tools import ROOT, eventually, free_port, tool


@pytest.fixture
def prometheus(tmp_path):
    """Start one with the shipped rules, scraping exporters by host name, and return its URL."""

    def start(*flags, **exporters):
        for name in "recording.yml", "alerts.yml":
            rules = hasten.rules(yaml.safe_load((ROOT / "rules" / name).read_text()))
            (tmp_path / name).write_text(json.dumps(rules))
        targets = [
            {"targets": [f"127.0.0.1:{exporter.port}"], "labels": {"instance": host, "cluster": "lab"}}
            for host, exporter in exporters.items()
        ]
        jobs = [{"job_name": "gpus", "scrape_interval": "1s", "static_configs": targets}]
        configuration = {"rule_files": ["recording.yml", "alerts.yml"], "scrape_configs": jobs}
        (tmp_path / "prometheus.yml").write_text(json.dumps(configuration))
        address = f"127.0.0.1:{free_port()}"
        flags += f"--web.listen-address={address}", "--web.enable-remote-write-receiver"
        programs.start(
            "prometheus", [tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data", *flags]
        )
        return f"http://{address}"

    with Programs(tmp_path) as programs:
        yield start


def clusters(host, url, *flags):
    done = host.run("status", "--json", "--prometheus", url, *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["clusters"]


def test_shows_the_cluster(simulate, serve, prometheus):
    busy = simulate(held(utilization=80, age="8d", memory="40GiB"), {"temperature": 45})
    quiet = simulate(held("bob", temperature=20), {"temperature": 35})
    url = prometheus(busy=serve(busy), quiet=serve(quiet))
    login_node = simulate(fail={"nvmlInitWithFlags": 9})

    def complete():
        [cluster] = clusters(login_node, url, "--window=10m")
        return len(cluster["users"]) == 2 and cluster["alerts"] and cluster["utilization_ratio"] and cluster

    cluster = eventually(complete, 120)
    assert [cluster[key] for key in ("cluster", "gpus", "slots_free", "slots_occupied_ratio")] == ["lab", 4, 2, 0.5]
    assert [gpu["uuid"] for gpu in cluster["coldest_free"]] == [uuids(quiet)[1], uuids(busy)[1]]
    eventually(lambda: gpuwarden.cluster_utilization(url)["lab"].utilization_ratio == pytest.approx(0.2, abs=0.02), 120)

    text = login_node.run("status", "--prometheus", url, "--window=10m").stdout
    assert "Cluster lab: 4 of 4 GPUs up, 2 slots free" in text
    assert re.search(r"^quiet +1 +35C", text, re.M)
    assert re.search(r"^GPURunawayProcessOvertime +warning +busy +0 +user ada, command python", text, re.M)
    assert re.search(r"^busy +0 +H100.* occupied +ada$", text, re.M)
    assert "Services" not in text
    narrow = login_node.run("status", "--prometheus", url, env={"COLUMNS": "40"}).stdout
    assert max(map(len, narrow.splitlines())) <= 40

    manual = (ROOT / "docs/commands.md").read_text()
    assert [
        key for key in (*cluster, *cluster["users"][0], *cluster["coldest_free"][0]) if f"`{key}`" not in manual
    ] == []


def test_counts_gpu_hours_in_the_window(simulate, prometheus):
    url, host, now = prometheus(), simulate(), int(time.time())
    eventually(lambda: answers(f"{url}/-/ready"))
    assert "no results of gpuwarden's recording rules" in host.run("status", "--prometheus", url).stderr

    # For the first half hour of fifty minutes, four GPUs were held and one of them was wasted.
    times, name = range(now - 3000, now, 15), "\x1b[2Jada"
    series = [({"__name__": "cluster:gpuwarden_gpus:count"}, dict.fromkeys(times, 8))]
    for kind, gpus in ("held", 4), ("wasted", 1):
        labels = {"__name__": f"user:gpuwarden_{kind}_seconds:rate5m", "user": name}
        series.append((labels, dict.fromkeys(times[:120], gpus)))
    for kind, gpus in ("held", 2), ("busy", 1):
        labels = {"__name__": f"service:gpuwarden_{kind}_seconds:rate5m", "unit": "ollama.service"}
        series.append((labels, dict.fromkeys(times[:120], gpus)))
    PrometheusClient(url, direct=True).write(series, times)

    [cluster] = clusters(host, url)
    assert (cluster["cluster"], cluster["utilization_ratio"]) == (None, None)
    assert cluster["users"] == [{"user": "\ufffd[2Jada", "held_gpu_hours": 2, "wasted_gpu_hours": 0.5}]
    assert cluster["services"] == [{"unit": "ollama.service", "held_gpu_hours": 1, "busy_gpu_hours": 0.5}]
    assert "ollama.service" in host.run("status", "--prometheus", url).stdout
    assert clusters(host, url, "--window=35m")[0]["users"][0]["held_gpu_hours"] == pytest.approx(1, abs=0.1)
    assert clusters(host, url, "--window=10m")[0]["users"] == []
    [figures] = gpuwarden.cluster_utilization(url).values()
    assert figures._replace(gpus_unfit=None) == gpuwarden.ClusterUtilization(gpus=8)  # a rule may have added that one


def test_sends_a_password_and_never_shows_it(simulate, prometheus, tmp_path):
    users = {"basic_auth_users": {"ada": bcrypt.hashpw(b"top secret", bcrypt.gensalt(4)).decode()}}
    (tmp_path / "web.yml").write_text(json.dumps(users))
    address = prometheus("--web.config.file=web.yml", "--web.external-url=http://127.0.0.1/prefix")[len("http://") :]

    def errors(password):
        return simulate().run("status", "--prometheus", f"http://ada:{password}@{address}/prefix/").stderr

    eventually(lambda: "no results" in errors("top%20secret"))
    assert errors("wrong-secret") == f"gpuwarden: http://{address}/prefix answered 401 Unauthorized\n"


def test_something_else_or_nothing_at_the_address(simulate, serve):
    host = simulate({})
    exporter = serve(host)
    exporter.when(lambda scrape: scrape.get("driver_up"))
    for url in exporter.url, f"127.0.0.1:{free_port()}":
        done = host.run("status", "--prometheus", url)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        with pytest.raises(gpuwarden.PrometheusError):
            gpuwarden.cluster_utilization(url)
