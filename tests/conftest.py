import itertools
import os
import subprocess

import pytest

from support.hosts import Exporter, Host
from support.rig import Rig
from support.tools import tool, unavailable

QUICK = "config", "daemon", "machines", "nvidia", "web", "test_architecture.py", "test_pick.py", "test_status.py"
SLOW = "test_faults.py", "test_library.py", "test_prometheus.py"
# These start first, so that a run does not end with one worker waiting on a server and the others idle.
LONGEST = """test_servers test_gridengine test_rule_files test_end_to_end test_demo test_week test_faults test_up
    test_install test_slurm_hooks test_shards test_slurm_enforcer test_command""".split()  # noqa: SIM905


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: LONGEST.index(item.path.stem) if item.path.stem in LONGEST else len(LONGEST))
    for item in items:
        if {item.path.name, item.path.parent.name} & set(QUICK) and item.path.name not in SLOW:
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    """An exporter on a real GPU keeps its state here, and not in the tester's home."""
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "default-state"))


@pytest.fixture
def simulate(tmp_path):
    """Make a host from scenario entries: one for each GPU, and keywords for the rest."""
    files = (tmp_path / f"host{number}.yml" for number in itertools.count())
    return lambda *gpus, **system: Host(next(files), gpus, **system)


@pytest.fixture
def serve(tmp_path):
    """Start the exporter on a simulated host, or with None on this one."""
    exporters = []

    def start(host, *flags, policy=None):
        if policy is not None:
            (tmp_path / "policy.yml").write_text(policy)
            flags += (f"--policy.file={tmp_path / 'policy.yml'}",)
        exporters.append(Exporter(host and host.env, tmp_path, *flags))
        return exporters[-1]

    yield start
    for exporter in exporters:
        exporter.stop()


@pytest.fixture
def rig(tmp_path):
    """Like `simulate` and `serve` together, but in this process and on a clock that the test moves. One at a time."""
    rigs = []

    def build(*gpus, **options):
        if rigs:
            rigs.pop().close()
        rigs.append(Rig(tmp_path, gpus, **options))
        return rigs[-1]

    yield build
    for built in rigs:
        built.close()


@pytest.fixture
def job(tmp_path):
    """Start a real, sleeping process for the simulator to list, and return its pid."""
    children = []

    def start(name=None, user=None):
        if user is not None and os.geteuid():
            unavailable("starting a process as another user needs root")
        program = tool("sleep")
        if name:
            link = tmp_path / os.fsdecode(name)
            link.symlink_to(program)
            program = link
        children.append(subprocess.Popen(["secret-argument", "600"], executable=program, user=user))
        return children[-1].pid

    yield start
    for child in children:
        child.kill()
        child.wait()
