"""The command's refusals, and how its warnings reach the exporter and `status`."""

import os
import subprocess
import time

import pytest

from gpuwarden.enforce.trusted_policy import trusted
from gpuwarden.errors import ConfigError
from gpuwarden.host.enforcer_reports import path_of, read_reports, write_report
from gpuwarden.policy.limits import Policy
from support.enforcement import POLICY, EnforceCommand, sample_report
from support.gpus import held, status, unshare
from support.tools import tool, unavailable


@pytest.fixture
def host(simulate, tmp_path, monkeypatch):
    host = simulate(held(pid=5_000_000))
    host.env["GPUWARDEN_ENFORCER_DIRECTORY"] = str(tmp_path / "reports")
    monkeypatch.setenv("GPUWARDEN_ENFORCER_DIRECTORY", str(tmp_path / "reports"))
    return host


@pytest.mark.parametrize(
    "flags, message",
    [
        ("", "simulated GPUs could name real processes"),
        ("--dry-run --collector.interval=1m", "between 50ms and 10s"),
        ("--dry-run --cluster=lab", "need --prometheus"),
        ("--dry-run --max-endings=0", "not a whole number"),
        ("--prometheus=ftp://127.0.0.1", "must be a URL"),
        ("--policy.file=missing.yml", "missing.yml: No such file"),
    ],
)
def test_refusals(host, flags, message):
    done = host.run("enforce", *flags.split())
    assert (done.returncode, message in done.stderr, done.stderr.count("\n")) == (2, True, 1)


def test_it_refuses_to_run_in_a_pid_namespace_of_its_own(host):
    del host.env["GPUWARDEN_SIMULATE"]
    command = [*unshare("--pid", "--fork", "--kill-child", "--mount-proc"), tool("gpuwarden"), "enforce"]
    done = subprocess.run(command, env=host.env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "PID namespace" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "change, accepted",
    [
        ("true", True),
        ("chmod 1777 real", True),
        ("chmod 664 real/policy.yml", False),
        ("chmod 757 real", False),
        ("chmod 777 links", False),
        ("chown 1 real/policy.yml", False),
        ("chown 1 real", False),
        ("chown -h 1 links/policy.yml", False),
        ("ln -sfn policy.yml links/policy.yml", False),
    ],
)
def test_a_policy_that_others_could_change_is_refused(tmp_path, change, accepted):
    if "chown" in change and os.geteuid():
        unavailable("giving a file away needs root")
    layout = "umask 022; mkdir real links; touch real/policy.yml; ln -s ../real/policy.yml links"
    subprocess.run(["sh", "-ec", f"{layout}; {change}"], cwd=tmp_path, check=True)
    policy = Policy(file=str(tmp_path / "links/policy.yml"))
    if accepted:
        assert trusted(policy) is policy
    else:
        with pytest.raises(ConfigError, match="others could change this policy"):
            trusted(policy)


def test_the_command_refuses_such_a_policy(host, tmp_path):
    (file := tmp_path / "policy.yml").write_text(POLICY)
    file.chmod(0o666)
    done = host.run("enforce", f"--policy.file={file}")
    assert (done.returncode, "chmod go-w" in done.stderr) == (2, True)


def test_a_dry_run_is_counted_by_the_exporter_and_alarms_no_one(host, serve, tmp_path):
    exporter, policy = serve(host), "defaults: {idle_limit: 1s, on_runaway: end, grace: 1h}"
    with EnforceCommand(tmp_path, host.env, policy, "--dry-run", "--collector.interval=200ms") as enforcer:
        assert enforcer.expect("warning")["gpus"][0]["memory_bytes"] == 2**31
        scrape = exporter.when(lambda scrape: scrape.get("enforcer_warnings_total", reason="idle", dry_run="true"))
        assert scrape.get("enforcer_due_timestamp_seconds", dry_run="true") == pytest.approx(time.time() + 3600, abs=60)
        assert status(host)["gpus"][0]["processes"][0]["ending"] is None
    assert enforcer.events()[-1]["why"] == "the enforcer has stopped"
    exporter.when(lambda scrape: "enforcer" not in scrape.text)


def test_status_and_the_exporter_show_a_warning(host, serve):
    write_report(report := sample_report(), lifetime=600)
    due = report.pending[0].time
    assert status(host)["gpus"][0]["processes"][0]["ending"] == {"reason": "idle", "timestamp_seconds": due}
    assert "idle: will be ended at " in host.run("status").stdout
    scrape = serve(host).when(lambda scrape: scrape.get("enforcer_due_timestamp_seconds", user="ada") == due)
    lint = subprocess.run([tool("promtool"), "check", "metrics"], input=scrape.text, text=True, capture_output=True)
    assert lint.returncode == 0, lint.stdout + lint.stderr
    assert '"ada"' not in serve(host, "--no-collector.names").when(lambda scrape: "enforcer_due" in scrape.text).text


def test_a_report_that_has_expired_or_is_damaged_counts_as_none(host):
    write_report(sample_report(), lifetime=-1)
    assert read_reports() == []
    write_report(report := sample_report(), lifetime=600)
    assert read_reports() == [report]
    with open(path_of(dry_run=False)) as file:
        text = file.read()
    for damaged in (
        text[:50],
        "[]",
        "[" * 100_000,
        text.replace('"ada"', "7"),
        text.replace('"version": 1', '"version": 2'),
    ):
        with open(path_of(dry_run=False), "w") as file:
            file.write(damaged)
        assert read_reports() == []
