"""A healthy week raises nothing, and each fault that is put into it is one message from a real Alertmanager."""

import itertools
from collections import Counter
from datetime import datetime, timezone

from support import week
from support.rules import GROUPS
from support.tools import eventually
from support.week import BUSIEST, CRASHED, FROZEN, OFF, process, slurm_job

CLOSELY = range(BUSIEST, BUSIEST + 90)
ONSET = BUSIEST + 5


def loud(firing):
    alerts = itertools.chain(*firing.values())
    return {(alert["instance"], alert["alertname"]) for alert in alerts if alert["severity"] != "info"}


def test_a_healthy_week_raises_no_warning_or_page(tmp_path):
    firing = week.firing(tmp_path, week.BUSY | week.REAL, range(0, week.WEEK + 1, 30))
    assert loud(firing) == set()
    assert "GPUHostSwitchedOff" in {alert["alertname"] for alert in firing[week.WEEK]}, "the rules ran to the end"


def faulty(*stages, **lasting):
    """A training host. From each stage's minute after the onset, it is in that state or its GPU 0 has that change.

    A stage may be a function of the minute.
    """

    def host(minute):
        healthy = slurm_job(7) | {"nvlinks": [1] * 4}
        change = next((one for start, one in reversed([(0, lasting), *stages]) if minute >= ONSET + start), {})
        change = change(minute) if callable(change) else change
        return change if isinstance(change, str) else {"gpus": [healthy | change, healthy]}

    return host


def idle_job(minute):
    return {"gpus": [slurm_job(99, utilization=0), slurm_job(99) | {"processes": []}]}


def intruded(minute):
    gpu = slurm_job(7)
    return {"processes": [*gpu["processes"], process(8, user="bo")]}


ECC = {"ecc_errors": {"uncorrected": 1}}
# Each host, and an alert of each message that it should cause.
FAULTS = {
    "lost": (faulty(fail=15), ["GPULost"]),
    "bad-memory": (faulty(**ECC, xids=[48], row_remap_pending=1), ["GPUUncorrectableECCErrors"]),
    "narrowed": (faulty(pcie_width=8), ["GPUPCIeLinkNarrowed"]),
    "unlinked": (faulty(nvlinks=[]), ["GPUNVLinkDown"]),
    "hot": (faulty(temperature=87, clock_events=["software_thermal"]), ["GPUThermalSlowdown"]),
    "orphaned": (faulty(allocations=[], processes=[process(9, dead=True, utilization=0)]), ["GPUMemoryOrphaned"]),
    "intruded": (faulty((0, intruded)), ["GPUUsedOutsideAllocation"]),
    "stalling": (faulty((0, lambda minute: {} if minute % 6 else {"fail": 15})), ["GPUStalling"]),
    "crashing": (faulty((0, lambda minute: CRASHED if minute % 2 else {})), ["GPUDriverUnstable"]),
    "driver-down": (faulty((0, CRASHED)), ["GPUDriverDown"]),
    "frozen": (faulty((0, FROZEN)), ["GPUSamplesStopped"]),
    "sick-then-dead": (faulty((25, OFF), **ECC), ["GPUUncorrectableECCErrors"]),
}
IDLE_JOB = {"idle-1": idle_job, "idle-2": idle_job}
POWER_CUT = {f"rack-{n}": lambda minute: {"gpus": [{}]} if minute < ONSET + 2 else OFF for n in range(20)}
NEVER_UP = {"new": lambda _: OFF}


def growing(megabytes):
    return faulty((0, lambda minute: slurm_job(7, memory=f"{8000 + megabytes(minute - ONSET)}MiB")))


def test_the_slowest_alerts_give_the_same_verdicts_at_their_own_interval(tmp_path):
    slow = {rule.get("alert") for group in GROUPS if group.get("interval") == "2m" for rule in group["rules"]}
    expected = {(name, alert) for name, (_, alerts) in FAULTS.items() for alert in alerts if alert in slow}
    hosts = week.BUSY | {name: FAULTS[name][0] for name, _ in expected} | {"idle": idle_job}
    hosts |= {"leaking": growing(lambda age: 800 * age), "loading": growing(lambda age: 3000 * min(age, 18))}
    firing = week.firing(tmp_path, hosts, CLOSELY, every=2)
    expected |= {("idle", "GPUJobIdle"), ("leaking", "GPURunawayProcessMemoryGrowth"), ("hot", "GPUTemperatureHigh")}
    assert {(host, alert) for host, alert in loud(firing) if alert in slow} == expected
    first = next(alerts for _, alerts in sorted(firing.items()) if any(one["instance"] == "hot" for one in alerts))
    assert {one["alertname"] for one in first if one["instance"] == "hot"} == {"GPUThermalSlowdown"}, "to inhibit"


def replay(alertmanager, inbox, firing):
    """Pass on each change as Prometheus would. Another alert follows it, and when that arrives, so has the change."""
    before = []
    for minute in CLOSELY:
        now = firing[minute]
        if now != before:
            alertmanager.started = datetime.now(timezone.utc)
            ended = {"endsAt": alertmanager.started.isoformat()}
            alertmanager.fire(
                *(alertmanager.alert(labels["alertname"], **labels) for labels in now),
                *(alertmanager.alert(labels["alertname"], **labels) | ended for labels in before if labels not in now),
            )
            alertmanager.fire(alertmanager.alert("GPUTooManyUsers", instance=f"marker-{minute}"))
            eventually(lambda minute=minute: f"marker-{minute}" in str(inbox.slack))
        before = now


def test_each_fault_is_one_message_and_the_healthy_hosts_send_none(tmp_path, alertmanager, inbox):
    hosts = week.BUSY | {name: host for name, (host, _) in FAULTS.items()} | IDLE_JOB | POWER_CUT | NEVER_UP
    firing = week.firing(tmp_path, hosts, CLOSELY)
    assert {host for host, _ in loud(firing)} == hosts.keys() - week.BUSY.keys()
    replay(alertmanager, inbox, firing)

    def check():
        # Slack gets a copy of all that goes to the pager or the administrators.
        messages = [message["attachments"][0] for message in inbox.slack]
        titles = Counter(message["title"].partition(":")[0] for message in messages if "marker" not in message["title"])
        expected = {f"[FIRING] {name}": len(alerts) for name, (_, alerts) in FAULTS.items()}
        # Hosts that are down share a group, so a later one's message lists the earlier ones too.
        expected |= {
            "[FIRING] new": 1,
            "[FIRING] Several hosts": len(["power cut", "the sick host's death", "idle job"]),
        }
        assert titles == expected
        for name, (_, alerts) in FAULTS.items():
            about = [message["text"] for message in messages if f" {name}:" in message["title"]]
            assert all(f"/{alert}.md" in text for alert, text in zip(alerts, about, strict=True))
        down = [page for page in inbox.pager if page["groupLabels"].get("alertname") == "GPUExporterDown"]
        assert [len(page["alerts"]) for page in down] == [1, 21, 22]
        assert {page["status"] for page in inbox.pager} == {"firing"}
        (mail,) = inbox.mail_to("ada")
        assert mail.get_body(["plain"]).get_content().count("GPUJobIdle)") == 4
        return len(inbox.mail_to("bo")) == 1

    eventually(check)
