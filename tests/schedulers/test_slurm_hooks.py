"""The Prolog, Epilog and health check: under a real Slurm, and on configurations that it cannot have here."""

import os
import shutil
import subprocess

import pytest

from gpuwarden.host.allocation_format import parse
from schedulers.cluster import DAEMON, NOBODY, start_node
from support.tools import ROOT, eventually, tool

HOOK, HEALTH = ROOT / "deploy/slurm/gpuwarden-hook", ROOT / "deploy/slurm/gpuwarden-health"
# Slurm's list is minors 2 0 1 3, by type and then by line, which are indices 1 3 2 0. No two orders agree.
GPUS = [{"minor": 3 - index, "uuid": f"GPU-{index}"} for index in range(4)]
GRES_CONF = """Name=gpu Type=small File=/dev/nvidia3
Name=gpu Type=big File=/dev/nvidia2
Name=gpu Type=big File=/dev/nvidia[0-1]"""
HOOKS = f"Prolog={HOOK}\nEpilog={HOOK}\nPrologFlags=Alloc"


def test_jobs_arrays_and_idle_allocations():
    settings = {"GRES": "gpu:big:3,gpu:small:1", "GRES_CONF": GRES_CONF, "SLURM_EXTRA": HOOKS}
    with start_node("slurm", GPUS, TRACKING="linuxproc", **settings) as node:
        node.run("salloc --no-shell --gres=gpu:big:1 --account=$'a\\nuid=0'", DAEMON)
        node.run("sbatch --wrap 'sleep 600'", NOBODY)
        script = "#!/bin/sh\nsleep 600 &\necho $! $SLURM_JOB_ID $SLURM_JOB_GPUS >task$SLURM_ARRAY_TASK_ID\nwait\n"
        node.run("sbatch --array=0-1 --gres=gpu:big:1 --account=physics", NOBODY, input=script)
        tasks = sorted((node.output(f"task{task}")[0].split() for task in (0, 1)), key=lambda task: task[2])
        (pid, first, _), (_, second, _) = tasks
        assert node.allocations("scheduler", "job_id", "user", "account", "partition") == [
            [],
            ["slurm/1/daemon/a?uid=0/all"],
            [f"slurm/{second}/nobody/physics/all"],
            [f"slurm/{first}/nobody/physics/all"],
        ]
        assert node.run("gpuwarden pick", DAEMON) == "GPU-0\n"
        node.run("sbatch --gres=gpu:small:1 --wrap 'env -u CUDA_VISIBLE_DEVICES gpuwarden pick >own 2>&1'", NOBODY)
        assert node.output("own") == ["GPU-0"]
        assert node.process_info(int(pid), DAEMON)["job_id"] == first

        # An Epilog that never ran: the file outlasts its job, until the GPU is given out again.
        node.run("cp /run/gpuwarden-allocations/slurm-1 kept && scancel 1")
        node.wait_for_files("slurm-3", "slurm-4")
        node.run("cp kept /run/gpuwarden-allocations/slurm-1 && salloc --no-shell --gres=gpu:big:1")
        node.wait_for_files("slurm-3", "slurm-4", "slurm-6")
        node.run("scancel --partition=all")
        node.wait_for_files()
        assert node.run("sinfo --noheader --format=%E").strip() == "none"


def test_shards_share_a_gpu_and_a_job_without_steps_is_swept():
    gres_conf = "Name=gpu File=/dev/nvidia1\nName=shard Count=4"
    settings = {"GRES": "gpu:1,shard:4", "GRES_CONF": gres_conf, "SLURM_EXTRA": f"{HOOKS},Contain"}
    with start_node("slurm", GPUS, TRACKING="cgroup", GRES_TYPES="gpu,shard", **settings) as node:
        for user in (NOBODY, DAEMON):
            node.run("salloc --no-shell --gres=shard:2", user)
        eventually(lambda: node.run("pgrep -cf '^slurmstepd: .*extern'") == "2\n")
        assert node.allocations("job_id", "user") == [[], [], ["1/nobody", "2/daemon"], []]
        node.run(f"cd /run/gpuwarden-allocations; cp slurm-1 slurm-8; touch -d -1hour *; cp slurm-1 slurm-9; {HOOK}")
        node.wait_for_files("slurm-1", "slurm-2", "slurm-9")


