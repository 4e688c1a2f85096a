"""Starting and stopping NVML, and the bindings that the package says it works with."""

import os
import re
import subprocess
import sys

from support.tools import ROOT


def test_closing_undoes_every_start_and_frees_what_was_allocated(rig):
    host = rig({}, {"mig": [{}, {}]})
    assert host.step().get("driver_up") and host.machine.nvml.allocations
    host.close()
    assert (host.machine.nvml.users, host.machine.nvml.allocations) == (0, {})


def test_the_oldest_bindings_pass_these_tests_too(tmp_path):
    """The environment's own are the newest. pip needs its index for this."""
    oldest = re.search(r"nvidia-ml-py>=([\d.]+)", (ROOT / "pyproject.toml").read_text())[1]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--target", tmp_path, f"nvidia-ml-py=={oldest}"], check=True
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    found = subprocess.check_output([sys.executable, "-c", "import pynvml; print(pynvml.__file__)"], env=env, text=True)
    assert found.startswith(str(tmp_path))
    pytest = sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-k", "not oldest", ROOT / "tests/nvidia"
    subprocess.run(pytest, env=env, check=True)
