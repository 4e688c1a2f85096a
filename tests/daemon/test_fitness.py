"""Which GPUs get no work, and which are free though they are not empty."""

import pytest

from support.rig import made_up

DESKTOP = made_up(1, command="Xorg", kind="graphics", memory="300MiB")


@pytest.mark.parametrize(
    "fault, reason",
    [
        ({"ecc_errors": {"uncorrected": 2}}, "uncorrectable_ecc"),
        ({"row_remap_failed": 1}, "row_remap_failed"),
        ({"recovery_action": 1}, "recovery_action"),
        (
            {"recovery_action": None, "fail": {"nvmlDeviceGetPowerUsage": 16, "nvmlDeviceGetComputeMode": 16}},
            "reset_required",
        ),
        ({"xids": [48]}, "fatal_xid"),
    ],
)
def test_an_unfit_gpu_has_one_reason_and_no_slot(rig, fault, reason):
    scrape = rig({}, {}).set(0, **fault).minute()
    assert [(s.labels["gpu"], s.labels["reason"]) for s in scrape.all("unfit")] == [("0", reason)]
    assert (scrape.by("slots", "gpu"), scrape.get("device_up", gpu=0)) == ({"0": 0, "1": 1}, 1)


@pytest.mark.parametrize(
    "blemish",
    [
        {"ecc_lifetime_errors": {"uncorrected": 9}, "ecc_errors": {"corrected": 4000}},
        {"clock_events": ["power_cap"]},
        {"xids": [13, 31, 43, 45]},
        {"fail": 3},
    ],
)
def test_a_blemish_leaves_a_gpu_fit(rig, blemish):
    scrape = rig({}).set(0, **blemish).minute()
    assert (scrape.all("unfit"), scrape.get("slots"), scrape.get("device_up")) == ([], 1, 1)


def test_a_fatal_xid_counts_for_an_hour(rig):
    host = rig({})
    host.set(0, xids=[79]).step()
    assert host.step(3500).get("slots") == 0
    assert host.step(200).get("slots") == 1


@pytest.mark.parametrize(
    "gpu, occupied",
    [
        ({"processes": [DESKTOP], "orphaned_memory": "2GiB"}, 0),
        ({"processes": [made_up(1, kind="both", memory="200MiB")]}, 0),
        ({"processes": [made_up(1, kind="both", memory="600MiB")]}, 1),
        ({"processes": [made_up(1, kind="both", memory="200MiB")], "compute_mode": "exclusive_process"}, 1),
        ({"processes": [DESKTOP], "compute_mode": "exclusive_process"}, 0),
        ({"numa_node": 2, "orphaned_memory": "30GiB"}, 0),
        ({"orphaned_memory": "2GiB"}, 1),
    ],
)
def test_free_means_that_a_job_could_have_it(rig, gpu, occupied):
    assert rig(gpu).step().get("slots_occupied") == occupied


def test_a_desktop_explains_nothing_where_processes_are_hidden(rig):
    assert rig({"processes": [DESKTOP], "orphaned_memory": "2GiB"}, hidden=True).step().get("slots_occupied") == 1


def test_temperature_limits_come_from_margins_where_a_card_has_only_those(rig):
    margins = {"current": 47, "shutdown": -8, "slowdown": -2, "memory_max": 0, "gpu_max": 0}
    scrape = rig({"thresholds": dict.fromkeys(list(margins)[1:]), "margins": margins}).minute()
    assert scrape.by("temperature_threshold_celsius", "threshold") == {"shutdown": 95, "slowdown": 89, "gpu_max": 87}


@pytest.mark.parametrize("watts, shown", [(593, None), (150, 150)])
def test_impossible_power_is_dropped_and_a_spike_is_kept(rig, watts, shown):
    assert rig({"power": watts, "power_limit": 80}).step().get("power_watts") == shown
