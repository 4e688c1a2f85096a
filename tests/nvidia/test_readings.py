"""Each reading has a distinct value here, so that a slip of unit or id shows."""

import pytest
from pytest import approx

from gpuwarden.metrics import declarations
from gpuwarden.nvidia.plan import DEFAULT_COLLECTORS
from gpuwarden.units import GIB, MIB
from support.rig import made_up


def numbered(labels, start):
    return {label: start + number for number, label in enumerate(labels.split())}


def scaled(values, factor):
    return {label: approx(value * factor) for label, value in values.items()}


CLOCKS, MAX_CLOCKS = numbered("graphics sm memory video", 1401), numbered("graphics sm memory video", 2001)
THRESHOLDS = numbered("shutdown slowdown memory_max gpu_max", 91)
THROTTLED = numbered("power_cap sync_boost software_thermal hardware_thermal power_brake", 201)
ECC, LIFETIME, ROWS, PAGES = (numbered("corrected uncorrected", start) for start in (301, 311, 321, 331))
NVLINK_DATA, NVLINK_ERRORS = numbered("transmit receive", 401), numbered("crc replay recovery", 411)
PIPES = numbered("integer tensor fp64 fp32 fp16", 21)
GPM = PIPES | numbered("sm occupancy dram pcie_transmit pcie_receive nvlink_transmit nvlink_receive", 61)

# Metric: the scenario's keys, and the value or values expected.
READINGS = {
    "memory_temperature_celsius": ({"memory_temperature": 57}, 57),
    "temperature_threshold_celsius": ({"thresholds": THRESHOLDS}, THRESHOLDS),
    "fan_speed_ratio": ({"fan": 44}, 0.44),
    "power_watts": ({"power": 123.456}, 123.456),
    "power_limit_watts": ({"power_limit": 650}, 650),
    "energy_joules_total": ({"energy": 17394.235}, 17394.235),
    "memory_bus_activity_ratio": ({"memory_bus": 31}, 0.31),
    "encoder_activity_ratio": ({"encoder": 12}, 0.12),
    "decoder_activity_ratio": ({"decoder": 13}, 0.13),
    "clock_hertz": ({"clocks": CLOCKS}, scaled(CLOCKS, 1e6)),
    "clock_max_hertz": ({"max_clocks": MAX_CLOCKS}, scaled(MAX_CLOCKS, 1e6)),
    "performance_state": ({"performance_state": 8}, 8),
    "throttled_seconds_total": ({"throttled": THROTTLED, "clock_events": []}, THROTTLED),
    "persistence_enabled": ({"persistence": 1}, 1),
    "vgpu_licensed": ({"vgpu_licensed": False}, 0),
    "ecc_enabled": ({"ecc_enabled": 1}, 1),
    "ecc_errors_total": ({"ecc_errors": ECC}, ECC),
    "ecc_lifetime_errors_total": ({"ecc_lifetime_errors": LIFETIME}, LIFETIME),
    "remapped_rows": ({"remapped_rows": ROWS}, ROWS),
    "row_remap_pending": ({"row_remap_pending": 1}, 1),
    "row_remap_failed": ({"row_remap_failed": 1}, 1),
    "retired_pages": ({"retired_pages": PAGES}, PAGES),
    "retired_pages_pending": ({"retired_pages_pending": 1}, 1),
    "recovery_action": ({"recovery_action": 2}, {"reboot": 1}),
    "pcie_generation": ({"pcie_generation": 3}, 3),
    "pcie_max_generation": ({"pcie_max_generation": 4}, 4),
    "pcie_width_lanes": ({"pcie_width": 4}, 4),
    "pcie_max_width_lanes": ({"pcie_max_width": 8}, 8),
    "pcie_replays_total": ({"pcie_replays": 77}, 77),
    "nvlink_up": ({"nvlinks": [1, 0, 1]}, {"0": 1, "1": 0, "2": 1}),
    "nvlinks_up": ({"nvlinks": [1, 0, 1]}, 2),
    "nvlink_data_bytes_total": ({"nvlink_data": NVLINK_DATA, "nvlinks": [1, 1]}, scaled(NVLINK_DATA, 1024)),
    "nvlink_errors_total": ({"nvlink_errors": NVLINK_ERRORS, "nvlinks": [1, 1]}, NVLINK_ERRORS),
    "sm_activity_ratio": ({"gpm": GPM}, 0.61),
    "sm_occupancy_ratio": ({"gpm": GPM}, 0.62),
    "dram_activity_ratio": ({"gpm": GPM}, 0.63),
    "pipe_activity_ratio": ({"gpm": GPM}, scaled(PIPES, 0.01)),
    "pcie_throughput_bytes_per_second": ({"gpm": GPM}, {"transmit": 64 * MIB, "receive": 65 * MIB}),
    "nvlink_throughput_bytes_per_second": ({"gpm": GPM}, {"transmit": 66 * MIB, "receive": 67 * MIB}),
}
DECLARED = {metric.name: metric for metric in declarations.telemetry.metrics}


