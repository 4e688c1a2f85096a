"""The sensor under a real qmaster and execd."""

import re

import pytest

from schedulers.cluster import NOBODY, start_node
from support.tools import ROOT, eventually, tool

SETUP = "gpuwarden-sensor --setup >setup.sh && sh setup.sh"
EXAMPLES = re.findall(r"^qsub .*", (ROOT / "docs/gridengine.md").read_text(), re.MULTILINE)
TRAIN = """#!/bin/sh
echo "$$ $CUDA_VISIBLE_DEVICES" >"started.$JOB_ID"
exec sleep 600
"""
OTHER_SENSOR = """#!/bin/sh
while read -r line && [ "$line" != quit ]; do printf 'begin\\n%s:mem_total:1G\\nend\\n' "$HOST"; done
"""
OUTSIDER = {"pid": 424242, "user": "ada", "command": "python", "memory": "9GiB"}


class Grid:
    def __init__(self, node):
        self.node, self.gpus, self.run = node, node.gpus, node.run
        self.script("train.sh", TRAIN)

    def script(self, name, text):
        file = self.node.folder / "jobs" / name
        file.write_text(text)
        file.chmod(0o755)
        return str(file)

    def values(self):
        return dict(re.findall(r"^\s+h[lc]:([\w.]+)=(.*)$", self.run("qhost -F"), re.MULTILINE))

    def offers(self, gpus):
        eventually(lambda: float(self.values().get("gpu", -1)) == gpus and "cuda.count" in self.values(), 90)

    def submit(self, request=None, command=None):
        reply = self.run(command or f"qsub -cwd -l '{request}' train.sh", NOBODY)
        return re.match(r"Your job (\d+)", reply)[1]

    def runs(self, job):
        """Its pid, and the GPUs that it was given."""
        pid, _, visible = self.node.output(f"started.{job}")[0].partition(" ")
        return int(pid), visible

    def waits(self, job):
        """A later job that has started shows that the scheduler looked at this one and passed it over."""
        self.runs(self.submit("arch=*"))
        assert re.search(rf"^\s*{job} .* qw ", self.run("qstat -u '*'"), re.MULTILINE)

    def complexes(self):
        return {row[0]: row[1:] for row in map(str.split, self.run("qconf -sc").splitlines())}

    def sensors(self):
        return re.search(r"load_sensor +(.*)", self.run("SGE_SINGLE_LINE=1 qconf -sconf node1"))[1].split(",")

    def set_global(self, key, value):
        self.run(f"qconf -sconf | sed 's|^{key} .*|{key} {value}|' >global && qconf -Mconf global")

    def define(self, *complexes):
        self.run("{ qconf -sc; cat; } >all && qconf -Mc all", input="\n".join([*complexes, ""]))


@pytest.fixture
def bare():
    with start_node("gridengine", [{}, {}]) as node:
        yield Grid(node)


@pytest.fixture(scope="module")
def configured():
    # Conda's compilers set HOST like this. Neither the set-up nor the sensor may take it for the host's name.
    with start_node("gridengine", [{}, {}], HOST="x86_64-conda-linux-gnu") as node:
        grid = Grid(node)
        grid.run(SETUP)
        yield grid


@pytest.fixture
def grid(configured):
    """Set up, with two free GPUs and no jobs."""
    configured.run("qdel -u nobody", check=False)
    configured.gpus.set(None, gpus=[{"profile": "h100"}, {"profile": "h100"}], fail=None, hang=False)
    eventually(lambda: not configured.run("qstat -u '*'"), 60)
    configured.offers(2)
    return configured


def test_the_setup_works_twice(grid):
    state = "qconf -sc; qconf -sconf; qconf -sconf node1; qconf -se node1 | grep complex_values"
    before = grid.run(state)
    grid.run(SETUP)
    assert grid.run(state) == before
    assert re.search(r"complex_values +gpu=2$", before)
    assert grid.sensors() == [tool("gpuwarden-sensor")]


