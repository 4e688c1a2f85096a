import hashlib
import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import pytest
import yaml

from support.tools import ROOT, free_port, tool


def init(*arguments, **options):
    command, env = [tool("gpuwarden"), "init", *arguments], {"PATH": f"{os.environ['PATH']}:{ROOT / '.tools/bin'}"}
    return subprocess.run(command, env=env, capture_output=True, text=True, **options)


def runbook_urls(site):
    groups = yaml.safe_load((site / "rules/alerts.yml").read_text())["groups"]
    return {rule["alert"]: rule["annotations"]["runbook_url"] for group in groups for rule in group["rules"]}


def contents(site):
    return {str(path.relative_to(site)): path.read_bytes() for path in site.rglob("*") if path.is_file()}


def as_an_older_release_wrote(site, name, text):
    (site / name).write_text(text)
    record = json.loads((site / ".gpuwarden-init.json").read_text())
    record["sha256"][name] = hashlib.sha256(text.encode()).hexdigest()
    (site / ".gpuwarden-init.json").write_text(json.dumps(record))


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "new" / "a site: é #1 {x}"
    assert init(folder.relative_to(tmp_path), cwd=tmp_path).returncode == 0
    return folder


@pytest.mark.parametrize("promtool", ["promtool", "promtool3"])
def test_prometheus_accepts_the_configuration(site, promtool):
    output = subprocess.check_output([tool(promtool), "check", "config", site / "prometheus.yml"], text=True)
    assert "2 rule files found" in output


def test_alertmanager_accepts_the_configuration(site):
    assert "1 templates" in subprocess.check_output(
        [tool("amtool"), "check-config", site / "alertmanager.yml"], text=True
    )


def test_the_example_policy_is_valid_with_its_suggestions_too(site, simulate):
    suggested = site / "suggested.yml"
    suggested.write_text(re.sub(r"(?m)^  # (?=[a-z_]+:|[- ])", "  ", (site / "policy.yml").read_text()))
    assert "triton" in str(yaml.safe_load(suggested.read_text()))
    for policy in site / "policy.yml", suggested:
        result = simulate({"compute_mode": "exclusive_process"}).run("pick", "--policy.file", policy)
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "pattern"), [("rules", "*.yml"), ("dashboards", "*.json"), ("docs/runbooks", "*.md")]
)
def test_nothing_in_the_repository_is_left_out(site, source, pattern):
    shipped = [path.relative_to(ROOT / source) for path in (ROOT / source).rglob(pattern)]
    assert contents(site / Path(source).name).keys() == {str(path) for path in shipped if path.parts[0] != "tests"}


def test_grafana_is_pointed_at_the_dashboards(site):
    (provider,) = yaml.safe_load((site / "grafana/provisioning/dashboards/gpuwarden.yml").read_text())["providers"]
    assert provider["options"]["path"] == str(site / "dashboards")


def test_runbook_links_resolve(site):
    for alert, url in runbook_urls(site).items():
        runbook = Path(unquote_to_bytes(urlsplit(url).path).decode())
        assert runbook == site / f"runbooks/{alert}.md"
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", runbook.read_text()):
            assert (runbook.parent / link).exists(), f"{runbook.name} links to {link}"


@pytest.mark.parametrize("base", ["https://wiki.example.invalid/gpu", "https://wiki.example.invalid/gpu/"])
def test_the_runbook_url_is_applied_and_remembered(site, base):
    assert "updated rules/alerts.yml" in init(site, "--runbook-url", base).stdout
    assert "0 written" in init(site).stdout
    assert runbook_urls(site)["GPULost"] == "https://wiki.example.invalid/gpu/GPULost.md"


