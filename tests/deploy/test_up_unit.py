import subprocess

from support.tools import ROOT, tool

UNIT = ROOT / "deploy/systemd/gpuwarden-up.service"


def lines(unit):
    return {line for line in unit.read_text().splitlines() if line[:1].isalpha()}


def test_systemd_understands_every_line(tmp_path):
    (tmp_path / UNIT.name).write_text(UNIT.read_text().replace("/opt/gpuwarden/bin/gpuwarden", tool("gpuwarden")))
    command = tool("systemd-analyze"), "verify", "--recursive-errors=no", tmp_path / UNIT.name
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_it_is_confined_as_the_exporter_is():
    """Less would expose the host, and more would hide GPUs or processes from the exporter that it runs."""
    differing = {line.partition("=")[0] for line in lines(UNIT) ^ lines(UNIT.with_name("gpuwarden.service"))}
    names = {"Description", "After", "Environment", "EnvironmentFile", "ExecStart", "StateDirectory", "User"}
    assert differing == names | {"RestartSec", "TimeoutStopSec", "OOMPolicy", "LimitNOFILE", "TasksMax"}