def test_qhost_shows_every_value_that_is_reported(grid):
    reported = {line.split(":")[1] for line in grid.run("echo | gpuwarden-sensor").splitlines()[1:-1]}
    values = grid.values()
    assert values.keys() >= reported >= {"cuda.1.freeMem", "opencl.0.name", "gpuwarden.version"}
    assert (values["cuda.1.name"], values["cuda.strerror"]) == ("NVIDIA_H100_80GB_HBM3", "no_error")
    assert (float(values["cuda.0.major"]), float(values["cuda.0.maxGridSize"])) == (9, 2**31 - 1)
    assert re.fullmatch(r"79\.\d+G", values["cuda.0.totalGlobalMem"])


def test_jobs_that_ask_too_much_wait_and_a_fitting_one_runs(grid):
    requests = "0.totalGlobalMem=100G 0.freeMem=80G 0.major=10 0.name=*A100* version=13.1 0.temperature=20"
    too_much = [grid.submit(f"gpu=1,cuda.{request}") for request in requests.split()]
    grid.runs(grid.submit("gpu=1,cuda.0.totalGlobalMem=79G,cuda.0.major=8"))
    pending = re.findall(r"^\s*(\d+) .* qw ", grid.run("qstat -u '*'"), re.MULTILINE)
    assert sorted(pending) == sorted(too_much)


def test_with_two_gpus_a_third_job_waits_for_one_to_end(grid):
    first, second, third = (grid.submit("gpu=1") for _ in range(3))
    assert grid.runs(first) != grid.runs(second)
    grid.waits(third)
    grid.run(f"qdel {first}")
    grid.runs(third)


@pytest.mark.parametrize("fault", [{"fail": 18}, {"hang": True}], ids=["broken", "stuck"])
def test_jobs_wait_while_the_driver_is_down(grid, fault):
    grid.gpus.set(None, **fault)
    grid.offers(0)
    jobs = [grid.submit(request) for request in ("gpu=1", "cuda.0.freeMem=1G")]
    for job in jobs:
        grid.waits(job)
    assert float(grid.values()["cuda.error"]) != 0
    grid.gpus.set(None, fail=None, hang=False)
    for job in jobs:
        grid.runs(job)


def test_its_own_job_counts_once(grid):
    pid, _ = grid.runs(grid.submit("gpu=1"))
    grid.gpus.set(0, processes=[{"pid": pid, "memory": "2GiB"}])
    eventually(lambda: float(grid.values()["cuda.free"]) == 1)
    grid.runs(grid.submit("gpu=1"))


@pytest.mark.parametrize("trouble", [{"processes": [OUTSIDER]}, {"fail": 15}], ids=["outsider", "lost"])
def test_a_gpu_that_is_taken_besides_a_jobs_own_lowers_the_offer(grid, trouble):
    grid.gpus.set(1, **trouble)
    grid.offers(1)
    pid, _ = grid.runs(grid.submit("gpu=1"))
    grid.gpus.set(0, processes=[{"pid": pid, "memory": "2GiB"}])
    grid.offers(0)
    second = grid.submit("gpu=1")
    grid.waits(second)
    if "processes" in trouble:
        grid.gpus.set(1, processes=[])
        grid.runs(second)


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_documented_example_runs(grid, example):
    _, visible = grid.runs(grid.submit(command=example))
    wanted = int(re.search(r"gpu=(\d)", example)[1]) if "gpuwarden run" in example else 0
    assert visible.count("GPU-") == wanted


def test_run_gives_each_job_its_own_gpu(grid):
    example = next(example for example in EXAMPLES if "gpuwarden run" in example)
    jobs = [grid.submit(command=example) for _ in range(2)]
    assert len({grid.runs(job)[1] for job in jobs}) == 2