def test_the_health_check():
    check = f"HealthCheckProgram={HEALTH}\nHealthCheckInterval=2"
    settings = {"GRES": "gpu:1", "GRES_CONF": "Name=gpu File=/dev/nvidia0", "SLURM_EXTRA": check}
    with start_node("slurm", [{}, {}], TRACKING="linuxproc", **settings) as node:
        name = node.run("sinfo --noheader --format=%N").strip()
        state = lambda: node.run("sinfo --noheader --format='%t %E'").strip()  # noqa: E731
        node.gpus.set(0, fail=15)
        eventually(lambda: state().startswith("drain gpuwarden: GPU 0"), 60)
        node.gpus.set(0, fail=None)
        eventually(lambda: state() == "idle none", 60)

        # From here on the test runs each check, so that it knows when one has ended.
        node.run("sed -i /^HealthCheck/d $SLURM_CONF && scontrol reconfigure")
        eventually(lambda: node.run("pgrep -f gpuwarden-healt[h]", check=False).returncode)

        def checked(setting=""):
            node.run(f"echo '{setting}' >>/etc/default/gpuwarden-health && SLURMD_NODENAME={name} {HEALTH}")
            return state()

        node.run(f"scontrol update NodeName={name} State=DRAIN Reason='new fans [ticket 7]'")
        assert checked() == checked("EXPECT_GPUS=3") == "drain new fans [ticket 7]"
        node.run(f"scontrol update NodeName={name} State=RESUME")
        assert "2 of 3" in (drained := checked())
        assert checked("EXPECT_GPUS=1 GPUWARDEN=/missing") == drained
        assert checked("GPUWARDEN=gpuwarden").startswith("idle")
        node.gpus.set(1, hang=True)
        assert checked("TIMEOUT=2s").startswith("idle")
        node.gpus.set(None, hang=True)
        assert checked("TIMEOUT=1s").startswith("idle")
        node.gpus.set(None, hang=False, fail=9)
        assert checked("TIMEOUT=30s").startswith("drain gpuwarden: No working NVIDIA driver")


def test_the_health_check_spares_a_node_without_gpus():
    with start_node("slurm", [], TRACKING="linuxproc") as node:
        node.gpus.set(None, fail=9)
        node.run(f"SLURMD_NODENAME=$(sinfo --noheader --format=%N) {HEALTH}")
        assert node.run("sinfo --noheader --format=%t") == "idle\n"


UUIDS = "GPU-00000000-0000-0000-0000-000000000001,MIG-00000000-0000-0000-0000-00000000000a"
SLURM_CONF = """ClusterName=c\nSlurmctldHost=localhost
NodeName=DEFAULT Gres=gpu:8\ninclude nodes.conf # the rest\n"""
NODES = "NodeName=gpu[01-04] Gres=gpu:2\r\nnodename=gpu[05-09] \\\n  gres=gpu:a100:4,nic:1\n"


@pytest.fixture
def prolog(tmp_path):
    def run(gres_conf, **variables):
        for name, text in {"slurm.conf": SLURM_CONF, "nodes.conf": NODES, "gres.conf": gres_conf}.items():
            (tmp_path / name).write_text(text)
        env = {"SLURM_SCRIPT_CONTEXT": "prolog_slurmd", "SLURM_JOB_ID": "7", "SLURMD_NODENAME": "gpu07"}
        env |= {"SLURM_CONF": str(tmp_path / "slurm.conf"), "GPUWARDEN_ALLOCATIONS": str(tmp_path / "out")}
        env |= {"SLURM_JOB_GPUS": "1,2", "CUDA_VISIBLE_DEVICES": "1,2", "PATH": os.path.dirname(tool("scontrol"))}
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        subprocess.run([HOOK], env=env | variables, check=True, timeout=60)
        return [job for file in tmp_path.glob("out/*") for job in parse(file.name, file.read_bytes())]

    return run


@pytest.mark.parametrize(
    ("gres_conf", "devices", "numbered"),
    [
        ("AutoDetect=nvml", ("index:1", "index:2"), 4),
        ("AutoDetect=nvml\nNodeName=gpu[07-08] autodetect=NVIDIA", ("minor:1", "minor:2"), 4),
        (
            "AutoDetect=nvml\nNodeName=gpu07 AutoDetect=off Name=gpu File=/dev/nvidia[4,6-7]",
            ("minor:6", "minor:7"),
            None,
        ),
        (
            "NodeName=gpu[1-7] Name=gpu File=/dev/nvidia0\nName=gpu File=/dev/nvidia5,/dev/nvidia[3,1]",
            ("minor:3", "minor:1"),
            None,
        ),
        ("AutoDetect=rsmi", (), 4),
        ("Name=gpu File=/dev/dri/renderD[128-131]", (), None),
        ("Name=gpu File=/dev/nvidia[0-1]", (), None),
        ("Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap30", (), None),
    ],
)
def test_numbers_are_translated_only_where_the_configuration_gives_their_order(prolog, gres_conf, devices, numbered):
    (job,) = prolog(gres_conf)
    assert (job.devices, job.numbered, "MINORS" in job.error) == (devices, numbered, not devices)


def test_uuids_and_the_sites_own_order_come_first(prolog):
    (job,) = prolog("AutoDetect=rsmi", CUDA_VISIBLE_DEVICES=UUIDS, SLURM_JOB_SLUID="sEKNKTV3WPV500")
    assert (",".join(job.devices), job.aliases) == (UUIDS, ("sEKNKTV3WPV500",))
    assert prolog("AutoDetect=rsmi", MINORS="2,3,0,1")[0].devices == ("minor:3", "minor:0")


def test_the_hook_never_fails(prolog):
    for trouble in ({"GPUWARDEN_ALLOCATIONS": "/dev/null/x"}, {"SLURM_JOB_ID": "../7"}, {"SLURM_SCRIPT_CONTEXT": ""}):
        assert prolog("AutoDetect=nvml", **trouble) == []
