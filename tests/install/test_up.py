"""`gpuwarden up` over a simulated host. A start takes seconds, so each test makes the most of one."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.stack import hasten
from gpuwarden.stack.programs import answers, free_addresses
from support.stack import StackCommand
from support.tools import ROOT, eventually, free_port, tool

# No Grafana server is packaged, so this notes how it was started, and then fails.
GRAFANA = f"""#!{sys.executable}
import json, os, sys
with open(sys.argv[0] + ".draft", "w") as notes:
    json.dump([sys.argv[1:], dict(os.environ)], notes)
os.replace(notes.name, sys.argv[0] + ".json")
sys.exit("out of order")
"""


@pytest.fixture
def ports():
    names = "exporter", "prometheus", "alertmanager", "grafana"
    return {name: address.partition(":")[2] for name, address in zip(names, free_addresses(4), strict=True)}


@pytest.fixture
def up(tmp_path, ports):
    def start(site, host, *flags, prometheus="prometheus"):
        command = [tool("gpuwarden"), "up", site, *(f"--{name}.port={port}" for name, port in ports.items()), *flags]
        return StackCommand(command, tmp_path, site, host.env | {"GPUWARDEN_HOSTNAME": "lab1"}, prometheus)

    return start


def client(ports, name="prometheus"):
    return PrometheusClient(f"http://127.0.0.1:{ports[name]}", direct=True)


def scraped(ports):
    return {labels["instance"]: value for labels, value in client(ports).query("up")}


def edit(file, change):
    file.write_text(json.dumps(change(yaml.safe_load(file.read_text()))))


def shorten_waits(site):
    """As edits, which `up` must keep."""
    edit(site / "rules/alerts.yml", hasten.rules)
    edit(site / "prometheus.yml", lambda config: config | {"global": {"scrape_interval": "1s"}})
    edit(site / "alertmanager.yml", hasten.alertmanager)
    return {name: (site / name).read_bytes() for name in ("rules/alerts.yml", "prometheus.yml", "alertmanager.yml")}


def pid_of(stack, word):
    (pid,) = (pid for pid, line in stack.descendants().items() if word in line)
    return pid


def test_an_idle_process_reaches_chat_and_mail_and_the_parts_are_looked_after(tmp_path, up, ports, simulate, inbox):
    site = tmp_path / "a site"
    host = simulate({"processes": [{"pid": 4242, "user": "ada", "memory": "8GiB", "utilization": 0}]})
    (tmp_path / "webhook").write_text(f"{inbox.webhook}\n")
    (tmp_path / "limits.yml").write_text("defaults: {idle_limit: 500ms}")
    options = "--slack-webhook-file=webhook", "--policy.file=limits.yml", f"--smtp-server={inbox.smtp_server}"
    subprocess.run([tool("gpuwarden"), "init", site, *options, "--mail-domain=example.test"], cwd=tmp_path, check=True)
    edits = shorten_waits(site)

    with up(site, host, "--test-notification", "--retention.size=1GiB", "--hosts=lab1") as stack:
        stack.shows("Sent a test notification", "Hosts that answer: 1 of 1", "FIRING GPURunawayProcessIdle on lab1")
        eventually(lambda: any("ada, process 4242" in message for message in inbox.chat))
        assert "A test from gpuwarden" in inbox.chat[0]
        assert eventually(lambda: inbox.mail)[0].rcpt_tos == ["ada@example.test"]
        assert stack.listening_addresses() == ["0100007F"] * 4
        retention = json.loads(client(ports).get("/api/v1/status/runtimeinfo"))["data"]["storageRetention"]
        assert retention == "400d or 1GiB"

        command = [tool("gpuwarden"), "up", site]
        second = subprocess.run(command, env={"PATH": tmp_path / "bin"}, capture_output=True, text=True)
        assert second.returncode == 2 and "another `gpuwarden up` is running" in second.stderr

        for word in "--storage.tsdb.path", "--cluster.listen", "--state.directory":
            os.kill(pid_of(stack, word), signal.SIGKILL)
        stack.shows("prometheus ended with status -9", *(f"started {name} again" for name in list(ports)[:3]))
        for name in "exporter", "alertmanager":
            eventually(lambda name=name: answers(f"{client(ports, name).url}/-/ready"))
        assert eventually(lambda: client(ports).query("last_over_time(ALERTS[1h])"))

        (site / "prometheus.yml").write_text("scrape_configs: [")
        stack.process.send_signal(signal.SIGHUP)
        stack.shows("Keeping the old configuration")
        (site / "prometheus.yml").write_bytes(edits["prometheus.yml"])
        (tmp_path / "limits.yml").write_text("defaults: {max_users: 3}")
        stack.process.send_signal(signal.SIGHUP)
        eventually(lambda: client(ports).query("gpuwarden_policy_max_users == 3"), 60)
        stack.process.send_signal(signal.SIGUSR1)
        eventually(lambda: client(ports).query("gpuwarden_driver_up == 0"), 60)

        stack.process.terminate()
        assert (stack.process.wait(60), stack.descendants()) == (0, {})
    assert not (site / "data/prometheus/lock").exists()  # it is left behind by a kill
    assert list((site / "data/exporter").iterdir())
    assert {name: (site / name).read_bytes() for name in edits} == edits
    assert (site / "data").stat().st_mode & 0o777 == 0o700
    files = [file for file in site.rglob("*") if file.is_file() and inbox.webhook.encode() in file.read_bytes()]
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600]


def test_a_released_folder_watches_other_hosts_from_one_without_gpus(
    tmp_path, up, ports, simulate, serve, released_site
):
    for name, text in ("bin/grafana", GRAFANA), ("conf/defaults.ini", ""):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    (tmp_path / "bin/grafana").chmod(0o755)
    shorten_waits(released_site)
    holders = [{"pid": pid, "user": "ada", "utilization": 50} for pid in (11, 12)]
    node = serve(simulate({"processes": holders}), policy="defaults: {compute_mode: exclusive_process}")
    hosts = f"127.0.0.1:{node.port}", f"127.0.0.1:{free_port()}"
    node.after(0)

    flags = f"--hosts={','.join(hosts)}", "--test-notification"
    with up(released_site, simulate(), *flags, prometheus="prometheus3") as stack:
        stack.shows("FIRING GPUTestNotification on lab1")
        output = stack.shows("Hosts that answer: 1 of 2", "FIRING GPUExclusiveModeViolation", "started grafana again")
        assert "this host has no NVIDIA GPU" in output and "grafana ended with status 1: out of order" in output
        assert scraped(ports) == {hosts[0]: 1, hosts[1]: 0}
        loaded = json.loads(client(ports, "alertmanager").get("/api/v2/status"))["config"]["original"]
        assert not re.search(r"\.invalid|slack_configs|email_configs", loaded)

        arguments, env = json.loads((tmp_path / "bin/grafana.json").read_text())
        assert arguments[:2] == ["server", f"--homepath={tmp_path}"]
        assert (env["GF_SERVER_HTTP_ADDR"], env["GF_SERVER_HTTP_PORT"]) == ("127.0.0.1", ports["grafana"])
        provisioning = Path(env["GF_PATHS_PROVISIONING"])
        (source,) = yaml.safe_load((provisioning / "datasources/gpuwarden.yml").read_text())["datasources"]
        (provider,) = yaml.safe_load((provisioning / "dashboards/gpuwarden.yml").read_text())["providers"]
        assert source["url"] == client(ports).url
        assert Path(provider["options"]["path"], "cluster.json").is_file()

        stack.process.kill()
        eventually(lambda: not stack.descendants())


def test_an_exporter_that_is_running_is_used_and_a_bad_file_ends_the_start(tmp_path, up, ports, simulate, serve):
    site, host = tmp_path / "site", simulate({})
    ports["exporter"] = (exporter := serve(host)).port
    exporter.after(0)
    site.mkdir()
    (site / "prometheus.yml").write_text("global: {scrape_intervall: 1s}")
    with up(site, host) as stack:
        assert (stack.process.wait(120), stack.descendants()) == (1, {})
        assert re.search("prometheus ended with status .*scrape_intervall", stack.output())

    (site / "prometheus.yml").write_text("global: {scrape_interval: 1s}")
    with up(site, host) as stack:
        stack.shows("which was running already", "Hosts that answer: 1 of 1")
        eventually(lambda: scraped(ports) == {"lab1": 1})


@pytest.mark.parametrize("name", ["exporter", "prometheus", "alertmanager"])
def test_a_port_in_use_is_named_with_its_option(tmp_path, up, ports, simulate, name):
    with socket.create_server(("127.0.0.1", int(ports[name]))), up(tmp_path / "site", simulate({})) as stack:
        assert stack.process.wait(60) == 2
        assert f"127.0.0.1:{ports[name]}: Address already in use; set --{name}.port" in stack.output()


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--retention.time=12m", "not from 1d"),
        ("--retention.size=20", "not from 512MiB"),
        ("--exporter=maybe", "not one of auto, yes, no"),
        ("--hosts=node1", "prometheus is not on PATH"),
    ],
)
def test_what_is_wrong_is_one_line_and_writes_nothing(tmp_path, flag, cause):
    command = [tool("gpuwarden"), "up", tmp_path / "site", flag]
    result = subprocess.run(command, env={"PATH": tmp_path}, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert cause in result.stderr


def test_make_up_fetches_the_servers_and_passes_its_options():
    command = [tool("make"), "--dry-run", "up", "DIR=~/a site", "ARGS=--hosts node1"]
    steps = subprocess.check_output(command, cwd=ROOT, env={"HOME": "/home/ada"}, text=True).splitlines()
    assert steps[-2] == "scripts/get-tools prometheus alertmanager"
    assert steps[-1].endswith('gpuwarden up "/home/ada/a site" --hosts node1')
