"""The commands and the Python API on a real GPU that nothing else is using, with PyTorch."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import gpuwarden
from support.gpus import TRAINER
from support.tools import eventually, running, tool

pytestmark = pytest.mark.hardware

GIB = 2**30
GPUWARDEN = sys.executable, "-m", "gpuwarden"

# The workers are forked with the device open, so the memory stays in use for as long as either of them lives.
JOB = """
import os, signal, time, torch
block = torch.ones(2**31, dtype=torch.uint8, device="cuda")
torch.cuda.synchronize()
pids = [os.getpid()]
for stubborn in False, True:
    if not (pid := os.fork()):
        if stubborn:
            os.setsid()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(120)
        os._exit(0)
    pids.append(pid)
print(os.environ["CUDA_VISIBLE_DEVICES"], *pids, flush=True)
time.sleep(120)
"""

SELECT = """
import torch, gpuwarden
device = gpuwarden.select_coldest_gpu()
assert not torch.cuda.is_initialized()
assert torch.ones(8, device="cuda").sum().item() == 8
assert torch.cuda.device_count() == 1
properties = torch.cuda.get_device_properties(0)
assert device.uuid.endswith(str(properties.uuid)), (device.uuid, properties.uuid)
assert gpuwarden.device_properties(device.uuid)["multiprocessors"] == properties.multi_processor_count
assert gpuwarden.select_coldest_gpu().uuid == device.uuid
try:
    gpuwarden.select_coldest_gpus(2)
except gpuwarden.GpuwardenError as error:
    print(error)
"""


def command(*arguments, **env):
    return subprocess.run([*GPUWARDEN, *arguments], capture_output=True, text=True, timeout=60, env=os.environ | env)


def gpu_status(uuid):
    return next(gpu for gpu in json.loads(command("status", "--json").stdout)["gpus"] if gpu["uuid"] == uuid)


def test_pytorch_uses_the_selected_card_and_then_selecting_raises():
    done = subprocess.run([sys.executable, "-c", SELECT], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "already initialised" in done.stdout


def test_the_time_limit_ends_a_pytorch_job_and_frees_its_memory():
    arguments = [*GPUWARDEN, "run", "--free", "--time-limit=15s", "--kill-after=2s", "--", sys.executable, "-c", JOB]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        started = run.stdout.readline()
        assert started, run.stderr.read()
        uuid, *pids = started.split()
        during = gpu_status(uuid)
        refused = command("pick", "--free", CUDA_VISIBLE_DEVICES=uuid)
        errors = run.communicate(timeout=60)[1]
    assert (during["state"], len(during["reservations"]), refused.returncode) == ("occupied", 1, 1)
    assert during["memory_used_bytes"] > 2 * GIB
    assert run.returncode == 124
    assert "SIGTERM" in errors and "SIGKILL" in errors
    assert not any(map(running, pids))
    eventually(lambda: gpu_status(uuid)["state"] == "free", seconds=10)
    assert gpu_status(uuid)["memory_used_bytes"] < during["memory_used_bytes"] - 2 * GIB


def test_two_users_queued_jobs_run_in_order_and_one_saves_at_its_limit():
    ada, ben = 100_999, 100_998
    uuid, runs = command("pick", "--free").stdout.strip(), []

    def queue():
        return json.loads(command("status", "--json").stdout)["queue"]

    def submit(uid, script, *flags):
        become = tool("setpriv"), f"--reuid={uid}", f"--regid={uid}", "--clear-groups"
        become += "--inh-caps=+dac_override", "--ambient-caps=+dac_override"  # the installation may be in root's home
        run = *GPUWARDEN, "run", "--free", "--wait", *flags, "--", sys.executable, "-c", script
        env = os.environ | {"CUDA_VISIBLE_DEVICES": uuid, "HOME": folder, "USER": str(uid)}
        runs.append(subprocess.Popen([*become, *run], cwd=folder, env=env, stdin=subprocess.PIPE))

    def note(name):
        return f"open('order', 'a').write('{name} ')"

    def compute(name):
        return f"import torch; assert torch.ones(8, device='cuda').sum().item() == 8; {note(name)}"

    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        order = Path(folder, "order")
        order.touch()
        for path in order, order.parent:
            path.chmod(0o777)
        try:
            submit(ada, f"{compute('first')}; import sys; sys.stdin.read()")
            eventually(lambda: gpu_status(uuid)["reservations"])
            submit(ben, f"started = lambda: {note('trainer')}\n{TRAINER}", "--time-limit=20s")
            eventually(lambda: len(queue()) == 1)
            submit(ada, f"open('checkpoint.pt'); {compute('last')}")
            eventually(lambda: [waiter["pid"] for waiter in queue()] == [run.pid for run in runs[1:]])
            runs[0].stdin.close()
            assert [run.wait(90) for run in runs] == [0, 124, 0]
        finally:
            for run in runs:
                run.kill()
                run.stdin.close()
                run.wait()
        assert order.read_text().split() == ["first", "trainer", "last"]
        assert Path(folder, "checkpoint.pt").stat().st_uid == ben


def test_pick_check_and_status():
    picked = command("pick")
    assert (picked.returncode, picked.stderr) == (0, "")
    uuid = picked.stdout.strip()
    assert uuid in subprocess.check_output(["nvidia-smi", "-L"], text=True)
    assert "coldest free" in command("status").stdout
    shared = gpuwarden.compute_mode(uuid) is gpuwarden.ComputeMode.DEFAULT
    right, wrong = ("--shared", "--exclusive") if shared else ("--exclusive", "--shared")
    assert command("check", right, uuid).returncode == 0
    assert f"nvidia-smi -i {uuid}" in command("check", wrong, uuid).stderr
