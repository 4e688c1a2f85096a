from pytest import approx

from gpuwarden.units import GIB
from support.rig import made_up

THREE = [{"gpu_instance": 7}, {"gpu_instance": 8}, {"gpu_instance": 2, "profile": "3g.40gb", "memory": "40GiB"}]


def test_each_device_is_a_slot_and_the_most_crowded_gives_the_holders(rig):
    processes = [made_up(1, gpu_instance=7), made_up(2, gpu_instance=2), made_up(3, "bo", gpu_instance=2)]
    scrape = rig({"mig": THREE, "processes": processes}).first
    names = "mig_enabled", "slots", "slots_occupied", "processes", "holders", "users"
    assert [scrape.get(name) for name in names] == [1, 3, 2, 3, 2, 2]
    assert scrape.by("mig_occupied", "gpu_instance") == {"7": 1, "8": 0, "2": 1}
    assert scrape.by("mig_memory_used_bytes", "gpu_instance") == {"7": 2 * GIB, "8": 0, "2": 4 * GIB}
    assert scrape.get("mig_memory_total_bytes", gpu_instance=2) == 40 * GIB
    assert scrape.all("mig_info", gpu_instance=2, profile="3g.40gb")[0].labels["mig_uuid"].startswith("MIG-")
    assert scrape.get("process_info", pid=1, gpu_instance=7)


def test_compute_instances_share_memory_but_not_holders(rig):
    halves = [{"gpu_instance": 1, "compute_instance": number} for number in (0, 1)]
    scrape = rig({"mig": halves, "processes": [made_up(1, gpu_instance=1)]}).first
    assert scrape.by("mig_occupied", "compute_instance") == {"0": 1, "1": 0}
    assert scrape.get("mig_memory_used_bytes") == 2 * GIB


def test_a_busy_mig_gpu_never_reads_as_idle(rig):
    gpu = {"mig": THREE, "processes": [made_up(1, gpu_instance=7, utilization=80)]}
    scrape = rig(gpu, gpu | {"profile": "a100"}).step()
    unknown = "utilization_ratio", "process_last_active_timestamp_seconds", "user_wasted_seconds_total"
    assert [name for name in unknown if scrape.all(name)] == []
    assert scrape.by("mig_utilization_ratio", "gpu_instance", gpu=0) == {"7": 0.8, "8": 0, "2": 0}
    by_name = {"sm_activity": 0.953, "sm_occupancy": 0.141, "dram_activity": 0.232}
    for name, full in by_name.items():
        assert scrape.get(f"mig_{name}_ratio", gpu_instance=7) == approx(0.8 * full)
    assert scrape.get("mig_pipe_activity_ratio", gpu_instance=7, pipe="tensor") == approx(0.74)
    assert not scrape.all("mig_utilization_ratio", gpu=1)


def test_it_follows_reslicing_and_the_mode(rig):
    host = rig({})
    assert host.set(0, mig=THREE).step(times=2).get("slots") == 3
    scrape = host.set(0, mig=[{"gpu_instance": 7, "profile": "7g.80gb"}]).step(times=2)
    assert scrape.by("mig_info", "profile") == {"7g.80gb": 1}
    assert list(scrape.by("mig_sm_activity_ratio", "gpu_instance")) == ["7"]
    assert host.set(0, mig=[]).step().get("slots") == 0
    scrape = host.set(0, mig=None, utilization=30).step()
    assert [scrape.get(name) for name in ("mig_enabled", "slots", "utilization_ratio")] == [0, 1, 0.3]
    assert not scrape.all("reading_errors_total")


def test_devices_that_cannot_be_listed_are_unknown_for_that_sample(rig):
    host = rig({"mig": THREE, "fail": {"nvmlDeviceGetGpuInstanceId": 2}})
    assert host.first.get("slots") is host.first.get("holders") is None
    assert host.set(0, fail=None).step().get("slots") == 3


def test_a_mode_that_waits_for_a_reset_is_not_the_mode(rig):
    scrape = rig({"mig_pending": True}, {"mig": THREE, "mig_pending": False}).first
    assert (scrape.by("mig_enabled", "gpu"), scrape.by("slots", "gpu")) == ({"0": 0, "1": 1}, {"0": 1, "1": 3})
