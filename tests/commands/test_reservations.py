import getpass
import os
import signal
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from gpuwarden.host import socket_owners
from gpuwarden.sharing import reservations
from support.gpus import held, picked, refusal, status, unshare, uuids
from support.tools import eventually, running, tool, unavailable


def given(runs):
    return Counter(uuid for run in runs for uuid in run.stdout.readline().strip().split(",") if uuid)


def test_jobs_started_together_get_different_gpus(simulate, hold):
    host = simulate(*[{}] * 8)
    runs = [hold(host, "--free", "-n", 2) for _ in range(6)]
    assert given(runs) == Counter(uuids(host))
    eventually(lambda: [run.poll() for run in runs].count(125) == 2)


def test_more_jobs_than_gpus_spread_evenly(simulate, hold, job):
    host = simulate(*({"processes": [{"pid": job(), "utilization": percent}]} for percent in (0, 30, 90)))
    assert given([hold(host) for _ in range(6)]) == Counter(uuids(host) * 2)


def test_a_waiting_job_takes_over_and_keeps_no_helper(simulate, hold):
    host = simulate({})
    taken = given([first := hold(host)])
    second = hold(host, "--free", "--wait=5m")
    assert "waiting" in second.stderr.readline()
    first.stdin.close()
    assert given([second]) == taken
    children = Path(f"/proc/{second.pid}/task/{second.pid}/children")
    eventually(lambda: {Path(f"/proc/{pid}/comm").read_text() for pid in children.read_text().split()} == {"cat\n"})


def test_mig_devices_are_reserved_one_by_one(simulate, hold):
    host = simulate({"mig": [{}, {}]})
    assert len(given([hold(host, "--free"), hold(host, "--free")])) == 2
    assert "MIG 8/0: not free: reserved" in refusal(host, "--free")


def test_a_reservation_counts_as_a_holder(simulate, hold):
    host = simulate({"compute_mode": "exclusive_process"})
    given([run := hold(host)])
    assert f"exclusive_process mode, and reserved by {getpass.getuser()}" in refusal(host)
    document = status(host)
    [gpu] = document["gpus"]
    assert (document["coldest_free"], gpu["state"], gpu["reservations"][0]["pid"]) == (None, "reserved", run.pid)
    assert "(reservation)" in host.run("status").stdout


def test_a_job_that_has_started_is_not_counted_twice(simulate, spawn):
    host = simulate({}, held(utilization=50))
    run = spawn(host, tool("gpuwarden"), "run", "sh", "-c", "echo $$; exec cat")
    pid = int(run.stdout.readline())
    assert picked(host) == [1]
    host.set(0, processes=[{"pid": pid, "utilization": 10}])
    assert picked(host) == [0]
    assert "(reservation)" not in host.run("status").stdout


def test_another_users_reservation_counts_as_a_user(simulate, python, policy):
    if os.geteuid():
        unavailable("becoming another user needs root")
    host = simulate({})
    script = f"""
import os, socket  # while the library can be read
from gpuwarden.sharing.reservations import Hold
os.setuid(65534)
print(Hold({uuids(host)}))
input()
"""
    python(host, script).stdout.readline()
    assert "max_users of 1: reserved by nobody" in refusal(host, env=policy(max_users=1))
    assert picked(host, env=policy(max_users=2)) == [0]


@pytest.mark.parametrize("opens", [True, False])
def test_it_lasts_until_background_work_has_opened_the_gpu_or_ended(simulate, opens):
    host = simulate({})
    daemon = int(host.run("run", "--", "sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!").stdout)
    try:
        assert "reserved" in refusal(host, "--free")
        host.set(0, processes=[{"pid": daemon}]) if opens else os.kill(daemon, signal.SIGTERM)
        eventually(lambda: status(host)["gpus"][0]["reservations"] == [])
        assert running(daemon) == opens
    finally:
        if opens:
            os.kill(daemon, signal.SIGKILL)


def test_it_outlasts_a_command_that_closes_its_descriptors(simulate, spawn):
    host = simulate({})
    script = "import os; os.closerange(3, 1000); print(flush=True); input()"
    spawn(host, tool("gpuwarden"), "run", tool("python"), "-c", script).stdout.readline()
    assert "reserved" in refusal(host, "--free")


def test_it_vanishes_with_a_killed_process(simulate, hold):
    host = simulate({})
    given([run := hold(host)])
    run.kill()
    run.wait()
    eventually(lambda: picked(host, "--free") == [0])


def test_a_job_may_divide_its_own_gpus(simulate, spawn):
    host = simulate(*[{"compute_mode": "exclusive_process"}] * 2)
    inner = f"{tool('gpuwarden')} run --free -- sh -c 'echo $CUDA_VISIBLE_DEVICES; sleep 60'"
    outer = spawn(host, tool("gpuwarden"), "run", "-n2", "--", "sh", "-c", f"{inner} & {inner}")
    assert given([outer, outer]) == Counter(uuids(host))


@pytest.mark.parametrize("ending", ["", "/x", "/1.2.3", "/1.\n2 3", "/\xff.1", "/1.2\n"])
def test_names_that_are_not_reservations_are_ignored(simulate, ending):
    host = simulate({})
    with socket.socket(socket.AF_UNIX) as stray:
        stray.bind(f"\0gpuwarden/{uuids(host)[0]}{ending}")
        assert picked(host, "--free") == [0]


def test_a_reservation_whose_owner_is_unknown_still_counts(simulate, hold, monkeypatch):
    host = simulate({})
    [uuid] = given([hold(host)])
    monkeypatch.setattr(socket_owners, "_SOCK_DIAG_BY_FAMILY", 99)  # a request that the kernel does not know
    assert [claim[:4] for claim in reservations.list_reservations() if claim.uuid == uuid] == [(uuid, None, "", None)]


def test_a_turn_that_never_ends_locks_no_one_out(simulate):
    # In a network namespace of its own, so as not to delay real jobs on this host.
    script = f"""
import subprocess
from gpuwarden.sharing.board import taking_turns
with taking_turns():
    subprocess.run(["{tool("gpuwarden")}", "run", "echo", "ran"])
"""
    command = [*unshare("--net"), tool("python"), "-c", script]
    assert subprocess.check_output(command, env=simulate({}).env, timeout=60) == b"ran\n"


def test_it_reaches_as_far_as_the_network_namespace(simulate, hold):
    host = simulate({})
    given([hold(host)])
    pick = tool("gpuwarden"), "pick", "--free"
    assert subprocess.call([*unshare("--pid", "--fork", "--mount-proc"), *pick], env=host.env) == 1
    assert subprocess.call([*unshare("--net"), *pick], env=host.env) == 0
