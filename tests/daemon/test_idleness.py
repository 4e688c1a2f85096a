"""What counts as idle, as orphaned and as a service."""

import subprocess

import pytest
from pytest import approx

from support.rig import made_up

SERVICE = made_up(1, "ollama", uid=999, unit="ollama.service")


def idle_for(scrape, pid=1):
    return scrape.get("sample_timestamp_seconds") - scrape.get("process_last_active_timestamp_seconds", pid=pid)


def test_an_idle_context_is_idle_and_light_work_is_not(rig):
    host = rig({"processes": [made_up(1)]}, {"processes": [made_up(2)], "light_work": 0.0001})
    scrape = host.step(times=60)
    assert (idle_for(scrape, 1), idle_for(scrape, 2)) == (approx(600, abs=20), approx(0, abs=20))


def test_light_work_that_starts_later_resets_the_clock(rig):
    host = rig({"processes": [made_up(1)]})
    host.step(times=60)
    assert idle_for(host.set(0, light_work=0.0001).step(times=9)) < 80


@pytest.mark.parametrize(
    "doubt",
    [
        {"utilization": 50, "fail": {"nvmlDeviceGetProcessUtilization": 999}},
        {"processes": [made_up(1), made_up(2, utilization=50, sampled_as=99)]},
        {"processes": [made_up(1), made_up(2)], "light_work": 0.0001},
        {"fail": 15},
    ],
    ids=["failing", "unmatched pid", "whose light work", "lost"],
)
def test_without_evidence_the_clock_neither_runs_nor_resets(rig, doubt):
    host = rig({"processes": [made_up(1)]})
    host.step(times=30)
    host.set(0, **doubt).step(times=60)
    host.scenario["gpus"][0] = {"processes": [made_up(1)]}
    assert 290 <= idle_for(host.set(None).step(times=2)) <= 390


def test_a_gap_between_samples_is_no_evidence(rig):
    host = rig({"profile": "a100", "processes": [made_up(1)]})
    host.step(times=3)
    assert idle_for(host.step(3600)) == approx(30)


def test_a_process_keeps_the_name_that_it_was_first_seen_by(rig):
    host = rig({"processes": [made_up(1, command="ray::IDLE")]})
    scrape = host.set(0, processes=[made_up(1, command="ray::train")]).step()
    assert list(scrape.by("process_start_timestamp_seconds", "command")) == ["ray::IDLE"]


def test_a_dead_processs_memory_is_orphaned_and_its_owner_named(rig):
    host = rig({"processes": [made_up(1, memory="3GiB"), made_up(2, "bo")]})
    scrape = host.set(0, processes=[made_up(1, memory="3GiB", dead=True), made_up(2, "bo")]).step()
    assert scrape.get("memory_orphaned_bytes", pid=1, user="ada") == 3 * 2**30


def test_a_real_process_that_ends_and_stays_listed_is_named(rig):
    child = subprocess.Popen(["sleep", "60"])
    host = rig({"processes": [{"pid": child.pid}]})
    assert host.first.get("memory_orphaned_bytes") == 0
    child.kill()
    child.wait()
    assert host.step().get("memory_orphaned_bytes", pid=child.pid, command="sleep") == 2 * 2**30


def test_unlisted_memory_is_orphaned_only_on_a_card_with_no_process(rig):
    host = rig({"processes": [made_up(1)], "orphaned_memory": "9GiB"})
    assert host.first.get("memory_orphaned_bytes") == 0
    assert host.set(0, processes=[]).step().get("memory_orphaned_bytes", user="ada") == 9 * 2**30
    assert not host.set(None, hidden=True).step().all("memory_orphaned_bytes")


def test_a_service_has_no_limits_and_is_no_ones_waste(rig):
    scrape = rig({"processes": [SERVICE]}, policy="defaults: {idle_limit: 5m, time_limit: 1h}").step()
    assert not scrape.all("process_idle_limit_seconds") + scrape.all("process_time_limit_seconds")
    assert not scrape.all("user_held_seconds_total")
    assert scrape.get("service_held_seconds_total", unit="ollama.service") == 10


@pytest.mark.parametrize(
    "match, process",
    [
        ("units: ollama", SERVICE),
        ("groups: 4242", made_up(1, gids=[4242])),
        ("schedulers: slurm", made_up(1, scheduler="slurm", job_id=1)),
        ("namespaces: team-*", made_up(1, scheduler="kubernetes", k8s_namespace="team-a", k8s_pod="x")),
    ],
)
def test_an_override_matches(rig, match, process):
    host = rig({"processes": [process, made_up(2)]}, policy=f"overrides: [{{match: {{{match}}}, idle_limit: 5m}}]")
    assert host.first.by("process_idle_limit_seconds", "pid") == {"1": 300, "2": 3600}


@pytest.mark.parametrize("links, up", [([1, 2, 2], 3), ([1, 0, 1], 2), (None, 0)], ids=["asleep", "down", "vanished"])
def test_which_nvlinks_are_up(rig, links, up):
    assert rig({"nvlinks": [1, 1, 1]}).set(0, nvlinks=links).minute().get("nvlinks_up") == up
