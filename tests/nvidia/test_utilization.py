import pytest
from pytest import approx

from gpuwarden.sampling import gpu_lifecycle
from support.rig import made_up
from support.tools import eventually

BURSTS = {"utilization": 25, "period": 2}
NO_BUFFER = {"fail": {"nvmlDeviceGetSamples": 3}}


@pytest.mark.parametrize("gpu", [{}, {"profile": "a100"}, {"profile": "desktop"}, NO_BUFFER], ids=str)
def test_it_is_a_mean_where_a_spot_reading_would_always_see_an_idle_card(rig, gpu):
    host = rig(gpu | BURSTS)
    scrape = host.step(times=6)
    assert scrape.get("utilization_ratio") == approx(0.25, abs=0.005)
    assert scrape.get("observed_seconds_total") == approx(60)
    assert scrape.get("busy_seconds_total") == approx(15, abs=0.2)


def test_a_spot_reading_is_the_last_resort(rig):
    scrape = rig({"profile": "a100", "utilization": 40} | NO_BUFFER).step(times=3)
    assert [scrape.get(name) for name in ("utilization_ratio", "observed_seconds_total")] == [0.4, 30]


def test_a_buffer_that_stays_empty_leaves_no_time_uncounted(rig):
    scrape = rig({"utilization": 40, "fail": {"nvmlDeviceGetSamples": 6}}).step(times=3)
    assert [scrape.get(name) for name in ("busy_seconds_total", "observed_seconds_total")] == [12, 30]


def test_time_before_the_exporter_is_not_counted(rig):
    scrape = rig({"utilization": 80}).first
    assert [scrape.get(n) for n in ("utilization_ratio", "busy_seconds_total", "observed_seconds_total")] == [0.8, 0, 0]


def test_samples_closer_than_the_buffers_count_no_time_twice(rig):
    scrape = rig({"utilization": 50}).step(0.05, times=200)
    assert scrape.get("observed_seconds_total") == approx(10, abs=0.21)
    assert scrape.get("utilization_ratio") == 0.5


def test_time_that_the_buffer_dropped_is_not_claimed(rig):
    assert rig({"utilization": 50}).step(60).get("observed_seconds_total") == approx(14.2)


def test_a_long_interval_drains_the_buffer_in_between(rig, monkeypatch):
    monkeypatch.setattr(gpu_lifecycle, "DRAIN_EVERY", 0.01)
    host = rig({"utilization": 90}, interval=30)
    for load in (90, 0, 0):
        host.set(0, utilization=load).advance(10)
        seen = host.calls["nvmlDeviceGetSamples"]
        eventually(lambda seen=seen: host.calls["nvmlDeviceGetSamples"] > seen + 1)
    scrape = host.step(0)
    assert [scrape.get(name) for name in ("utilization_ratio", "observed_seconds_total")] == approx([0.3, 30])


def test_without_any_source_it_is_absent(rig):
    scrape = rig({"utilization": None, "processes": [made_up(1)]}).step(times=2)
    names = "utilization_ratio busy_seconds_total process_last_active_timestamp_seconds user_wasted_seconds_total"
    assert [name for name in names.split() if scrape.all(name)] == []
    assert scrape.get("user_held_seconds_total") == 20


@pytest.mark.parametrize("jump", [-86400, 30 * 86400])
@pytest.mark.parametrize("suspended", [False, True])
def test_a_clock_step_or_a_suspend_makes_no_runaway_and_no_jump(rig, jump, suspended):
    host = rig({"processes": [made_up(1, utilization=50), made_up(2, "bo")]})
    host.step(times=3)
    wall, steady, uptime = host.moment
    host.moment = type(host.moment)(wall + jump, steady, uptime + (abs(jump) if suspended else 0))
    scrape = host.step(times=2)
    now = scrape.get("sample_timestamp_seconds")
    assert now == wall + jump + 20
    for clock in ("start", "last_active"):
        assert now - scrape.get(f"process_{clock}_timestamp_seconds", pid=2) == approx(50, abs=0.1)
    assert scrape.get("observed_seconds_total") == approx(40)
    assert scrape.get("user_held_seconds_total", user="bo") == approx(25)
