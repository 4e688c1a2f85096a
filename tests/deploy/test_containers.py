"""What can be checked without a container engine."""

import http.server
import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest
import yaml

from support.tools import ROOT, eventually, tool, unavailable


def compose(**env):
    command = [tool("docker-compose"), "--file", ROOT / "deploy/compose.yml", "config", "--format=json"]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]} | env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    result = compose(GRAFANA_PASSWORD="chosen")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def flag(service, name):
    (value,) = (word.removeprefix(f"--{name}=") for word in service["command"] if word.startswith(f"--{name}="))
    return value


def source(service, target):
    """The file in the checkout that a container sees at this path."""
    covering = [mount for mount in service["volumes"] if Path(target).is_relative_to(mount["target"])]
    mount = max(covering, key=lambda mount: len(mount["target"]))
    return Path(mount["source"], Path(target).relative_to(mount["target"]))


def test_grafana_has_no_default_password():
    result = compose()
    assert result.returncode != 0
    assert "choose a password" in result.stderr


def test_everything_listens_on_loopback_without_privileges(services):
    for name in ("exporter", "prometheus", "alertmanager"):
        assert flag(services[name], "web.listen-address").startswith("127.0.0.1:")
    assert flag(services["alertmanager"], "cluster.listen-address") == ""
    assert services["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    for service in services.values():
        assert service["cap_drop"] == ["ALL"]
        assert not {"ports", "privileged"} & service.keys()
        assert service.get("cap_add") == (["SETGID", "SETUID", "SYSLOG"] if service is services["exporter"] else None)
        for mount in service["volumes"]:
            if mount["type"] != "volume":
                assert mount["read_only"] and (mount["source"].startswith("/run/") or os.path.exists(mount["source"]))
    assert services["exporter"]["pid"] == "host"


def test_the_mounted_configuration_joins_the_services(services):
    address = {name: flag(service, "web.listen-address") for name, service in services.items() if name != "grafana"}
    file = Path(flag(services["prometheus"], "config.file"))
    config = yaml.safe_load(source(services["prometheus"], file).read_text())
    assert config["scrape_configs"][0]["static_configs"][0]["targets"] == [address["exporter"]]
    assert config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] == [address["alertmanager"]]
    (rules,) = (source(services["prometheus"], file.parent / pattern) for pattern in config["rule_files"])
    assert {path.name for path in rules.parent.glob(rules.name)} == {"recording.yml", "alerts.yml"}
    assert source(services["alertmanager"], flag(services["alertmanager"], "config.file")).is_file()

    provisioning = source(services["grafana"], "/etc/grafana/provisioning")
    (datasource,) = yaml.safe_load((provisioning / "datasources/gpuwarden.yml").read_text())["datasources"]
    (provider,) = yaml.safe_load((provisioning / "dashboards/gpuwarden.yml").read_text())["providers"]
    assert datasource["url"] == f"http://{address['prometheus']}"
    assert (source(services["grafana"], provider["options"]["path"]) / "cluster.json").is_file()


def test_the_health_check_ends_the_exporter_only_when_that_says_it_is_unhealthy(tmp_path):
    if os.geteuid():
        unavailable("the container starts as root")

    class Health(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answers.pop(0) if self.path == "/-/healthy" else 404)
            self.end_headers()

    answers, script = [200, 503], ROOT / "deploy/container/gpuwarden-supervised"
    env = {"PATH": "/usr/bin:/bin", "TMPDIR": str(tmp_path), "GPUWARDEN": "sleep"}
    server = http.server.HTTPServer(("127.0.0.1", 0), Health)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    confined = [tool("setpriv"), "--bounding-set=-all,+setuid,+setgid,+syslog", "--no-new-privs", script]
    check = lambda: subprocess.run([*confined, "check", str(server.server_port)], env=env).returncode  # noqa: E731
    exporter = subprocess.Popen([*confined, "start", "600"], env=env)
    try:
        status = eventually(
            lambda: "Name:\tsleep" in (text := Path(f"/proc/{exporter.pid}/status").read_text()) and text
        )
        assert "Uid:\t65534\t65534" in status and "CapPrm:\t0000000400000000" in status
        assert (check(), exporter.poll()) == (0, None)
        assert (check(), exporter.wait(30)) == (1, -signal.SIGTERM)
    finally:
        exporter.kill()
        server.shutdown()
        server.server_close()


def test_the_build_context_holds_all_that_the_package_links_to():
    patterns = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    included = [path for pattern in patterns for path in ROOT.glob(pattern)]
    needed = [path.resolve() for path in ROOT.glob("exporter/**/*") if path.is_symlink()]
    assert needed
    assert [path for path in needed if not any(map(path.is_relative_to, included))] == []
