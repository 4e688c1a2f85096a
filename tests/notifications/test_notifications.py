"""The shipped routes, inhibitions and templates, through a real Alertmanager."""

import html
import re
import subprocess
import time
from datetime import timedelta

import pytest
import yaml

from support.tools import ROOT, eventually, tool

CONFIG = ROOT / "deploy/alertmanager/alertmanager.yml"
PROCESS = {"gpu": "3", "pid": "4242", "user": "ada", "command": "python"}


def first(messages):
    return eventually(lambda: messages() and messages()[0])


def body(message, kind):
    return message.get_body([kind]).get_content()


def slack_part(message):
    (attachment,) = message["attachments"]
    return attachment


@pytest.mark.parametrize(
    ("labels", "receivers"),
    [
        ("alertname=GPULost severity=critical", "on-call"),
        ("alertname=GPUTooManyUsers severity=warning", "admins"),
        ("alertname=GPUXidApplicationFault severity=info", "chat"),
        ("alertname=SomethingElse", "admins"),
        ("alertname=GPURunawayProcessIdle severity=warning user=ada", "owner,admins"),
        ("alertname=GPURunawayProcessSpinning severity=warning user=a.b-c", "owner,admins"),
        ("alertname=GPUJobIdle severity=warning user=ada job_id=7", "owner,admins"),
        ("alertname=GPUJobUnderused severity=info user=ada job_id=7", "owner,chat"),
        ("alertname=GPUUsedOutsideAllocation severity=warning user=ada", "owner,admins"),
        ("alertname=GPUJobIdle severity=warning job_id=ml/chat-0", "admins"),
        ("alertname=GPURunawayProcessIdle severity=warning user=ollama system_account=true", "admins"),
        ("alertname=GPUEnforcerWillEnd severity=warning user=ada job_id=7", "owner-notice,admins-notice"),
        ("alertname=GPUEnforcerEnded severity=warning user=root", "admins-notice"),
        ("alertname=GPUEnforcerPaused severity=warning", "admins"),
        ("alertname=GPUHostSwitchedOff severity=info", "nobody"),
        ("alertname=GPURunawayProcessIdle severity=warning", "admins"),
        ("alertname=GPURunawayProcessIdle severity=warning user=root", "admins"),
        ("alertname=GPURunawayProcessIdle severity=warning user=10432", "admins"),
        ('alertname=GPURunawayProcessIdle severity=warning user="ada@elsewhere.invalid,bob"', "admins"),
    ],
)
def test_routes(labels, receivers):
    command = [tool("amtool"), "config", "routes", "test", f"--config.file={CONFIG}", *labels.split()]
    assert subprocess.check_output(command, text=True).strip() == receivers


def test_every_alert_that_the_configuration_names_exists():
    alerts = re.findall(r"alert: (\w+)", (ROOT / "rules/alerts.yml").read_text())
    patterns = "|".join(re.findall(r'alertname [=!~]+ "(.*?)"', CONFIG.read_text())).split("|")
    assert len(patterns) > 10
    assert [pattern for pattern in patterns if not any(re.fullmatch(pattern, name) for name in alerts)] == []


def test_the_example_can_reach_no_one():
    hosts = re.findall(r"(?:@|://|smarthost: )([\w.-]+)", yaml.dump(yaml.safe_load(CONFIG.read_text())))
    assert hosts
    assert all(host.endswith(".invalid") for host in hosts)


def test_a_runaway_reaches_its_owner_and_the_admins_with_who_what_where_and_when(alertmanager, inbox):
    alert = alertmanager.alert("GPURunawayProcessIdle", "Idle for 2h. End it.", cluster="lab", **PROCESS)
    alertmanager.fire(alert, alertmanager.alert("GPURunawayProcessIdle", cluster="lab", **PROCESS | {"user": "bob"}))

    mail, admin_mail = first(lambda: inbox.mail_to("ada")), first(lambda: inbox.mail_to("gpu-admins"))
    slack = slack_part(first(lambda: inbox.slack))
    assert mail["Subject"] == f"[FIRING] node1:10400: {alert['annotations']['summary']}"
    assert admin_mail["Subject"].endswith("(2 alerts in all)")
    assert "bob" not in body(mail, "plain") + body(mail, "html")
    assert "bob" in body(admin_mail, "plain")
    for text in body(mail, "plain"), body(mail, "html"), f"{slack['title']}\n{slack['text']}":
        since = f"firing since {alertmanager.started:%Y-%m-%d %H:%M} UTC"
        for fact in "ada, process 4242 (python)", "node1:10400", "GPU 3", "lab", since, *alert["annotations"].values():
            assert fact in text
    assert inbox.pager == []


def test_a_resolved_alert_says_how_long_it_fired_and_asks_for_nothing(alertmanager, inbox):
    alertmanager.started -= timedelta(minutes=90)
    alerts = alertmanager.alert("GPURunawayProcessOvertime", **PROCESS), alertmanager.alert("GPULost", gpu="0")
    alertmanager.fire(*alerts)
    eventually(lambda: inbox.mail_to("ada") and inbox.pager and len(inbox.slack) == 2)
    for alert in alerts:
        alertmanager.resolve(alert, after=timedelta(minutes=75, milliseconds=200))

    mail = first(lambda: inbox.mail_to("ada")[1:])
    slack = slack_part(first(lambda: inbox.slack[2:]))
    assert first(lambda: inbox.pager[1:])["status"] == "resolved"
    assert mail["Subject"].startswith("[RESOLVED] node1:10400: ")
    assert (slack["title"], slack["color"]) == ("[RESOLVED] node1:10400: 1 resolved", "good")
    for text in body(mail, "plain"), body(mail, "html"), slack["text"]:
        assert "fired for 1h15m0s" in text
        assert "What to do" not in text


