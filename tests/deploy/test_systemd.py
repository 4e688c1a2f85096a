import subprocess

import pytest

from support.tools import ROOT, tool

UNIT = ROOT / "deploy/systemd/gpuwarden.service"
ENFORCERS = [UNIT.with_name(f"gpuwarden-enforce{kind}.service") for kind in ("", "-slurm")]
each_unit = pytest.mark.parametrize("unit", [UNIT, *ENFORCERS], ids=lambda unit: unit.stem)


def analyze(*arguments):
    return subprocess.run([tool("systemd-analyze"), *map(str, arguments)], capture_output=True, text=True)


def settings_of(unit):
    return dict(line.split("=", 1) for line in unit.read_text().splitlines() if line[:1].isalpha())


@each_unit
def test_systemd_understands_every_line(tmp_path, unit):
    installed = tmp_path / unit.name
    installed.write_text(unit.read_text().replace("/opt/gpuwarden/bin/gpuwarden", tool("gpuwarden")))
    result = analyze("verify", "--recursive-errors=no", installed)
    assert (result.returncode, result.stderr) == (0, "")


@each_unit
def test_exposure_is_at_most_two_and_a_half_out_of_ten(unit):
    result = analyze("security", "--offline=true", "--threshold=25", unit)
    assert result.returncode == 0, result.stdout


def test_it_is_unprivileged_and_hides_neither_gpus_nor_processes():
    settings = settings_of(UNIT)
    assert (settings["User"], settings["CapabilityBoundingSet"]) == ("gpuwarden", "CAP_SYSLOG")
    assert "syslog" in settings["SystemCallFilter"].removeprefix("~").split()
    assert (settings["StateDirectory"], settings["StateDirectoryMode"]) == ("gpuwarden", "0700")
    gpus = {"PrivateDevices", "DevicePolicy", "DeviceAllow", "ProtectClock", "ProcSubset", "ProtectKernelLogs"}
    processes = {"ProtectProc", "PrivatePIDs", "PrivateUsers", "PrivateNetwork"}
    assert not (gpus | processes) & (settings.keys() | settings_of(ENFORCERS[0]).keys())


def test_the_enforcers_start_as_dry_runs_with_the_least_privilege():
    local, slurm = map(settings_of, ENFORCERS)
    assert "--dry-run" in local["Environment"] and "--dry-run" in slurm["Environment"]
    assert (local["CapabilityBoundingSet"], local["RestrictAddressFamilies"]) == ("CAP_KILL", "AF_UNIX")
    assert (slurm["CapabilityBoundingSet"], slurm["User"]) == ("", "slurm")
