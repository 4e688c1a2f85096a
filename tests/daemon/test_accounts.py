import random

import pytest
from pytest import approx

from gpuwarden.state import usage
from support.rig import made_up

SERVICE = {"uid": 999, "unit": "ollama.service"}


def totals(scrape):
    return [scrape.by(f"user_{kind}_seconds_total", "user") for kind in ("held", "busy", "wasted")]


def test_held_time_is_split_by_user_and_busy_time_by_work(rig):
    shared = [made_up(1, utilization=30), made_up(2, utilization=30), made_up(3, "bo", utilization=20)]
    desktop = made_up(5, "cy", kind="graphics")
    scrape = rig({"processes": shared}, {"processes": [made_up(4, "bo"), desktop]}).step(times=10)
    expected = {"ada": 50, "bo": 150}, {"ada": 60, "bo": 20}, {"ada": 0, "bo": 130}
    assert totals(scrape) == [approx(values) for values in expected]


def test_hidden_work_is_not_credited_to_a_visible_user(rig):
    scrape = rig({"utilization": 90, "processes": [made_up(1, utilization=10)]}, hidden=True).step()
    assert scrape.get("user_busy_seconds_total") == approx(1)


def test_an_outage_is_charged_to_nobody(rig):
    host = rig({"processes": [made_up(1, utilization=100)]})
    host.step()
    host.set(0, fail=15).step(times=30)
    assert totals(host.set(0, fail=None).step(times=2)) == [{"ada": 20}, {"ada": 20}, {"ada": 0}]


def test_users_never_get_more_time_than_the_gpu_had(rig):
    chance, host = random.Random(1), rig({})
    for step in range(1, 100):
        pids = chance.sample(range(1, 9), chance.randrange(5))
        processes = [made_up(pid, f"user{pid % 3}", utilization=chance.choice([0, 20, 70])) for pid in pids]
        scrape = host.set(0, processes=processes).step()
        held, busy, wasted = (sum(values.values()) for values in totals(scrape))
        assert wasted - 1e-3 <= held <= 10 * step + 1e-3
        assert busy <= scrape.get("busy_seconds_total") + 1e-3


def test_a_user_is_remembered_for_a_day(rig):
    host = rig({"processes": [made_up(1)]})
    host.step()
    assert host.set(0, processes=[]).step(86000).get("user_held_seconds_total") == 10
    assert not host.step(1000).all("user_held_seconds_total")


def test_churn_leaves_a_bounded_number_of_users(rig, monkeypatch):
    monkeypatch.setattr(usage, "MOST_USERS", 3)
    host = rig({})
    for pid in range(2, 12):
        scrape = host.set(0, processes=[made_up(1), made_up(pid, f"user{pid}")]).step(times=2)
    assert set(scrape.by("user_held_seconds_total", "user")) == {"ada", "user10", "user11"}


def in_job(pid, job_id, user="ada", **details):
    return made_up(pid, user, scheduler="slurm", job_id=job_id, **details)


def total(scrape, metric, **labels):
    return sum(sample.value for sample in scrape.all(metric, **labels))


def test_a_job_pays_for_the_gpus_that_it_leaves_empty(rig):
    given = {"allocations": [{"job_id": 7, "user": "ada", "account": "physics"}]}
    scrape = rig(given | {"processes": [in_job(1, 7, utilization=90)]}, given, given, given).step(times=10)
    assert [total(scrape, f"job_{kind}_seconds_total", account="physics") for kind in ("held", "busy")] == [400, 90]
    assert scrape.get("user_wasted_seconds_total") == approx(310)
    assert set(scrape.by("slots_occupied", "gpu").values()) == {1}


def test_an_ended_job_lingers_for_ten_minutes(rig):
    host = rig({"processes": [in_job(1, 7, memory="5GiB")]})
    host.step()
    scrape = host.set(0, processes=[]).step(times=59)
    assert (scrape.get("job_memory_peak_bytes"), scrape.all("job_info")) == (5 * 2**30, [])
    assert "gpuwarden_job_" not in host.step(times=3).text


def test_a_mig_device_counts_as_its_share(rig):
    devices = [{"profile": "3g.40gb"}, {"profile": "1g.10gb"}]
    scrape = rig({"mig": devices, "processes": [made_up(1, gpu_instance=7)]}).step(times=7)
    assert scrape.get("user_held_seconds_total") == approx(30)


