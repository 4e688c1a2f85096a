"""Who is warned, reprieved, spared and ended, and when."""

import os
import subprocess
import sys
import time

import pytest

from gpuwarden.enforce.local import light_work
from support.enforcement import POLICY
from support.rig import made_up

PID = 5_000_000
LONG = 600  # more than the idle limit and the grace


def ada(pid=PID, **details):
    return made_up(pid, uid=1000, **details)


def holding(*processes, **gpu):
    return {"processes": list(processes)} | gpu


def test_a_warning_says_what_when_and_how_and_the_end_comes_a_full_grace_later(bench):
    host = bench(holding(ada()))
    while not host.told:
        host.run(10)
    [(_, text)], [notice] = host.told, host.report.pending
    assert all(part in text for part in (f"process {PID} (python) on GPU 0", "in 2m", "give its GPU some work"))
    assert notice.time == host.rig.moment.wall + 120
    assert host.run(110).ended == []
    assert host.run(10).ended == [PID]
    assert "was ended" in host.told[-1][1]
    report = host.run(LONG).report
    assert (host.ended, report.warnings["idle"], report.endings["ended"], len(report.ended)) == ([PID], 1, 1, 1)
    assert not host.run(3600).report.ended


@pytest.mark.parametrize(
    "work", [holding(ada(utilization=1)), holding(ada(), light_work=0.001)], ids=["heavy", "light"]
)
@pytest.mark.parametrize("after", range(60, 121, 10))
def test_one_sample_of_work_cancels_the_warning_however_late(bench, work, after):
    host = bench(holding(ada()))
    while not host.told:
        host.run(10)
    host.run(after - 10).rig.set(0, **work)
    host.run(10).rig.set(0, **holding(ada(), light_work=0))
    assert (host.run(150).ended, host.logged("reprieve", "why")) == ([], ["it is working"])


def test_a_neighbour_that_works_in_bursts_causes_no_stream_of_warnings(bench):
    host = bench({})
    for utilization in [50, 0] * 10:
        host.rig.set(0, **holding(ada(), made_up(PID + 1, "bob", utilization=utilization)))
        host.run(30)
    assert (host.logged("warning"), host.ended) == ([str(PID)], [PID])


@pytest.mark.parametrize(
    "gpus",
    [
        [holding(ada(), light_work=0.001)],
        [holding(ada(encoder=20))],
        [holding(ada(), utilization=90)],
        [holding(ada(), made_up(PID + 1, kind="graphics", utilization=1), utilization=90)],
        [holding(ada(memory="100MiB"))],
        [holding(ada(gpu_instance=7), mig=[{}])],
        [holding(ada()), holding(ada(utilization=50))],
        [holding(ada()), {"fail": 15}],
        [holding(ada(), allocations=[{"job_id": "7", "user": "ada", "uid": 1000}])],
        [holding(made_up(PID, "63000", uid=63000, unit="llm.service"))],
        [holding(ada(dead=True))],
    ],
)
def test_is_left_alone(bench, gpus):
    host = bench(*gpus).run(LONG)
    assert (host.told, host.ended) == ([], [])


@pytest.mark.parametrize(
    "gpu, cpu, ended",
    [
        (holding(ada()), 1.0, True),
        (holding(ada(), made_up(PID + 1, "bob", utilization=90)), 0.001, False),
        (holding(ada(), made_up(PID + 1, "bob", utilization=90)), 0.0005, True),
        (holding(ada(), profile="a100"), 0.001, False),
        (holding(ada(), profile="a100"), 0.0005, True),
    ],
)
def test_where_the_gpu_cannot_rule_out_light_work_the_cpu_must(bench, monkeypatch, gpu, cpu, ended):
    host = bench(gpu)
    monkeypatch.setattr(light_work, "cpu_seconds", lambda *_: host.rig.moment.steady * cpu)
    assert host.run(LONG).ended == [PID] * ended


def test_cpu_time_is_that_of_the_named_process(job):
    assert light_work.cpu_seconds(os.getpid()) == pytest.approx(time.process_time(), abs=0.05)
    assert light_work.cpu_seconds(job()) < 0.1
    assert light_work.cpu_seconds(PID) is None


def test_nothing_is_judged_from_outside_the_hosts_pid_namespace(bench):
    host = bench(holding(ada()))
    host.rig.set(None, hidden=True)
    assert (host.run(LONG).told, host.report.paused) == ([], "evidence")


def test_a_small_context_on_another_gpu_shields_nothing(bench):
    assert bench(holding(ada()), holding(ada(memory="400MiB"))).run(LONG).ended == [PID]


ROOT, SERVICE = made_up(PID, "root", uid=0), made_up(PID, "vllm", uid=990, unit="vllm.service")


