"""The queue and bookings."""

import os
import signal
import socket
import sys

import pytest

from gpuwarden.host import procfs
from gpuwarden.model import ComputeMode, Gpu, Owner, Process, ProcessKind, Slot
from gpuwarden.policy.limits import Policy, Rule
from gpuwarden.sharing import board, fairness, tickets
from gpuwarden.sharing.choice import GpuRequest, survey
from gpuwarden.sharing.devices import devices_of
from gpuwarden.sharing.reservations import Reservation
from support.gpus import held, picked, refusal, status, uuids
from support.tools import eventually, tool, unavailable

ADA, BEN, EVE = 100_999, 100_998, 100_997


@pytest.fixture
def as_user(spawn):
    """Start a program as another user, who may read the installation wherever it is."""
    if os.geteuid():
        unavailable("becoming another user needs root")

    def start(uid, host, *command):
        reading = "--inh-caps=+dac_override", "--ambient-caps=+dac_override"
        return spawn(host, tool("setpriv"), f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *reading, *command)

    return start


def starts(holders, waiters, **policy):
    """Who can start. `holders` has a uid or None for each GPU, and `waiters` a uid, a count and the seconds waited."""
    gpus = [
        Gpu(n, f"GPU-{n}", compute_mode=ComputeMode.DEFAULT, slots=(Slot(f"GPU-{n}", None, (), False),))
        for n in range(len(holders))
    ]
    claims = [Reservation(f"GPU-{n}", uid, "", None, 0) for n, uid in enumerate(holders) if uid]
    queue = [
        tickets.Ticket(tickets.now() - waited * 10**9, number, uid, GpuRequest(count, free_only=True))
        for number, (uid, count, waited) in enumerate(waiters)
    ]
    rules = Policy((Rule({}, policy),))
    order = fairness.turns(queue, survey(devices_of(*gpus), rules, claims), rules)
    return [turn.ticket.pid for turn in order if turn.ready]


def test_whose_turn_it_is():
    assert starts([ADA, None], [(ADA, 1, 9), (BEN, 1, 5), (EVE, 1, 1)]) == [1]
    assert starts([None] * 3, [(ADA, 1, 9), (ADA, 1, 8), (BEN, 1, 1)]) == [0, 2, 1]
    assert starts([EVE, None], [(ADA, 2, 9), (BEN, 1, 1)]) == []
    assert starts([ADA, EVE, None], [(ADA, 2, 9), (BEN, 1, 1)]) == [1]
    assert starts([ADA, EVE, None], [(ADA, 2, 900), (BEN, 1, 1)]) == []
    assert starts([None], [(ADA, 2, 900), (BEN, 1, 1)]) == [1]
    assert starts([ADA, None, None, None], [(ADA, 2, 900), (ADA, 1, 5), (BEN, 1, 1)], max_gpus=2) == [2]


@pytest.mark.parametrize("holder, kept", [("job", True), ("old job", True), ("notebook", False), ("service", False)])
def test_nothing_is_saved_up_behind_a_program_that_stays(monkeypatch, holder, kept):
    monkeypatch.setattr(fairness, "SETTLED", 0 if holder in ("old job", "notebook") else 1e9)
    monkeypatch.setattr(procfs, "system_unit", lambda *_: "vllm.service" if holder == "service" else "")
    process = Process(os.getpid(), ProcessKind.COMPUTE, Owner(uid=900))
    slots = Slot("GPU-0", None, (process,), True), Slot("GPU-1", None, (), False)
    gpus = [Gpu(n, slot.uuid, compute_mode=ComputeMode.DEFAULT, slots=(slot,)) for n, slot in enumerate(slots)]
    claims = [Reservation("GPU-0", 900, "", os.getpid(), 0)] if holder == "old job" else []
    large = tickets.Ticket(0, 1, ADA, GpuRequest(2, free_only=True))
    [turn] = fairness.turns([large], survey(devices_of(*gpus), Policy(), claims), Policy())
    assert turn.takes == ({"GPU-1"} if kept else set())
    # Once it has waited long, a job that does not wait may no longer join the one on GPU 0 either.
    for seniority, expected in (1e9, turn.takes), (0, turn.awaits):
        monkeypatch.setattr(fairness, "SENIORITY", seniority)
        assert turn.kept(from_waiter=False) == expected