def test_run_holds_back_a_job_that_was_started_before_the_next_report(grid):
    example = next(example for example in EXAMPLES if "gpuwarden run" in example).replace("qsub", "qsub -h")
    grid.gpus.set(1, processes=[OUTSIDER])
    grid.offers(1)
    jobs = [grid.submit(command=example) for _ in range(2)]
    grid.run(f"qrls {','.join(jobs)}", NOBODY)
    eventually(lambda: grid.run("qstat -u '*' -s r").count(" r ") == 2)

    def started():
        return [job for job in jobs if (grid.node.folder / f"jobs/started.{job}").exists()]

    grid.offers(0)
    assert len(eventually(started)) == 1
    grid.gpus.set(1, processes=[])
    assert len({grid.runs(job)[1] for job in jobs}) == 2


def test_global_sensors_keep_running(bare):
    other = bare.script("other", OTHER_SENSOR)
    bare.set_global("load_sensor", other)
    before = bare.run("qconf -sconf global")
    bare.run(SETUP)
    assert bare.sensors() == [other, tool("gpuwarden-sensor")]
    assert bare.run("qconf -sconf global") == before
    bare.offers(2)
    assert bare.run("pgrep --count --exact other") == "1\n"


def test_a_hosts_own_sensors_and_settings_stay_and_an_old_installation_goes(bare):
    others = [bare.script(f"a-sensor-with-a-name-long-enough-to-wrap-{n}", OTHER_SENSOR) for n in range(3)]
    bare.set_global("load_sensor", "/overridden")
    own = f"xterm /bin/true\nload_sensor {','.join(others)},/old/bin/gpuwarden-sensor\n"
    bare.run("cat >node1 && qconf -Aconf node1", input=own)
    bare.define("licences lic INT <= YES YES 0 0")
    bare.run(f"qconf -mattr exechost complex_values licences=5 node1 && {SETUP}")
    assert bare.sensors() == [*others, tool("gpuwarden-sensor")]
    assert "/bin/true" in bare.run("qconf -sconf node1")
    assert "licences=5,gpu=2" in bare.run("qconf -se node1")


def test_a_global_registration_is_not_repeated(bare):
    bare.set_global("load_sensor", tool("gpuwarden-sensor"))
    bare.run(SETUP)
    assert bare.run("qconf -sconfl", check=False).stdout == ""
    bare.offers(2)


def test_a_wrapper_can_be_registered(bare):
    policy = bare.script("policy.yml", "overrides: [{match: {gpus: 0}, compute_mode: prohibited}]")
    wrapper = bare.script("wrapper", f"#!/bin/sh\nexec gpuwarden-sensor --policy.file {policy}\n")
    # execd sends only changes, and withdraws the values while a new sensor starts. If its next report is due before
    # qmaster has confirmed that one, it never sends them again.
    bare.set_global("load_report_time", "0:0:5")
    bare.run(SETUP)
    bare.offers(2)
    bare.run(f"gpuwarden-sensor --setup {wrapper} | sh")
    assert bare.sensors() == [wrapper]
    bare.offers(1)


def test_existing_complexes_are_corrected_and_keep_the_sites_choices(bare):
    bare.define("gpu g INT <= FORCED JOB 0 500", "cuda.0.major maj STRING == NO NO NONE 0")
    bare.run(SETUP)
    complexes = bare.complexes()
    assert complexes["gpu"] == ["g", "INT", "<=", "FORCED", "JOB", "0", "500"]
    assert complexes["cuda.0.major"] == ["maj", "INT", "<=", "YES", "NO", "0", "0"]


def test_a_gpu_complex_of_another_kind_stops_the_setup_before_any_change(bare):
    bare.define("gpu gpu BOOL == YES NO 0 0")
    before = bare.complexes()
    done = bare.run(SETUP, check=False)
    assert done.returncode == 1
    assert "gpu is a BOOL" in done.stderr
    assert bare.complexes() == before


def test_the_setup_fails_for_a_user_who_is_not_a_manager(bare):
    done = bare.run(SETUP, NOBODY, check=False)
    assert done.returncode != 0
    assert "manager" in done.stdout + done.stderr