def test_a_pause_is_not_charged_to_whoever_holds_the_gpu_afterwards(rig):
    host = rig({})
    host.set(0, processes=[made_up(1, age="2h")]).step(3600)
    assert host.step().get("user_held_seconds_total") == approx(10, abs=5)


def test_a_bystander_gets_neither_credit_nor_blame_for_work_that_nobody_listed_did(rig):
    scrape = rig({"profile": "a100", "utilization": 60, "processes": [made_up(1)]}).step(times=10)
    assert (scrape.get("user_busy_seconds_total"), scrape.get("user_wasted_seconds_total")) == (0, approx(40))
    assert scrape.get("process_last_active_timestamp_seconds") == scrape.get("sample_timestamp_seconds") - 100


def test_a_steady_holder_is_charged_the_cards_energy(rig):
    host = rig({"processes": [in_job(1, 7, utilization=70)]})
    scrape = host.step(times=30)
    used = scrape.get("energy_joules_total") - host.first.get("energy_joules_total")
    assert scrape.get("job_energy_joules_total") == scrape.get("user_energy_joules_total") == approx(used, rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_no_sum_exceeds_the_gpus_own_totals_and_no_counter_falls(rig, seed):
    chance = random.Random(seed)
    mig = {"mig": [{"profile": "3g.40gb"}, {"profile": "4g.40gb"}]} if seed == 5 else {}
    host, elapsed, counters = rig({"profile": ("h100", "a100")[seed % 2]} | mig, hidden=seed == 4), 0, {}
    kinds = [
        {},
        {"scheduler": "slurm", "job_id": 1},
        {"scheduler": "slurm", "job_id": 2},
        SERVICE,
        {"kind": "graphics"},
    ]
    for _ in range(120):
        if chance.random() < 0.6:
            processes = [
                made_up(
                    pid,
                    f"user{pid % 3}",
                    utilization=chance.choice([0, 20, 70]),
                    gpu_instance=7 + pid % 2 if mig else None,
                )
                | kinds[pid % 5]
                for pid in chance.sample(range(1, 12), chance.randrange(5))
            ]
            jobs = [{"job_id": job, "user": f"user{job}"} for job in chance.sample([1, 2, 3], chance.randrange(3))]
            host.set(0, processes=processes, allocations=jobs, utilization=chance.choice(["auto", "auto", 100]))
        seconds = chance.choice([1, 10, 10, 10, 40])
        scrape, elapsed = host.step(seconds), elapsed + seconds
        limits = {
            "held_seconds": elapsed,
            "wasted_seconds": elapsed,
            "busy_seconds": scrape.get("busy_seconds_total") or 0,
            "energy_joules": scrape.get("energy_joules_total") - host.first.get("energy_joules_total"),
        }
        for kind, limit in limits.items():
            everyone = total(scrape, f"user_{kind}_total") + total(scrape, f"service_{kind}_total")
            assert total(scrape, f"job_{kind}_total") - 0.01 <= everyone, kind
            assert everyone <= limit + 0.05, kind
        now = {(s.name, str(s.labels)): s.value for s in scrape.samples if s.name.endswith("_total")}
        assert [key for key in now if now[key] < counters.get(key, 0)] == []
        counters = now


def test_no_waste_is_lost_at_an_interval_that_is_out_of_step_with_the_driver(rig):
    scrape = rig({"processes": [made_up(1)]}, interval=0.25).step(0.25, times=40)
    assert scrape.get("user_wasted_seconds_total") == approx(10)


def test_a_pod_with_no_process_counts_under_no_name(rig):
    pod = {"scheduler": "kubernetes", "job_id": "team/train", "account": "team"}
    scrape = rig({"allocations": [pod]}).step()
    assert scrape.by("user_wasted_seconds_total", "user") == scrape.by("job_wasted_seconds_total", "user") == {"": 10}


def test_a_job_that_comes_and_goes_between_two_samples_is_charged(rig):
    host = rig({})
    host.step()
    hand_overs = host._sampler._gpus[0]._reader.hand_overs
    for second in range(1, 10):
        host.advance(1)
        host.set(0, processes=[made_up(1)] if 3 <= second <= 6 else [])
        hand_overs.look(host.machine.now())
    assert host.step(1).by("user_held_seconds_total", "user") == {"ada": approx(3, abs=1)}
