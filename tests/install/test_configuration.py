"""What `up` makes of a folder's files, with no server running."""

import random
import subprocess

import pytest
import yaml

from gpuwarden.errors import ConfigError
from gpuwarden.stack import channels, config_text, targets, this_host
from gpuwarden.stack.options import PARSERS, Options
from gpuwarden.stack.servers import understanding
from support.tools import tool


def test_scalars_stay_as_they_were_typed(tmp_path):
    file = tmp_path / "alertmanager.yml"
    file.write_bytes(
        b"\xef\xbb\xbfglobal:\r\nroute: {receiver: no, continue: false}\r\nreceivers: [{name: 'no'}, {name: 010}]\r\n"
        b"time_intervals: [{name: 'null', time_intervals: [{times: [{start_time: 09:00, end_time: 17:00}]}]}]\r\n"
    )
    config = config_text.read(file)
    file.write_text(config_text.dump(config))
    assert config_text.read(file) == config
    assert "end_time: 17:00" in file.read_text() and "name: 010" in file.read_text()
    subprocess.run([tool("amtool"), "check-config", file], check=True)


def test_half_edited_notifications_keep_the_users_addresses_and_lose_the_placeholders(released_site):
    file = released_site / "alertmanager.yml"
    file.write_text(file.read_text().replace("slack.example.invalid", "chat.example.test"))
    options = Options(slack_webhook_file="unread", smtp_server="mail.example.test", mail_to="admins@example.test")
    for additions, kinds in (Options(), ["slack"]), (options, ["email", "slack"]):
        config = channels.usable(released_site, additions)
        assert channels.names(config) == kinds
        assert config["global"]["slack_api_url"].startswith("https://chat.example.test/")
        file.with_name("used.yml").write_text(text := config_text.dump(config))
        assert ".invalid" not in text
        subprocess.run([tool("amtool"), "check-config", file.with_name("used.yml")], check=True)


def test_this_host_is_scraped_once_with_its_labels_and_another_alertmanager_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWARDEN_HOSTNAME", "lab1.example.test")
    group = {"targets": ["localhost:10400", "node1:10400"], "labels": {"cluster": "lab"}}
    alerting = {"alertmanagers": [{"static_configs": [{"targets": ["central:9093"]}]}]}
    job = {"job_name": "gpuwarden", "scheme": "https", "static_configs": [group]}
    (tmp_path / "prometheus.yml").write_text(yaml.dump({"alerting": alerting, "scrape_configs": [job]}))
    config = targets.read(tmp_path, "127.0.0.1:1", ["node1:10400", "node2:10400", "lab1:10400"])
    targets.use_local_exporter(config, "127.0.0.1:2")
    groups = config["scrape_configs"][0]["static_configs"]
    assert [group["targets"] for group in groups] == [["node1:10400"], ["node2:10400"], ["127.0.0.1:2"]]
    assert groups[-1]["labels"] == {"instance": "lab1.example.test", "cluster": "lab", "__scheme__": "http"}
    assert config["alerting"] == alerting


@pytest.mark.parametrize("text", ["receivers: none", "receivers: [{email_configs: []}]", "global: [a]", "a: 1\na: 2"])
def test_a_misshapen_file_is_named(tmp_path, text):
    (file := tmp_path / "alertmanager.yml").write_text(text)
    with pytest.raises(ConfigError, match=r"alertmanager\.yml"), understanding(file):
        channels.with_terminal(channels.usable(tmp_path, Options()), "http://127.0.0.1:1")


@pytest.mark.parametrize(("gpus", "card", "expected"), [([{}], "", True), ([], "0x030200", False)])
def test_a_working_driver_says_whether_there_are_gpus(simulate, pci, monkeypatch, gpus, card, expected):
    monkeypatch.setenv("GPUWARDEN_SIMULATE", str(simulate(*gpus).file))
    pci(card)
    assert this_host.has_gpus() == expected


@pytest.mark.parametrize(("card", "expected"), [("0x030200", True), ("0x030000", True), ("0x060400", False)])
def test_under_a_broken_driver_the_bus_does(simulate, pci, monkeypatch, card, expected):
    monkeypatch.setenv("GPUWARDEN_SIMULATE", str(simulate({}, crash=True).file))
    pci(card)
    assert this_host.has_gpus() == expected


@pytest.fixture
def pci(tmp_path, monkeypatch):
    """Put one of NVIDIA's devices, of this class, on the bus."""
    (device := tmp_path / "pci/0000:01:00.0").mkdir(parents=True)
    (device / "vendor").write_text("0x10de\n")
    monkeypatch.setattr(this_host, "_PCI_DEVICES", device.parent)
    return lambda kind: (device / "class").write_text(f"{kind}\n")


def test_an_option_is_refused_or_reads_back_the_same_from_the_record():
    rng = random.Random(19)
    pieces = *"aZ19.:,@/[] -_\n", "http://", "/metrics", "node", "10400", "::1", "400d", "GiB", "yes", "é"
    accepted = set()
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 5)))
        for name, parse in PARSERS.items():
            try:
                value = parse(text)
            except ConfigError:
                continue
            accepted.add(name)
            assert not value or parse(value) == value, (name, text)
    assert accepted >= {"hosts", "mail_to", "smtp_server", "retention_time"}