def test_nothing_is_saved_up_behind_a_stopped_job(simulate, hold):
    host = simulate({}, {})
    (job := hold(host, "--free")).stdout.readline()
    assert "waiting" in hold(host, "--free", "--wait", "-n2").stderr.readline()
    assert "kept for the queue" in refusal(host)
    assert status(host)["coldest_free"] is None
    os.killpg(job.pid, signal.SIGSTOP)
    assert eventually(lambda: picked(host)) == [1]


def test_more_memory_than_an_empty_card_has_is_not_waited_for(simulate):
    host = simulate({})
    [gpu] = status(host)["gpus"]
    assert "of memory in all" in refusal(host, "--wait", f"--min-free={gpu['memory_total_bytes']}")


@pytest.mark.parametrize("wrapper", ['timeout 60 "$@"', 'sleep 60 & exec "$@"'])
def test_a_wrapper_is_not_waited_for(simulate, spawn, wrapper):
    command = tool("gpuwarden"), "run", "--wait", "--", "sh", "-c", "echo; cat"
    shell = spawn(simulate({}), "bash", "-c", wrapper, "bash", *command)
    shell.stdout.readline()
    ours = [
        pid
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc")))
        if shell.pid in (pid, *procfs.ancestors(pid))
    ]
    assert tickets.on_their_way(tickets.Ticket(tickets.now(), 0, os.getuid(), GpuRequest()), ours) == []


def test_a_large_request_keeps_nothing_while_it_needs_an_allocated_or_unfit_gpu(simulate, hold, tmp_path):
    if os.geteuid():
        unavailable("only root's allocation files are believed")
    host = simulate({}, {"row_remap_failed": 1}, {})
    (folder := tmp_path / "allocations").mkdir(0o755)
    (folder / uuids(host)[0]).write_text("7")
    host.env["GPUWARDEN_ALLOCATIONS"] = str(folder)
    large = hold(host, "--wait", "-n2")
    assert "waiting" in large.stderr.readline()
    assert [gpu["state"] for gpu in status(host)["gpus"]] == ["allocated", "unfit", "free"]
    assert picked(host) == [2]
    (folder / uuids(host)[0]).unlink()
    assert sorted(large.stdout.readline().strip().split(",")) == sorted(uuids(host)[::2])


def test_a_waiter_takes_over_from_a_lone_watcher_that_never_runs(simulate, python, hold):
    host = simulate(held())
    script = """
import os
from gpuwarden.sharing import board, choice, tickets
where = tickets.host_of(gpuwarden.snapshot())
request = choice.GpuRequest(2)  # it can never start, so it is not waited for
place = board.post(tickets.Ticket(0, os.getpid(), 0, request, host=where).name)
print(flush=True)
input()
"""
    assert python(host, script).stdout.readline()
    run = hold(host, "--free", "--wait")
    assert "waiting" in run.stderr.readline()
    host.set(0, processes=[])
    assert run.stdout.readline().split() == uuids(host)


def test_the_queue_outlasts_the_loss_of_a_gpu(simulate, hold):
    host = simulate(held(), held())
    run = hold(host, "--free", "--wait")
    assert "waiting" in run.stderr.readline()
    host.set(1, fail=15)
    eventually(lambda: [waiter["pid"] for waiter in status(host)["queue"]] == [run.pid])


def test_ctrl_c_while_waiting_ends_a_loop_of_jobs(simulate, hold):
    run = hold(simulate(held()), "--free", "--wait")
    assert "waiting" in run.stderr.readline()
    run.send_signal(signal.SIGINT)
    assert run.wait(30) == -signal.SIGINT


def test_connecting_to_a_reservation_does_not_hide_it(simulate, hold):
    host = simulate({})
    uuid = hold(host, "--free").stdout.readline().strip()
    [name] = (name for name, _ in board.read() if name.startswith(uuid))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as stray:
        stray.connect(f"\0{board.PREFIX}{name}")
        assert "reserved" in refusal(host)