@pytest.mark.parametrize(
    "process, override, ended",
    [
        (ROOT, "{match: {users: root}, on_runaway: end}", True),
        (ROOT, "{match: {users: 0}, on_runaway: end}", True),
        (ROOT, "{match: {users: root}, idle_limit: 2m}", False),
        (ROOT, "{match: {users: '*'}, on_runaway: end}", False),
        (ROOT, "{match: {hosts: '*', commands: python}, on_runaway: end}", False),
        (SERVICE, "{match: {units: 'vllm*'}, idle_limit: 1m, on_runaway: end}", True),
        (SERVICE, "{match: {units: vllm}, idle_limit: 1m}", False),
        (SERVICE, "{match: {units: '*.service'}, idle_limit: 1m, on_runaway: end}", False),
        # A uid without a name may be anyone whom the directory cannot find either.
        (made_up(PID, "70001", uid=70001), "{match: {users: in-the-directory}, on_runaway: alert}", False),
        (made_up(PID, "70001", uid=70001), "{match: {users: [root, 5]}, on_runaway: alert}", True),
        (ada(gids=[70001]), "{match: {groups: in-the-directory}, idle_limit: none}", False),
        (ada(gids=[70001]), "{match: {groups: root}, idle_limit: none}", True),
    ],
)
def test_overrides(bench, process, override, ended):
    host = bench(holding(process), policy=f"{POLICY}overrides: [{override}]").run(LONG)
    assert host.ended == [PID] * ended
    assert len(host.logged("spared")) == (not ended)


def test_any_change_of_policy_starts_the_grace_again_but_a_comment_does_not(bench):
    host = bench(holding(ada())).run(100)
    host.set_policy(POLICY + "# checked")
    assert host.run(10).logged("reprieve") == []
    host.set_policy(POLICY.replace("1d", "2d"))
    assert (host.run(120).ended, host.logged("reprieve", "why")) == ([], ["the policy has changed"])
    assert host.run(10).ended == [PID]


def test_time_counts_from_when_it_was_first_seen_on_the_gpu_and_outlasts_a_restart(bench):
    host = bench(holding(ada(utilization=90, age="30d")), policy=POLICY.replace("1d", "10m")).run(500)
    host.restart()
    assert host.run(100).told == []
    assert (host.run(200).ended, host.logged("warning", "reason")) == ([PID], ["overtime"])


def test_a_pid_that_changes_hands_while_the_driver_lists_it_is_never_ended(bench):
    host = bench(holding(ada())).run(100)
    host.rig.set(0, processes=[]).set(0, **holding(made_up(PID, "bob")))
    host.run(10).restart()
    assert (host.run(LONG).ended, host.logged("warning", "user")) == ([], ["ada"])


def test_a_driver_that_shows_everything_idle_does_not_empty_the_host(bench):
    host = bench(holding(*(ada(PID + number) for number in range(8))), {})
    assert (len(host.run(3 * 3600).ended), host.report.paused) == (3, "limit")
    host.rig.set(1, **holding(made_up(PID + 9, "bob", utilization=50)))
    assert len(host.run(1800).ended) == 6


@pytest.mark.parametrize(
    "parent, groups, idle_is_ended",
    [("bash", (7, 7), True), ("jupyter-lab", (7, 8), True), ("python", (7, 7), False), ("pt_elastic", (7, 8), False)],
)
def test_an_idle_rank_of_a_working_job_is_spared(bench, parent, groups, idle_is_ended):
    host = bench(holding(ada()), holding(ada(PID + 1, utilization=90)))
    host.relate(PID + 2, 1, parent)
    for pid, group in zip((PID, PID + 1), groups, strict=True):
        host.relate(pid, PID + 2, group=group)
    assert host.run(LONG).ended == [PID] * idle_is_ended


@pytest.mark.parametrize(
    "parent, child, ended",
    [
        ({}, {"utilization": 90}, []),
        ({"utilization": 90}, {}, []),
        ({}, {"kind": "mps_client"}, []),
        ({}, {}, [PID]),
        ({}, {"memory": "100MiB"}, [PID]),
        ({"kind": "graphics", "utilization": 5}, {}, [PID + 1]),
    ],
)
def test_a_parent_and_its_child(bench, parent, child, ended):
    host = bench(holding(ada(**parent)), holding(ada(PID + 1, **child)))
    host.relate(PID, 1)
    host.relate(PID + 1, PID)
    assert host.run(LONG).ended == ended


def test_a_dry_run_logs_the_same_and_does_nothing(bench):
    host = bench(holding(ada()), dry_run=True).run(LONG)
    assert [(one["event"], one["dry_run"]) for one in host.events] == [
        (event, True) for event in ("warning", "ending", "outcome")
    ]
    assert (host.told, host.ended) == ([], [])


def test_cudas_own_polling_is_not_the_processs_work():
    script = """
import ctypes, sys, threading, time
def poll():
    ctypes.CDLL(None).prctl(15, b"cuda-EvtHandlr")
    while time.thread_time() < 0.3:
        pass
    print(time.process_time() - time.thread_time(), flush=True)
    sys.stdin.read()
threading.Thread(target=poll).start()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        own = float(child.stdout.readline())
        without = light_work.cuda_threads(child.pid)
        assert light_work.cpu_seconds(child.pid, without) == pytest.approx(own, abs=0.05)
