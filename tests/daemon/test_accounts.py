import random

from pytest import approx

from gpuwarden.state import usage
from support.rig import made_up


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
        scrape = host.set(0, processes=[made_up(1), made_up(pid, f"user{pid}")]).step()
    assert set(scrape.by("user_held_seconds_total", "user")) == {"ada", "user10", "user11"}
