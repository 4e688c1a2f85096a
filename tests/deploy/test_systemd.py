import subprocess

from support.tools import ROOT, tool

UNIT = ROOT / "deploy/systemd/gpuwarden.service"


def analyze(*arguments):
    return subprocess.run([tool("systemd-analyze"), *map(str, arguments)], capture_output=True, text=True)


def test_systemd_understands_every_line(tmp_path):
    installed = tmp_path / UNIT.name
    installed.write_text(UNIT.read_text().replace("/opt/gpuwarden/bin/gpuwarden", tool("gpuwarden")))
    result = analyze("verify", "--recursive-errors=no", installed)
    assert (result.returncode, result.stderr) == (0, "")


def test_exposure_is_at_most_two_and_a_half_out_of_ten():
    result = analyze("security", "--offline=true", "--threshold=25", UNIT)
    assert result.returncode == 0, result.stdout


def test_it_is_unprivileged_and_hides_neither_gpus_nor_processes():
    settings = dict(line.split("=", 1) for line in UNIT.read_text().splitlines() if line[:1].isalpha())
    assert (settings["User"], settings["CapabilityBoundingSet"]) == ("gpuwarden", "CAP_SYSLOG")
    assert "syslog" in settings["SystemCallFilter"].removeprefix("~").split()
    assert (settings["StateDirectory"], settings["StateDirectoryMode"]) == ("gpuwarden", "0700")
    gpus = {"PrivateDevices", "DevicePolicy", "DeviceAllow", "ProtectClock", "ProcSubset", "ProtectKernelLogs"}
    processes = {"ProtectProc", "PrivatePIDs", "PrivateUsers", "PrivateNetwork"}
    assert not (gpus | processes) & settings.keys()