def test_no_reading_is_left_untested():
    assert DECLARED.keys() == {*READINGS, "clock_event_active"}


@pytest.mark.parametrize("name", READINGS)
def test_a_reading_has_its_value_and_unit_and_is_absent_where_unsupported(rig, name):
    keys, expected = READINGS[name]
    scrape = rig(keys | {"utilization": 100}, dict.fromkeys(keys)).step()
    labels = DECLARED[name].labels
    assert (scrape.by(name, *labels, gpu=0) if labels else scrape.get(name, gpu=0)) == expected
    assert not scrape.all(name, gpu=1)
    assert not scrape.all("reading_errors_total")


@pytest.mark.parametrize("generation, kinds", [(3, "crc replay recovery"), (5, "crc recovery")])
def test_other_generations_of_nvlink_have_their_errors_too(rig, generation, kinds):
    scrape = rig({"nvlink_generation": generation, "nvlink_errors": NVLINK_ERRORS, "nvlinks": [1] * 18}).first
    assert scrape.by("nvlink_errors_total", "type") == {kind: NVLINK_ERRORS[kind] for kind in kinds.split()}


def test_a_counter_may_outgrow_32_bits(rig):
    assert rig({"ecc_errors": {"corrected": 2**40}}).first.get("ecc_errors_total", type="corrected") == 2**40


def test_each_compute_mode_has_its_own_number(rig):
    modes = "default", "exclusive_process", "prohibited"
    scrape = rig(*({"compute_mode": mode} for mode in modes)).first
    assert [scrape.get("compute_mode", gpu=gpu, mode=mode) for gpu, mode in enumerate(modes)] == [1, 1, 1]


def test_each_clock_event_has_its_own_bit(rig):
    host = rig({})
    reasons = host.first.by("clock_event_active", "reason")
    assert len(reasons) == 9
    for reason in reasons:
        active = host.set(0, clock_events=[reason]).step().by("clock_event_active", "reason")
        assert [name for name, value in active.items() if value] == [reason]


def test_an_idle_gpu_uses_no_memory_and_a_full_one_need_not_be_accessed(rig):
    scrape = rig({}, {"processes": [made_up(1, memory="70GiB")]}).first
    parts = [scrape.get(f"memory_{part}_bytes", gpu=0) for part in ("used", "reserved", "free", "total")]
    assert parts == [0, 480 * MIB, 85017493504, 85520809984]
    assert (scrape.get("memory_used_bytes", gpu=1), scrape.get("memory_bus_activity_ratio", gpu=1)) == (70 * GIB, 0)


@pytest.mark.parametrize("marker", [2**32 - 1, 2**64 - 1])
def test_not_available_markers_are_not_values(rig, marker):
    keys = "temperature", "memory_temperature", "fan", "pcie_replays", "encoder", "performance_state", "pcie_width"
    gpu = dict.fromkeys(keys, marker) | {"energy": marker / 1000, "ecc_errors": {"corrected": marker}}
    scrape = rig(gpu | {"processes": [made_up(1, memory=None)]}).step()
    absent = "temperature_celsius memory_temperature_celsius fan_speed_ratio pcie_replays_total encoder_activity_ratio"
    absent += " performance_state pcie_width_lanes energy_joules_total process_memory_bytes memory_unattributed_bytes"
    assert [name for name in absent.split() if scrape.all(name)] == []
    assert scrape.by("ecc_errors_total", "type") == {"uncorrected": 0}


def test_a_missing_sensor_is_not_a_cold_one(rig):
    scrape = rig({"profile": "desktop", "temperature": 0}).first
    assert scrape.get("temperature_celsius") is scrape.get("memory_temperature_celsius") is None


