"""The verdicts in Python and the rules in PromQL give the same answers, on the same random histories."""

import random

import pytest

from gpuwarden.policy import compliance
from gpuwarden.policy.runaway import is_idle, is_overtime
from gpuwarden.sharing.choice import GpuRequest, NoGpuError, choose, survey
from gpuwarden.sharing.devices import devices_of
from support.rig import made_up
from support.rules import check_history

MINUTES, GPUS = 40, 6
SMALL = {"memory_total": "16GiB"}
POLICY = """
defaults: {time_limit: 6m, idle_limit: 3m}
overrides:
  - {match: {gpus: [1]}, compute_mode: exclusive_process}
  - {match: {gpus: [2]}, compute_mode: prohibited}
  - {match: {gpus: [3, 4]}, max_users: 1, compute_mode: default}
  - {match: {users: [cy]}, time_limit: none}
"""
ABOUT_GPUS = {
    "GPUExclusiveModeViolation": compliance.has_too_many_holders,
    "GPUComputeModeMismatch": compliance.in_wrong_mode,
    "GPUTooManyUsers": compliance.has_too_many_users,
}
ABOUT_PROCESSES = {
    "GPURunawayProcessOvertime": lambda timed, now: is_overtime(timed.limits, now - timed.start),
    "GPURunawayProcessIdle": lambda timed, now: timed.last_active and is_idle(timed.limits, now - timed.last_active),
}


def random_gpu(chance, index):
    processes = [
        made_up(
            10 * index + number + 1,
            user=chance.choice(["ada", "bo", "cy"]),
            utilization=chance.choice([0, 0, 40]),
            memory=chance.choice(["200MiB", "4GiB", "4GiB"]),
            kind=chance.choice(["compute", "compute", "compute", "graphics", "mps_client"]),
        )
        for number in range(chance.choice([0, 0, 1, 2, 3]))
    ]
    return {
        "processes": processes,
        "temperature": chance.randrange(30, 34),
        "compute_mode": chance.choice(["default", "default", "default", "exclusive_process", "prohibited"]),
        "orphaned_memory": chance.choice([0, 0, 0, "2GiB"]),
        "row_remap_failed": chance.choice([0] * 5 + [1]),
        "recovery_action": chance.choice([0] * 7 + [1]),
        "fail": chance.choice([None] * 9 + [15]),
    }


def alerts_by_python(state):
    now = state.snapshot.taken.wall
    for record in state.gpus.values():
        gpu = {"gpu": record.gpu.index}
        yield from (gpu | {"alertname": name} for name, holds in ABOUT_GPUS.items() if holds(record.gpu, record.limits))
        for name, holds in ABOUT_PROCESSES.items():
            yield from (gpu | {"alertname": name, "pid": t.process.pid} for t in record.processes if holds(t, now))


def coldest_free_by_python(host):
    gpus = [record.gpu for record in host.state.gpus.values()]
    try:
        [best] = choose(survey(devices_of(*gpus), host.policy, []), GpuRequest(free_only=True))
    except NoGpuError:
        return []
    return [{"gpu": best.device.gpu.index}]


@pytest.mark.parametrize("seed", range(3))
def test_the_rules_say_what_the_verdicts_say(rig, tmp_path, seed):
    chance, host = random.Random(seed), rig(SMALL, *[{}] * (GPUS - 1), policy=POLICY, interval=60)
    names = "|".join([*ABOUT_GPUS, *ABOUT_PROCESSES])
    pages, cases, seen, unfit = {}, [], set(), 0
    for minute in range(MINUTES):
        for index in range(GPUS):
            if not minute or chance.random() < 0.15:
                host.set(index, **random_gpu(chance, index))
        host.advance(60)
        pages[minute] = host.page()
        alerts = list(alerts_by_python(host.state))
        seen |= {alert["alertname"] for alert in alerts}
        # Pending alerts too: a verdict has no wait.
        cases.append((f'group by (alertname, gpu, pid) (ALERTS{{alertname=~"{names}"}})', minute, alerts))
        # A lost GPU's alerts stand, and it has no verdict.
        critical = 'group by (gpu) (ALERTS{severity="critical"} and on (gpu) gpuwarden_device_up == 1)'
        gpus = [record.gpu for record in host.state.gpus.values()]
        cases.append((critical, minute, [{"gpu": gpu.index} for gpu in gpus if gpu.unfit]))
        unfit += sum(bool(gpu.unfit) for gpu in gpus)
        coldest = "group by (gpu) (instance:gpuwarden_temperature_celsius:coldest_free)"
        cases.append((coldest, minute, coldest_free_by_python(host)))
    assert len(seen) >= 4 and unfit
    assert any(b"\ngpuwarden_undersized{" in page for page in pages.values())
    check_history(tmp_path, pages, cases)
