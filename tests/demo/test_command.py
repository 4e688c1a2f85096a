import re
import signal
import subprocess

import pytest

from gpuwarden.simulator.demo_cluster import HOSTS
from support.stack import DemoCommand
from support.tools import eventually, free_port, tool


def test_it_shows_the_cluster_and_notifications_and_ctrl_c_ends_everything(tmp_path):
    proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}", "GPUWARDEN_POLICY_FILE": "missing.yml"}
    with DemoCommand(tool("gpuwarden"), tmp_path, env=proxy) as demo:
        output = demo.shows("FIRING GPUExclusiveModeViolation on gpu-01", "GPURunawayProcessIdle", "its owner, dev")
        assert re.search(r"Cluster utilization \d+%.*coldest free GPU: gpu-\d+ GPU \d at \d+ C", output)
        assert re.search(r"Prometheus +http://127.0.0.1:\d+\n +Alertmanager +http://127.0.0.1:\d+", output)
        assert demo.listening_addresses() == ["0100007F"] * (3 + len(HOSTS))
        assert "WARNING" not in output

        suggestions = re.findall(r"gpuwarden (.* --prometheus .*)", output)
        assert [suggestion.split()[0] for suggestion in suggestions] == ["status", "report", "job"]
        for suggestion in suggestions:
            result = subprocess.run([tool("gpuwarden"), *suggestion.split()], capture_output=True, text=True)
            assert (result.returncode, result.stderr) == (0, "")

        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(60) == 0
        eventually(lambda: not demo.descendants())
        assert list(demo.home.iterdir()) == []


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_nothing_outlives_it_even_while_it_starts(tmp_path, ending):
    with DemoCommand(tool("gpuwarden"), tmp_path) as demo:
        eventually(lambda: len(demo.descendants()) >= 2 + 2 * len(HOSTS), 120)  # each exporter has a driver process
        demo.process.send_signal(ending)
        demo.process.wait(60)
        eventually(lambda: not demo.descendants())
        assert "Traceback" not in demo.output()


def test_too_short_a_duration_is_a_failure(tmp_path):
    with DemoCommand(tool("gpuwarden"), tmp_path, "--duration=2s") as demo:
        assert demo.process.wait(60) == 1
        assert "before a notification of an exclusive-mode violation or a runaway process arrived" in demo.output()
        eventually(lambda: not demo.descendants())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "prometheus is not on PATH"),
        (["--duration=soon"], "'soon' is not a duration"),
        (["--duration=0"], "must be above 0"),
        (["--duration=99999w"], "at most 365d"),
    ],
)
def test_what_is_wrong_is_one_line(tmp_path, flags, cause):
    result = subprocess.run([tool("gpuwarden"), "demo", *flags], env={"PATH": tmp_path}, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