def test_jobs_given_together_start_in_order(simulate, spawn):
    line = 'for n in 1 2 3 4 5; do "$0" run --free --wait -- sh -c "echo $n" & done; wait'
    assert spawn(simulate({}), "sh", "-c", line, tool("gpuwarden")).communicate(timeout=90)[0].split() == list("12345")


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_stopped_or_killed_waiter_holds_nobody_up(simulate, hold, number):
    host, runs = simulate(held()), []
    for _ in range(2):
        runs.append(hold(host, "--free", "--wait"))
        assert "waiting" in runs[-1].stderr.readline()
    assert [waiter["pid"] for waiter in status(host)["queue"]] == [run.pid for run in runs]
    runs[0].send_signal(number)
    host.set(0, processes=[])
    assert runs[1].stdout.readline().split() == uuids(host)


def test_dead_tickets_are_passed_over(simulate, as_user):
    host = simulate({})
    script = """
import gpuwarden, os
from gpuwarden.sharing import board, choice, tickets
where = tickets.host_of(gpuwarden.snapshot())
junk = [board.post(tickets.Ticket(0, 9_000_000 + n, 0, choice.GpuRequest(), host=where).name) for n in range(50)]
print(flush=True)
input()
"""
    as_user(EVE, host, sys.executable, "-c", script).stdout.readline()
    assert host.run("run", "--wait", "--", "echo", "ran").stdout == "ran\n"


def test_a_newline_in_a_name_poses_as_nobody(simulate, as_user):
    host = simulate({})
    forged = f"x\n0: 2 0 0 0001 01 1 @gpuwarden/{uuids(host)[0]}/1.1"
    script = f"from gpuwarden.sharing import board; held = board.post({forged!r}); print(flush=True); input()"
    assert as_user(EVE, host, sys.executable, "-c", script).stdout.readline()
    assert picked(host, "--free") == [0]


def test_waiting_outlasts_a_driver_that_is_down(simulate, hold):
    host = simulate({}, fail=9)
    run = hold(host, "--wait")
    assert "waiting: no working NVIDIA driver" in run.stderr.readline()
    host.set(None, fail=None)
    assert run.stdout.readline().split() == uuids(host)


def test_max_gpus_caps_a_user(simulate, hold, policy):
    host, env = simulate({}, {}), policy(max_gpus=1)
    assert "max_gpus is 1" in host.run("run", "-n2", "--wait", "--", "true", env=env).stderr
    hold(host, "--free").stdout.readline()
    assert "max_gpus is 1: you hold 1" in host.run("reserve", "--for=1s", env=env).stderr


def test_a_booking_is_its_owners_until_it_is_released(simulate, as_user):
    host = simulate({"temperature": 50}, {"temperature": 60}, {"temperature": 30, "profile": "a100"})

    def ada(*arguments):
        return as_user(ADA, host, tool("gpuwarden"), *arguments).communicate(timeout=60)[0].strip()

    note = "d\xe9mo/=" * 20
    assert ada("reserve", "-n2", "--for=2 minutes", "--note", note) == ",".join(uuids(host)[:2])
    assert ada("run", "--free", "--", "printenv", "CUDA_VISIBLE_DEVICES") == uuids(host)[0]
    assert f"reserved by {ADA} until" in refusal(host, "--model=h100")
    assert status(host)["gpus"][0]["reservations"][0]["note"] == note
    assert as_user(BEN, host, tool("gpuwarden"), "release", "--user", ADA).wait(60) == 1
    ada("release", "1")
    assert picked(host, "--model=h100") == [1]
    assert host.run("release", "0", "--user", ADA).returncode == 0
    assert picked(host, "--model=h100") == [0]


def test_a_booking_ends_by_itself(simulate):
    host = simulate({})
    assert host.run("reserve", "--for=1s").returncode == 0
    eventually(lambda: status(host)["gpus"][0]["state"] == "free")