def test_a_rerun_refreshes_what_is_unedited_and_keeps_the_rest(site):
    fresh = contents(site)
    for name in "rules/recording.yml", "rules/dropped.yml", "rules/adopted.yml", "alertmanager.yml":
        as_an_older_release_wrote(site, name, "old")
    edited = {"policy.yml": b"mine", "alertmanager.yml": b"\xff", "rules/adopted.yml": b"", "rules/own.yml": b"mine"}
    for name, content in edited.items():
        (site / name).write_bytes(content)
    (site / "dashboards/host.json").unlink()

    result = init(site)
    assert result.returncode == 0
    assert result.stdout.splitlines()[:5] == [
        "wrote dashboards/host.json",
        "updated rules/recording.yml",
        "removed rules/dropped.yml, which is no longer shipped",
        "kept policy.yml, which you have edited",
        "kept alertmanager.yml, which is your own and lacks the latest shipped changes",
    ]
    init(site)
    record = {".gpuwarden-init.json": None}
    assert contents(site) | record == fresh | edited | record


def test_files_and_links_that_were_there_first_are_kept(tmp_path):
    (tmp_path / "prometheus.yml").write_text("mine")
    (tmp_path / "policy.yml").symlink_to("elsewhere")
    (tmp_path / "alertmanager.yml").mkdir()
    for _ in range(2):
        assert "3 kept" in init(tmp_path).stdout
    assert (tmp_path / "prometheus.yml").read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "required: DIR"),
        ([""], "is empty"),
        (["file"], "not a folder"),
        (["file/below"], "file/below: Not a directory"),
        (["new", "--runbook-url", "wiki/gpu"], "not an http, https or file URL"),
        (["new", "--runbook-url", "https://wiki.example.invalid/{{ $value }}"], "not an http, https or file URL"),
        (["new", "--hosts", "node[01-04]"], "is not a host's NAME or NAME:PORT"),
        (["new", "--hosts", "node1:70000"], "not a port"),
        (["new", "--hosts", "https://me:secret@node1"], "takes NAME or NAME:PORT"),
        (["new", "--hosts", ",".join(f"node{number}" for number in range(501))], "limit of 500"),
        (["new", "--slack-webhook-file", "https://chat.example.test/secret"], "the name of a file"),
        (["new", "--slack-webhook-file", "absent"], "absent: No such file"),
        (["new", "--slack-webhook-file", "file"], "must hold the secret alone"),
        (["new", "--policy.file", "absent"], "absent: No such file"),
        (["new", "--mail-to", "admins@example.test"], "--mail-to needs --smtp-server"),
        (["new", "--smtp-server", "localhost"], "needs --mail-to or --mail-domain"),
        (["new", "--smtp-server", "localhost", "--mail-to", "{{ .x }}@example.test"], "not an e-mail address"),
    ],
)
def test_bad_usage_is_one_line_and_writes_nothing(tmp_path, arguments, cause):
    (tmp_path / "file").touch()
    result = init(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr and "/secret" not in result.stderr and ":secret" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    "record",
    [
        *("", "[]", "{}", '{"runbook_url": null, "sha256": {"../outside": ""}}'),
        '{"version": 2, "runbook_url": null, "sha256": {}, "options": {"hosts": 7}}',
    ],
)
def test_a_damaged_record_is_refused(tmp_path, record):
    (tmp_path / ".gpuwarden-init.json").write_text(record)
    result = init(tmp_path)
    assert (result.returncode, len(contents(tmp_path))) == (2, 1)
    assert ".gpuwarden-init.json: damaged" in result.stderr


def test_a_newer_record_is_left_alone(tmp_path):
    (tmp_path / ".gpuwarden-init.json").write_text('{"version": 3}')
    assert "written by a newer gpuwarden" in init(tmp_path).stderr
    assert contents(tmp_path) == {".gpuwarden-init.json": b'{"version": 3}'}


def test_a_folder_of_the_first_release_is_brought_up_to_date(released_site, tmp_path):
    (released_site / "policy.yml").write_text("mine")
    result = init(released_site)
    assert result.returncode == 0 and "1 kept" in result.stdout
    assert runbook_urls(released_site)["GPULost"] == "https://wiki.example.org/gpu/GPULost.md"

    init(tmp_path / "fresh", "--runbook-url=https://wiki.example.org/gpu")
    old, new = contents(released_site), contents(tmp_path / "fresh")
    differing = {name for name in old | new if old.get(name) != new.get(name)}
    assert differing == {".gpuwarden-init.json", "policy.yml", "grafana/provisioning/dashboards/gpuwarden.yml"}


