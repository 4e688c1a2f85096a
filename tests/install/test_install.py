"""The package, installed as an operator would, away from the checkout. pip needs its index for this."""

import re
import subprocess
import sys
import urllib.request

import pytest

from support.hosts import Scrape
from support.stack import DemoCommand
from support.tools import ROOT, eventually, free_port, tool, unavailable

OLDEST = "wheel", "python3.10"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source archive, so that is checked too."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url():
    """Of the last commit, not of the working tree."""
    if not (ROOT / ".git").exists():
        unavailable("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(
    scope="module",
    params=[OLDEST, ("git_url", "python3.13")],
    ids="-".join,
)
def gpuwarden(request, tmp_path_factory):
    source, python = request.param
    venv = tmp_path_factory.mktemp("venv")
    if subprocess.run([tool(python), "-m", "venv", venv]).returncode:
        unavailable(f"{python} is on PATH, but cannot make an environment")  # a version manager's stand-in, say
    subprocess.run([venv / "bin/pip", "install", request.getfixturevalue(source)], cwd=venv, check=True)
    return venv / "bin/gpuwarden"


def test_serve(gpuwarden, simulate, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    command = gpuwarden, "serve", f"--web.listen-address={address}"
    with subprocess.Popen(command, env=simulate({"temperature": 57}).env, cwd=tmp_path) as exporter:
        try:
            url = f"http://{address}/metrics"
            eventually(lambda: Scrape(urllib.request.urlopen(url, timeout=10).read()).get("temperature_celsius") == 57)
        finally:
            exporter.terminate()
    assert exporter.returncode == 0


def test_init(gpuwarden, tmp_path):
    subprocess.run([gpuwarden, "init", "."], cwd=tmp_path, check=True)
    subprocess.run([tool("promtool"), "check", "config", tmp_path / "prometheus.yml"], check=True)
    subprocess.run([tool("amtool"), "check-config", tmp_path / "alertmanager.yml"], check=True)
    runbooks = re.findall(r"runbook_url: file://.*/(runbooks/.*)", (tmp_path / "rules/alerts.yml").read_text())
    others = ["policy.yml", "templates/gpuwarden.tmpl", "dashboards/host.json", "grafana/provisioning/datasources"]
    assert runbooks
    assert [name for name in runbooks + others if not (tmp_path / name).exists()] == []


@pytest.mark.parametrize("gpuwarden", [OLDEST], indirect=True, ids="-".join)
def test_demo(gpuwarden, tmp_path):
    with DemoCommand(gpuwarden, tmp_path, "--duration=5m") as demo:
        demo.shows("coldest free GPU: gpu-", "FIRING GPUExclusiveModeViolation", "FIRING GPURunawayProcess")
        demo.process.terminate()
        assert demo.process.wait(60) == 0
        assert demo.output().endswith("arrived.\n")
