"""Signals and terminals. The tests have a uid of their own, and so reach only the processes and ptys that they made."""

import os
import select
import subprocess
import termios
import time
from contextlib import ExitStack, suppress

import pytest

from gpuwarden.enforce.local import ending
from gpuwarden.enforce.local.host import LocalHost
from gpuwarden.enforce.local.terminals import write_to_terminals
from gpuwarden.host import procfs
from gpuwarden.launch.tree import Member
from support.enforcement import Bench
from support.tools import eventually, running, tool, unavailable

UID = 200_000_000 + os.getpid()
# A shell starts the runaway, whose forks include one that ignores SIGTERM in a session of its own.
FAMILY = """
sh -c 'sleep 600 & plain=$!; trap "" TERM; setsid sleep 600 & trap - TERM; echo $$ $plain $!; exec sleep 600' &
sleep 600 & echo $!
wait
"""


class RealBench(Bench):
    def make_host(self):
        return LocalHost(self.rig.sample, self._arrivals, dry_run=False)


@pytest.fixture(autouse=True)
def as_root(monkeypatch):
    if os.geteuid():
        unavailable("acting for another user needs root")
    monkeypatch.setattr(ending, "KILL_AFTER", 0.5)


@pytest.fixture
def terminal():
    """Make one for a user, and return both its ends."""
    with ExitStack() as stack:

        def make(uid=UID, mode=0o620):
            master, slave = os.openpty()
            stack.callback(os.close, master)
            stack.callback(os.close, slave)
            os.fchown(slave, uid, -1)
            os.fchmod(slave, mode)
            return master, slave

        yield make


def shown(master, wait=5):
    return os.read(master, 65536).decode() if select.select([master], [], [], wait)[0] else ""


def outcome(host):
    return eventually(lambda: host.run(10).logged("outcome", "outcome"))


def test_it_ends_with_its_forks_and_leaves_its_shell_and_that_shells_other_jobs(bench, terminal):
    master, _ = terminal()
    shell = subprocess.Popen([tool("sh"), "-c", FAMILY], user=UID, stdout=subprocess.PIPE, cwd="/")
    [other], family = sorted(([*map(int, shell.stdout.readline().split())] for _ in range(2)), key=len)
    started = [Member(pid, procfs.stat("/", pid).started) for pid in (shell.pid, other, *family)]
    try:
        host = bench({"processes": [{"pid": family[0]}]}, kind=RealBench).run(100)
        assert f"process {family[0]}" in shown(master) and all(map(running, family))
        eventually(lambda: host.run(10).logged("ending"))
        eventually(lambda: not any(map(running, family)))
        host.rig.set(0, processes=[])
        assert outcome(host) == ["ended"]
        assert "was ended" in shown(master)
        assert running(shell.pid) and running(other)
    finally:
        for member in started:
            member.send(9)
        shell.communicate()


@pytest.mark.parametrize(
    "after, expected",
    [({}, "memory_held"), ({"processes": [], "orphaned_memory": "2GiB"}, "memory_held"), ({"fail": 15}, "unconfirmed")],
)
def test_memory_that_does_not_come_back_is_reported(bench, job, monkeypatch, after, expected):
    host = bench({"processes": [{"pid": (pid := job(user=UID))}]}, kind=RealBench)
    eventually(lambda: host.run(10).logged("ending"))
    eventually(lambda: not running(pid))
    host.rig.set(0, **after)
    monkeypatch.setattr(ending, "MEMORY_PATIENCE", 0)
    assert outcome(host) == [expected]


@pytest.mark.parametrize("mistake", [{"uid": UID, "age": "1h"}, {"uid": UID + 1}], ids=["start", "user"])
def test_a_process_that_is_not_the_one_that_was_warned_gets_no_signal(bench, job, monkeypatch, mistake):
    monkeypatch.setattr(ending, "MEMORY_PATIENCE", 0)
    pid = job(user=UID)
    host = bench({"processes": [{"pid": pid, "user": "ada"} | mistake]}, kind=RealBench)
    if "age" not in mistake:
        made_up = host.rig.machine._made_up
        made_up[pid] = made_up[pid]._replace(started=procfs.stat("/", pid).started)
    assert outcome(host) != ["ended"]
    assert running(pid)


def test_only_the_owners_open_terminals_are_written_to_and_none_can_block(terminal):
    (own, _), (closed, _), (anothers, _) = terminal(), terminal(mode=0o600), terminal(uid=UID + 1)
    _, paused = terminal()
    termios.tcflow(paused, termios.TCOOFF)
    _, full = terminal()
    os.set_blocking(full, False)
    for _ in range(3):  # the kernel moves some of it on, a moment later
        with suppress(BlockingIOError):
            while True:
                os.write(full, b"x" * 100)
        time.sleep(0.1)
    assert write_to_terminals(UID, "a name with \x1b[2J in it") == 1
    assert "a name with \N{REPLACEMENT CHARACTER}[2J in it" in shown(own)
    assert shown(closed, 0) == shown(anothers, 0) == ""
