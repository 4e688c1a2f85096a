"""The prolog and epilog, under a real Grid Engine."""

import pytest

from gpuwarden.commands.gridengine_hook import granted_gpus
from gpuwarden.errors import GpuwardenError
from schedulers.cluster import DAEMON, NOBODY, start_node
from support.tools import ROOT, eventually

HOOK = ROOT / "deploy/gridengine/gpuwarden-hook"
SET_UP = f"""
(qconf -sc; echo 'gpu gpu INT <= YES YES 0 0') >complexes && qconf -Mc complexes &&
qconf -mattr exechost complex_values gpu=5 $(qconf -sel) &&
printf '%s\\n' 'pe_name smp' 'slots 9' 'user_lists NONE' 'xuser_lists NONE' 'start_proc_args NONE' \\
    'stop_proc_args NONE' 'allocation_rule $pe_slots' 'control_slaves FALSE' 'job_is_first_task TRUE' \\
    'urgency_slots min' 'accounting_summary FALSE' 'qsort_args NONE' >pe && qconf -Ap pe &&
qconf -mattr queue pe_list smp all.q &&
qconf -mattr queue prolog 'root@{HOOK} prolog' all.q && qconf -mattr queue epilog 'root@{HOOK} epilog' all.q
"""
JOB = "#!/bin/sh\n/bin/sleep 600 &\necho $! $CUDA_VISIBLE_DEVICES >$JOB_ID.$SGE_TASK_ID\nwait\n"


def test_jobs_get_gpus_of_their_own_whatever_they_export():
    with start_node("gridengine", [{"uuid": f"GPU-{index}"} for index in range(4)]) as node:
        node.run(SET_UP)
        node.run("qsub -cwd -t 1-2 -l gpu=1 -A physics", NOBODY, input=JOB)
        tasks = [node.output(f"1.{task}")[0].split() for task in (1, 2)]
        assert {gpu for _, gpu in tasks} == {"GPU-0", "GPU-1"}
        exported = "PATH=/nowhere,PYTHON=/bin/false,GPUWARDEN_ALLOCATIONS=$PWD/x,CUDA_VISIBLE_DEVICES=0,JOB_X=$'\\e'"
        node.run(f"qsub -cwd -pe smp 2 -l gpu=1 -v {exported}", NOBODY, input=JOB)
        assert node.output("2.undefined")[0].split()[1] == "GPU-2,GPU-3"
        of_array, of_parallel = ["gridengine/1/nobody/physics/all.q"], ["gridengine/2/nobody/sge/all.q"]
        fields = "scheduler", "job_id", "user", "account", "partition"
        assert node.allocations(*fields) == [of_array, of_array, of_parallel, of_parallel]
        assert node.run("gpuwarden pick", DAEMON, check=False).returncode == 1

        # A job that can get no GPU still runs, and is told why.
        node.run("qsub -cwd -l gpu=1 -e errors", NOBODY, input=JOB)
        assert len(node.output("3.undefined")[0].split()) == 1
        assert "allocated to job 1" in "".join(node.output("errors"))

        # The file of a job whose epilog never ran ends with its shepherd.
        node.run("cp /run/gpuwarden-allocations/gridengine-2.1 kept && qdel 2")
        node.wait_for_files("gridengine-1.1", "gridengine-1.2")
        node.run("cp kept /run/gpuwarden-allocations/gridengine-2.1")
        eventually(lambda: node.allocations("job_id") == [["1"], ["1"], [], []])
        assert node.process_info(int(tasks[0][0]), DAEMON)["job_id"] == "1"


def test_a_resource_map_is_believed_only_if_it_fits_the_request():
    assert granted_gpus("A=1\nSGE_HGR_gpu=GPU-a GPU-b\n", 2) == ("GPU-a", "GPU-b")
    for environment in ("", "SGE_HGR_gpu=0 1\n", "SGE_HGR_gpu=0,1\n", "SGE_HGR_gpu=0\nSGE_HGR_gpu=1\n"):
        with pytest.raises(GpuwardenError):
            granted_gpus(environment, 1)