def test_hosts_are_written_remembered_and_forgotten(site):
    def targets():
        (job,) = yaml.safe_load((site / "prometheus.yml").read_text())["scrape_configs"]
        return job["static_configs"][0]["targets"]

    init(site, "--hosts", "Node1, node2:9400,node1:10400,http://[::2]/metrics,")
    assert "0 written" in init(site).stdout
    assert targets() == ["node1:10400", "node2:9400", "[::2]:10400"]
    init(site, "--hosts", "")
    assert targets() == ["127.0.0.1:10400"]


def test_an_option_for_an_edited_file_is_not_lost_in_silence(site):
    (site / "prometheus.yml").write_text("mine")
    assert "Not written into prometheus.yml: --hosts." in init(site, "--hosts=node1").stdout
    assert (site / "prometheus.yml").read_text() == "mine"


def test_mail_alone_reaches_the_administrators_about_every_warning_and_page(site):
    (site / "password").write_text("open sesame")
    login = "--smtp-user=monitor", f"--smtp-password-file={site / 'password'}"
    assert init(site, "--smtp-server=mail.example.test", "--mail-to=a@example.test,b@example.test", *login).stdout
    subprocess.run([tool("amtool"), "check-config", site / "alertmanager.yml"], check=True)
    text = (site / "alertmanager.yml").read_text()
    assert ".invalid" not in text and "sesame" not in text + (site / ".gpuwarden-init.json").read_text()

    config, shipped = yaml.safe_load(text), yaml.safe_load((ROOT / "deploy/alertmanager/alertmanager.yml").read_text())
    assert (config["route"], config["inhibit_rules"]) == (shipped["route"], shipped["inhibit_rules"])
    assert (config["global"]["smtp_smarthost"], config["global"]["smtp_require_tls"]) == ("mail.example.test:587", True)
    to = {one["name"]: [mail["to"] for mail in one.get("email_configs", ())] for one in config["receivers"]}
    assert to["on-call"] == to["admins"] == ["a@example.test, b@example.test"]
    assert to["owner"] == []


def test_a_test_notification_reaches_each_address_once(site, inbox):
    (site / "webhook").write_bytes(f"\N{BYTE ORDER MARK}{inbox.webhook}\r\n".encode())
    (site / "password").write_text(f"{inbox.password}\n")
    mail = f"--smtp-server={inbox.smtp_server}", "--mail-to=admins@example.test", "--mail-domain=example.test"
    login = "--smtp-user=monitor", f"--smtp-password-file={site / 'password'}"
    result = init(site, f"--slack-webhook-file={site / 'webhook'}", *mail, *login, "--test-notification")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("For an Alertmanager of your own") == 2
    assert result.stdout.endswith("Sent a test notification by email and slack.\n")
    assert ["A test from gpuwarden" in message for message in inbox.chat] == [True]
    assert json.loads(inbox.chat[0])["attachments"][0]["title_link"].startswith("http://127.0.0.1:9093/")
    assert [(mail.rcpt_tos, b"Nothing is wrong" in mail.content) for mail in inbox.mail] == [
        (["admins@example.test"], True)
    ]
    assert inbox.logins == [(b"monitor", inbox.password.encode())]


def test_a_test_notification_that_fails_says_why_and_keeps_the_secret(site, inbox):
    assert "set --slack-webhook-file or --mail-to" in init(site, "--test-notification").stderr
    for url, cause in (f"{inbox.webhook}-wrong", "404"), (f"http://127.0.0.1:{free_port()}/secret", "refused"):
        (site / "webhook").write_text(url)
        result = init(site, f"--slack-webhook-file={site / 'webhook'}", "--test-notification")
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert cause in result.stderr and "/secret" not in result.stderr
