import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gpuwarden.host import syscalls
from gpuwarden.launch.tree import Member
from support.gpus import TRAINER, unshare
from support.tools import eventually, running, tool, unavailable

# Each worker prints its pid: a child, one in a new session, an orphan in a new session, and a stopped one.
WORKERS = """
sleep 600 & echo $!
setsid sleep 600 & echo $!
(setsid sleep 600 & echo $!)
sh -c 'echo $$; kill -STOP $$; sleep 600' &
wait
"""


def test_sigterm_reaches_every_worker(simulate):
    done = simulate({}).run("run", "--time-limit=2s", "--kill-after=1h", "sh", "-c", WORKERS)
    assert done.returncode == 124
    assert "sh reached its time limit of 2s: sending SIGTERM" in done.stderr
    assert [running(pid) for pid in done.stdout.split()] == [False] * 4


def test_sigkill_follows_even_if_the_command_itself_has_ended(simulate):
    script = "(trap '' TERM; while :; do setsid sleep 600 & echo $!; sleep 0.1; done) & wait"
    done = simulate({}).run("run", "--time-limit=1s", "--kill-after=300ms", "sh", "-c", script)
    assert done.returncode == 124
    assert "still running after 0.3s: sending SIGKILL" in done.stderr
    assert done.stdout and not any(map(running, done.stdout.split()))


def test_the_command_may_clean_up_first(simulate):
    script = "trap 'sleep 0.5 && echo saved; exit 0' TERM; sleep 600 & wait"
    done = simulate({}).run("run", "--time-limit=1s", "--kill-after=1h", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (124, "saved\n")


SAVER = """
import signal, subprocess, sys, time
worker = subprocess.Popen(["sleep", "600"])
def save(*_):
    time.sleep(0.3)
    sys.exit(print("saved" if worker.poll() is None else "worker died"))
signal.signal(signal.SIGTERM, save)
time.sleep(600)
"""


@pytest.mark.parametrize("line", ['exec "$@"', 'timeout 60 "$@"', '"$@" | tee /dev/null; echo next'])
def test_a_program_saves_while_its_workers_live(simulate, line):
    done = simulate({}).run("run", "--time-limit=2s", "bash", "-c", line, "bash", sys.executable, "-c", SAVER)
    assert (done.returncode, done.stdout, "SIGKILL" in done.stderr) == (124, "saved\n", False)


def test_pytorch_saves_with_persistent_workers(simulate, python, tmp_path):
    if not importlib.util.find_spec("torch"):
        (pytest.skip if sys.version_info < (3, 11) else unavailable)("PyTorch is not installed")
    # The limit starts once the workers have, however long importing takes.
    program = python(simulate({}), f"started = lambda: gpuwarden.enforce_time_limit(0.5)\n{TRAINER}", cwd=tmp_path)
    output, errors = program.communicate(timeout=120)
    assert (output, (tmp_path / "checkpoint.pt").exists()) == ("saved\n", True), errors


def test_a_script_that_keeps_restarting_itself_does_not_outlive_run(simulate, tmp_path):
    (script := tmp_path / "again").write_text(f"trap '' TERM; [ -e {tmp_path}/stop ] || sh {script} &")
    try:
        # Each holds the output open, so reading it to its end shows that all have gone.
        done = simulate({}).run(
            "run", "--time-limit=300ms", "--kill-after=200ms", "sh", "-c", f"sh {script}; sleep 600"
        )
    finally:
        (tmp_path / "stop").touch()
    assert done.returncode == 124


def test_in_python_a_limit_can_be_cancelled_replaced_and_extended(simulate, python):
    script = """
import datetime, time
with gpuwarden.enforce_time_limit(3) as cancelled:
    pass
gpuwarden.enforce_time_limit(3)
limit = gpuwarden.enforce_time_limit(3, replace=True)
limit.extend(datetime.timedelta(hours=1))
time.sleep(3.2)
print(cancelled.remaining, limit.remaining > 3000)
"""
    assert python(simulate({}), script).communicate(timeout=60) == ("None True\n", "")


def test_a_closed_error_stream_does_not_save_the_job(simulate, spawn):
    run = spawn(simulate({}), tool("gpuwarden"), "run", "--time-limit=1s", "sleep", 600)
    run.stderr.close()
    assert run.wait(30) == 124


def test_spares_what_the_command_did_not_start(simulate, spawn, tmp_path):
    # The shell leaves `run` a child, whose own child is orphaned while the command runs.
    started = tmp_path / "started"
    script = f"""
sleep 600 & echo $!
(sleep 600 & echo $!; until [ -e {started} ]; do sleep 0.05; done) &
exec {tool("gpuwarden")} run --time-limit=2s sh -c 'touch {started}; sleep 600'
"""
    run = spawn(simulate({}), "sh", "-c", script)
    bystanders = [int(run.stdout.readline()) for _ in range(2)]
    assert run.wait(30) == 124
    assert all(map(running, bystanders))
    os.killpg(run.pid, signal.SIGKILL)


def test_nothing_is_left_when_the_command_ends_early(simulate, hold):
    run = hold(simulate({}), "--time-limit=1h")
    run.stdout.readline()
    assert run.communicate(timeout=30) == ("", "")
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)