@pytest.mark.parametrize("command", ["<!channel>&amp;", "<img src=x>*_`", '"><a href=x>{{.}}', "<@U1>|é日本"])
def test_a_command_full_of_markup_stays_text(alertmanager, inbox, command):
    alertmanager.fire(alertmanager.alert("GPURunawayProcessIdle", f"End {command}.", **PROCESS | {"command": command}))

    mail, slack = first(lambda: inbox.mail_to("ada")), slack_part(first(lambda: inbox.slack))
    assert body(mail, "plain").count(command) == 2
    assert command not in mail["Subject"]
    for markup in body(mail, "html"), slack["text"]:
        assert command not in markup
        assert html.unescape(markup).count(command) == 2
    assert not set("<>") & set(slack["text"] + slack["title"] + slack["fallback"])
    assert "text" not in slack["mrkdwn_in"]


@pytest.mark.parametrize("cause", ["GPUDriverDown", "GPUExporterDown"])
def test_a_dead_host_is_one_message_and_not_nine(alertmanager, inbox, cause):
    symptoms = [alertmanager.alert("GPULost", gpu=str(gpu)) for gpu in range(8)]
    symptoms += alertmanager.alert("GPUMissing"), alertmanager.alert("GPURunawayProcessIdle", **PROCESS)
    alertmanager.fire(alertmanager.alert(cause), *symptoms)
    first(lambda: inbox.pager)
    # Another host's alert is not silenced, and by the time that it arrives, any other message would have.
    alertmanager.fire(alertmanager.alert("GPULost", instance="node2:10400", gpu="0"))
    eventually(lambda: len(inbox.pager) >= 2 and len(inbox.slack) >= 2)

    assert [[alert["labels"]["alertname"] for alert in page["alerts"]] for page in inbox.pager] == [
        [cause],
        ["GPULost"],
    ]
    assert (len(inbox.slack), inbox.mail) == (2, [])


@pytest.mark.parametrize(
    ("cause", "symptom"),
    [
        ("GPULost", "GPUXidCritical"),
        ("GPUXidCritical", "GPURowRemapPending"),
        ("GPUUsedOutsideAllocation", "GPUExclusiveModeViolation"),
        ("GPUThermalSlowdown", "GPUTemperatureHigh"),
        ("GPUExclusiveModeViolation", "GPUTooManyUsers"),
    ],
)
def test_a_cause_silences_its_symptom_on_that_gpu_alone(alertmanager, cause, symptom):
    elsewhere = [{"gpu": "1"}, {"gpu": "0", "instance": "node2:10400"}, {"gpu": "0", "cluster": "other"}]
    heard = [alertmanager.alert(cause, gpu="0"), *(alertmanager.alert(symptom, **labels) for labels in elsewhere)]
    alertmanager.fire(*heard, alertmanager.alert(symptom, gpu="0"))

    expected = {frozenset(alert["labels"].items()) for alert in heard}
    eventually(lambda: {frozenset(labels.items()) for labels in alertmanager.uninhibited()} == expected)


def test_a_hosts_alerts_share_a_message_which_slack_gets_shortened(alertmanager, inbox):
    alertmanager.fire(*(alertmanager.alert("GPULost", gpu=str(gpu)) for gpu in range(16)))

    slack = slack_part(
        first(lambda: [message for message in inbox.slack if "16 firing" in slack_part(message)["title"]])
    )
    assert (slack["color"], slack["text"].count("Runbook")) == ("danger", 10)
    assert "the first 10 of 16" in slack["text"]
    assert len(first(lambda: inbox.pager[::-1])["alerts"]) == 16


def test_a_message_names_the_host_and_the_job_and_links_to_no_file(alertmanager, inbox):
    alert = alertmanager.alert("GPUJobIdle", gpu="1", user="ada", job_id="1234")
    alert["annotations"] |= {"host": "gpu-17", "runbook_url": "file:///site/runbooks/GPUJobIdle.md"}
    alertmanager.fire(alert)

    mail, slack = first(lambda: inbox.mail_to("ada")), slack_part(first(lambda: inbox.slack))
    assert mail["Subject"].startswith("[FIRING] gpu-17: ")
    for text in body(mail, "plain"), body(mail, "html"), slack["text"]:
        assert ("gpu-17" in text, "job 1234" in text, "file:" in text) == (True, True, False)


@pytest.mark.parametrize("name", ["GPUEnforcerWillEnd", "GPUEnforcerEnded"])
def test_each_notice_of_the_enforcer_is_mailed_and_none_gets_an_all_clear(alertmanager, inbox, name):
    one, two = (alertmanager.alert(name, f"At {at}.", at=at, pid="4242", user="ada") for at in ("noon", "one"))
    alertmanager.fire(one, alertmanager.alert("GPUDriverDown"))
    eventually(lambda: inbox.mail_to("ada") and inbox.mail_to("gpu-admins"))
    alertmanager.resolve(one, after=timedelta(milliseconds=1))
    time.sleep(1.5)  # three of Alertmanager's intervals
    alertmanager.fire(two)
    for mailbox in "ada", "gpu-admins":
        eventually(lambda mailbox=mailbox: "At one." in body(inbox.mail_to(mailbox)[-1], "plain"))
        assert ["Resolved" in body(mail, "plain") for mail in inbox.mail_to(mailbox)] == [False, False]