@pytest.mark.parametrize(
    "function, metric, reading",
    [
        ("nvmlDeviceGetTotalEnergyConsumption", "energy_joules_total", "energy_joules_total"),
        ("nvmlDeviceGetTemperatureV", "temperature_celsius", "temperature"),
        ("nvmlDeviceGetFieldValues", "ecc_errors_total", "ecc_errors_total"),
        ("nvmlDeviceGetSamples", "utilization_ratio", "utilization"),
        ("nvmlGpmSampleGet", "sm_activity_ratio", "gpm"),
        ("nvmlDeviceGetComputeRunningProcesses_v2", "holders", "compute_processes"),
    ],
)
def test_a_failing_reading_is_withdrawn_counted_and_taken_up_again(rig, function, metric, reading):
    host = rig({})
    assert host.step().all(metric)
    scrape = host.set(0, fail={function: 999}).minute()
    assert not scrape.all(metric)
    assert scrape.get("reading_errors_total", reading=reading) >= 1
    assert scrape.get("device_up") and scrape.get("power_watts")
    assert host.set(0, fail=None).step(times=7).all(metric)


def test_a_constant_that_fails_is_read_later(rig):
    host = rig({"fail": {"nvmlDeviceGetMaxClockInfo": 999}})
    assert not host.first.all("clock_max_hertz")
    assert len(host.set(0, fail=None).minute().all("clock_max_hertz")) == 4


def test_constants_and_unsupported_readings_are_asked_for_once_and_slow_ones_each_minute(rig):
    host = rig({})
    host.step()
    host.calls.clear()
    host.step(times=12)
    once = "FanSpeed", "NvLinkState", "GridLicensableFeatures", "MaxClockInfo", "TemperatureThreshold", "Name"
    assert [name for name in once if host.calls[f"nvmlDeviceGet{name}"]] == []
    assert host.calls["nvmlDeviceGetTotalEnergyConsumption"] == host.calls["nvmlGpmMetricsGet"] == 2
    assert host.calls["nvmlDeviceGetPowerUsage"] == 12


@pytest.mark.parametrize("interval", [1, 10, 25, 45, 120])
def test_no_reading_gets_over_a_minute_old(rig, interval):
    host = rig({"pcie_replays": 1}, interval=interval)
    scrape = host.set(0, pcie_replays=2).step(interval, times=max(1, 60 // interval))
    assert scrape.get("pcie_replays_total") == 2


def test_old_drivers_get_old_calls_and_no_field_that_meant_something_else(rig):
    missing = dict.fromkeys(("nvmlDeviceGetTemperatureV", "nvmlDeviceGetCurrentClocksEventReasons"), 13)
    scrape = rig({"throttled": THROTTLED, "fail": missing}, driver="535.54.03").first
    assert scrape.by("throttled_seconds_total", "reason") == numbered("power_cap sync_boost software_thermal", 201)
    assert (scrape.get("temperature_celsius"), scrape.get("clock_event_active", reason="idle")) == (40, 1)


def test_a_driver_that_cannot_tell_reserved_memory_apart_leaves_an_empty_gpu_free(rig):
    scrape = rig({"memory_reserved": None, "orphaned_memory": "400MiB"}).first
    assert scrape.get("memory_reserved_bytes") is scrape.get("memory_unattributed_bytes") is None
    assert scrape.get("slots_occupied") == 0


def test_the_blocking_pcie_call_is_made_only_on_request_and_without_gpm(rig):
    gpus = {"profile": "a100", "pcie_throughput": {"transmit": 5, "receive": 7}}, {}
    assert not rig(*gpus).step().all("pcie_throughput_bytes_per_second", gpu=0)
    host = rig(*gpus, collectors=DEFAULT_COLLECTORS | {"pcie-throughput"})
    assert host.first.by("pcie_throughput_bytes_per_second", "direction") == {"transmit": 5120, "receive": 7168}
    assert host.calls["nvmlDeviceGetPcieThroughput"] == 2


def test_a_large_host_spreads_its_costly_readings_over_samples(rig):
    host = rig(*[{}] * 40)
    pages = host.first, *(host.step() for _ in range(3))
    assert [len(page.all("energy_joules_total")) for page in pages] == [16, 16, 32, 40]