@pytest.mark.parametrize("pidfds", [True, False])
def test_a_process_that_took_over_a_pid_is_not_signalled(job, monkeypatch, pidfds):
    if not pidfds:
        monkeypatch.setattr(syscalls, "open_pidfd", lambda pid: None)
    pid = job()
    started = int(Path(f"/proc/{pid}/stat").read_text().split()[21]) / os.sysconf("SC_CLK_TCK")
    Member(pid, started - 1).send(signal.SIGKILL)
    Member(pid, started).send(signal.SIGTERM)
    assert os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT).si_status == signal.SIGTERM


def test_in_python_the_programs_own_import_path_does_not_upset_the_watchdog(simulate, python, tmp_path):
    (tmp_path / "contextlib.py").write_text("raise SystemExit('not the standard library')")
    script = f"""
import pathlib, sys
limit = gpuwarden.enforce_time_limit
sys.path[:0] = [{str(tmp_path)!r}, pathlib.Path("/a"), *(f"/{{n:0100}}" for n in range(2000))]
limit("1h")
print("limited")
"""
    assert python(simulate({}), script).communicate(timeout=60) == ("limited\n", "")


def test_in_python_it_works_while_c_code_holds_the_interpreter(simulate, python):
    script = f"""
import ctypes, signal, subprocess
signal.signal(signal.SIGTERM, lambda *_: None)
gpuwarden.enforce_time_limit("2s", kill_after=0.2)
subprocess.Popen(["sh", "-c", {WORKERS!r}])
sum(range(10**18))
"""
    program = python(simulate({}), script)
    output, errors = program.communicate(timeout=60)
    assert program.returncode == -signal.SIGKILL
    assert "reached its time limit of 2s" in errors
    assert [running(pid) for pid in output.split()] == [False] * 4


def test_in_python_workers_are_killed_after_the_program_has_gone(simulate, python):
    script = """
import subprocess
gpuwarden.enforce_time_limit(3600)
gpuwarden.enforce_time_limit(1, kill_after=0.2)
subprocess.run(["setsid", "sh", "-c", "trap '' TERM; echo $$; sleep 600"])
"""
    program = python(simulate({}), script)
    worker = int(program.communicate(timeout=60)[0])
    assert program.returncode == -signal.SIGTERM
    assert not running(worker)


def test_in_python_the_watchdog_is_no_child_and_ends_with_the_program(simulate, python):
    script = """
import os
gpuwarden.enforce_time_limit(3600)
print(repr(open(f"/proc/self/task/{os.getpid()}/children").read()))
input()
"""
    program = python(simulate({}), script)
    assert program.stdout.readline() == "''\n"
    listed = subprocess.check_output([tool("pgrep"), "-f", f"watch.* python {program.pid} "], text=True)
    assert program.communicate("\n", timeout=30) == ("", "")
    eventually(lambda: not running(int(listed)))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["gpuwarden", "run", "--time-limit=1s", "sleep", "600"], 124),
        (["python", "-c", "import gpuwarden; gpuwarden.enforce_time_limit(1); sum(range(10**18))"], signal.SIGTERM),
    ],
)
def test_as_the_first_process_of_a_container(simulate, spawn, command, expected):
    container = unshare("--pid", "--kill-child", "--mount-proc")
    assert spawn(simulate({}), *container, tool(command[0]), *command[1:]).wait(30) == expected
