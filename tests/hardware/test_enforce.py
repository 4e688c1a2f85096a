"""The enforcer on a real GPU. Its policy ends only processes of a uid that these tests make up."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from gpuwarden.enforce.local.light_work import cpu_seconds, cuda_threads
from support.enforcement import EnforceCommand
from support.tools import running, unavailable

pytestmark = pytest.mark.hardware

UID = 200_000_000 + os.getpid()
POLICY = f"overrides: [{{match: {{users: [{UID}]}}, idle_limit: 4s, on_runaway: end, grace: 4s}}]"
SPARED_FOR = 15  # the limit and the grace, with time to start

# It loads PyTorch as root, changes its user, and then works as its name says. The idle one has a fork.
LOAD = """
import os, sys, time, torch
name, uid = sys.argv[1], int(sys.argv[2])
block = torch.ones(2**31, dtype=torch.uint8, device="cuda")
matrix = torch.randn(7168, 7168, device="cuda", dtype=torch.bfloat16)  # its square takes an H100 about a millisecond
def work():
    matrix @ matrix
    torch.cuda.synchronize()
work()
os.setuid(uid)
fork = os.fork() if name == "idle" else -1
if not fork:
    time.sleep(120)
    os._exit(0)
print(fork, flush=True)
while True:
    time.sleep({"idle": 120, "light": 1, "busy": 0}[name])
    work()
"""


@pytest.fixture
def loads():
    if os.geteuid():
        unavailable("acting for another user needs root")
    with ExitStack() as stack:

        def start(*names):
            # Each is a job of its own, as when a shell starts it.
            options = {"stdout": subprocess.PIPE, "start_new_session": True}
            started = [subprocess.Popen([sys.executable, "-c", LOAD, name, str(UID)], **options) for name in names]
            for load in started:
                stack.enter_context(load)
                stack.callback(stop, load)
            for load in started:
                load.fork = int(load.stdout.readline())
            return started

        yield start


def stop(load):
    if load.poll() is None:
        os.killpg(load.pid, 9)
        load.wait()


def enforcer(folder):
    (folder := folder / str(time.monotonic_ns())).mkdir(mode=0o700)
    env = os.environ | {"GPUWARDEN_ENFORCER_DIRECTORY": str(folder), "STATE_DIRECTORY": str(folder)}
    return EnforceCommand(folder, env, POLICY, "--collector.interval=2s")


def own_cpu(load):
    return cpu_seconds(load.pid, without=cuda_threads(load.pid))


def warned(command):
    return {int(event["pid"]) for event in command.events() if event["event"] == "warning"}


def test_an_idle_process_is_warned_and_ended_with_its_fork(loads, tmp_path):
    [idle] = loads("idle")
    with enforcer(tmp_path) as command:
        try:
            outcome = command.expect("outcome", 25)
        finally:
            print(*command.events(), sep="\n")
        assert (outcome["outcome"], warned(command)) == ("ended", {idle.pid})
    assert (idle.wait(5), running(idle.fork)) == (-15, False)


def test_a_busy_and_a_light_process_are_spared(loads, tmp_path):
    """First all three share the GPU, where the CPU must vouch for light work. Then GPM must, with that one alone."""
    idle, busy, light = loads("idle", "busy", "light")
    began, used = time.monotonic(), {load: own_cpu(load) for load in (idle, light)}
    with enforcer(tmp_path) as command:
        time.sleep(5)
        ratios = [(own_cpu(load) - before) / (time.monotonic() - began) for load, before in used.items()]
        print("CPU used by the idle and the light process: {:.3%} and {:.3%}".format(*ratios))
        try:
            outcome = command.expect("outcome", 20)
            time.sleep(max(0, began + SPARED_FOR - time.monotonic()))
        finally:
            print(*command.events(), sep="\n")
        assert (outcome["pid"], outcome["outcome"], warned(command)) == (str(idle.pid), "ended", {idle.pid})
    assert (idle.wait(5), busy.poll(), light.poll()) == (-15, None, None)

    stop(busy)
    with enforcer(tmp_path) as command:
        time.sleep(SPARED_FOR)
        print(*command.events(), sep="\n")
        assert (light.poll(), [event["event"] for event in command.events()]) == (None, ["started"])
