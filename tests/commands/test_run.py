import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.gpus import held, uuids
from support.terminal import Terminal
from support.tools import eventually, running, tool

# Names each signal that it gets. Real-time signals queue, so one sent last shows that nothing else is on its way.
LISTENER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", os.getpid(), os.getppid(), flush=True)
while True:
    print(signal.Signals(signal.sigwaitinfo(wanted).si_signo).name, flush=True)
"""
with_and_without_a_limit = pytest.mark.parametrize("limit", [[], ["--time-limit=1h"]])


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_sets_the_environment(simulate):
    host = simulate({"temperature": 50}, {"temperature": 30})
    show = "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER"
    assert host.run("run", *show).stdout.split() == [uuids(host)[1]]
    assert host.run("run", "-n2", "--format=index", *show).stdout.split() == ["1,0", "PCI_BUS_ID"]


@with_and_without_a_limit
def test_streams_arguments_and_status_pass_through(simulate, limit):
    script = 'cat; echo "$@" >&2; exit 7'
    done = simulate({}).run("run", *limit, "--", "sh", "-c", script, "sh", "--", "--free", input="in")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in", "-- --free\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGPIPE])
def test_dies_of_the_signal_that_the_command_died_of(simulate, number):
    assert simulate({}).run("run", "sh", "-c", f"kill -{number:d} $$").returncode == -number


def test_statuses_of_its_own(simulate, tmp_path):
    host, script = simulate({}), tmp_path / "script"
    script.write_text("exit 5")
    assert host.run("run", "no-such-program").returncode == 127
    assert host.run("run", script).returncode == 126
    script.chmod(0o755)
    assert host.run("run", script).returncode == 5
    assert simulate(held()).run("run", "--free", script).returncode == 125
    assert simulate({}, fail={"nvmlInitWithFlags": 9}).run("run", script).returncode == 125


def test_adds_nothing_else_to_the_environment(simulate):
    env = {"GPUWARDEN_SIMULATE": str(simulate({}).file)}
    listed = subprocess.check_output([tool("gpuwarden"), "run", "env"], env=env, text=True)
    assert {line.partition("=")[0] for line in listed.split()} == {
        *env,
        "CUDA_VISIBLE_DEVICES",
        "GPUWARDEN_RESERVATIONS",
    }


@pytest.mark.parametrize("ignored", [[], [signal.SIGHUP, signal.SIGINT, signal.SIGCHLD]])
def test_the_command_inherits_what_it_would_without_run(simulate, ignored):
    def inherited(*wrapper):
        def prepare():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
            for number in ignored:
                signal.signal(number, signal.SIG_IGN)

        probes = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]
        return [subprocess.check_output([*wrapper, *probe], env=host.env, preexec_fn=prepare) for probe in probes]

    host = simulate({})
    assert inherited(tool("gpuwarden"), "run", "--time-limit=1h", "--") == inherited()


@with_and_without_a_limit
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(simulate, spawn, send, limit):
    run = spawn(simulate({}), tool("gpuwarden"), "run", *limit, sys.executable, "-c", LISTENER)
    run.stdout.readline()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGINT:
        send(run.pid, number)
        assert run.stdout.readline().strip() == number.name
        os.kill(run.pid, signal.SIGRTMIN)
        assert run.stdout.readline().strip() == "SIGRTMIN"


def test_a_command_in_its_own_process_group_still_gets_the_groups_signals(simulate, spawn):
    run = spawn(simulate({}), tool("gpuwarden"), "run", sys.executable, "-c", "import os; os.setpgrp()" + LISTENER)
    run.stdout.readline()
    os.killpg(run.pid, signal.SIGINT)
    assert run.stdout.readline() == "SIGINT\n"


def test_killing_run_kills_the_command(simulate, spawn):
    run = spawn(simulate({}), tool("gpuwarden"), "run", sys.executable, "-c", LISTENER)
    run.stdout.readline()
    children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    run.kill()
    eventually(lambda: children and not any(map(running, children)))


def test_a_stuck_gpu_keeps_neither_signals_nor_the_status_from_passing(simulate, spawn):
    script = "trap 'exit 9' TERM; echo; while :; do sleep 0.1; done"
    run = spawn(simulate({"hang": True}, {}), tool("gpuwarden"), "run", "sh", "-c", script)
    run.stdout.readline()
    run.terminate()
    assert run.wait(30) == 9


@pytest.fixture
def shell(simulate):
    env = simulate({}).env | {"PS1": "prompt> ", "HISTFILE": "", "RUN": f"{tool('gpuwarden')} run"}
    with Terminal([tool("bash"), "--norc", "--noediting", "-i"], env) as terminal:
        terminal.type("stty -echo\n")
        terminal.expect("prompt> ")
        terminal.expect("prompt> ")
        yield terminal


def start_listener(shell, flags=""):
    shell.type(f"$RUN {flags} {sys.executable} -c {shlex.quote(LISTENER)}\n")
    shell.expect("ready")
    return map(int, shell.expect("\n").split())


def test_the_command_has_the_terminal(shell):
    shell.type("$RUN --time-limit=1h sh -c 'test -t 1 && echo asking; read word </dev/tty; echo got $word'\n")
    shell.expect("asking")
    shell.type("this\n")
    shell.expect("got this")


def test_ctrl_c_arrives_once(shell):
    _, run = start_listener(shell)
    shell.type("\x03")
    shell.expect("SIGINT")
    os.kill(run, signal.SIGRTMIN)
    assert "SIGINT" not in shell.expect("SIGRTMIN")
    os.kill(run, signal.SIGKILL)


def test_ctrl_c_ends_a_loop(shell):
    shell.type('for n in 1 2; do $RUN sh -c "echo turn$n; exec sleep 60"; done\n')
    shell.expect("turn1")
    shell.type("\x03")
    assert "turn2" not in shell.expect("prompt> ")


def test_ctrl_z_and_fg(shell):
    command, run = start_listener(shell, "--time-limit=1h")
    for _ in range(2):
        shell.type("\x1a")
        shell.expect("Stopped")
        assert state(command) == state(run) == "T"
        shell.type("fg\n")
        eventually(lambda: state(command) == state(run) == "S")
    os.kill(run, signal.SIGKILL)


def test_reading_the_terminal_in_the_background_stops_the_job(shell):
    shell.type("set -b; $RUN sh -c 'read word; echo got $word' &\n")
    shell.expect("Stopped")
    shell.type("fg\n")
    shell.expect("read word")
    shell.type("this\n")
    shell.expect("got this")


def test_ctrl_z_does_not_outlast_the_time_limit(shell):
    shell.type("$RUN --time-limit=3s sh -c 'echo pid $$; exec sleep 600'\n")
    shell.expect("pid")
    command = int(shell.expect("\n"))
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.expect("time limit")
    eventually(lambda: not running(command))


def test_a_hangup_reaches_the_command_when_run_leads_the_session(simulate):
    command = tool("gpuwarden"), "run", "sh", "-c", "echo ready; exec sleep 600"
    with Terminal(command, simulate({}).env) as terminal:
        terminal.expect("ready")
        terminal.hang_up()
        assert terminal.process.wait(30) == -signal.SIGHUP


def test_on_a_terminal_it_names_the_gpu_and_sums_up(simulate):
    with Terminal([tool("gpuwarden"), "run", "sleep", "0.5"], simulate(held(memory="3GiB")).env) as terminal:
        terminal.expect("running on GPU 0 (NVIDIA H100")
        terminal.expect("ran for")
        assert "peak memory 3.0GiB, energy " in terminal.expect("other jobs")
