"""A sick driver, under the real exporter and its real child processes."""

import fcntl
import functools
import os
import resource
import shutil
import signal
import socket
import urllib.error
import urllib.request

import pytest

from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling import supervisor
from gpuwarden.sampling.child import Child
from gpuwarden.sampling.supervisor import Supervisor
from support.hosts import Exporter
from support.rig import made_up
from support.tools import eventually, running

QUICK = "--collector.timeout=1s"
CLOCKS = "process_start_timestamp_seconds", "process_last_active_timestamp_seconds"


def driver_process(exporter):
    exporter.when(lambda s: s.all("cuda_warp_size"))
    return eventually(lambda: len(children := exporter.children()) == 1 and children[0])


@pytest.mark.parametrize("code", [15, 999])
def test_a_lost_gpu_keeps_only_its_identity_and_hides_no_other(rig, code):
    host = rig({"processes": [made_up(1)]}, {}, policy="defaults: {max_users: 1}")
    scrape = host.set(0, fail=code).step()
    left = {s.name.removeprefix("gpuwarden_"): s.value for s in scrape.samples if s.labels.get("gpu") == "0"}
    assert left == {"device_info": 1, "device_up": 0, "device_index": 0, "device_outages_total": 1}
    assert scrape.all("device_info", gpu=0) == host.first.all("device_info", gpu=0)
    assert (scrape.get("driver_up"), scrape.get("temperature_celsius")) == (1, 40)
    back = host.set(0, fail=None).step()
    assert back.get(CLOCKS[0]) == host.first.get(CLOCKS[0])


def test_a_gpu_that_never_answered_has_no_uuid_and_a_forbidden_one_is_left_out(rig):
    host = rig({"fail": 999}, {"fail": 4}, {})
    assert host.first.by("device_up", "gpu") == {"0": 0, "2": 1}
    assert host.first.get("device_up", uuid="") == 0
    assert host.set(0, fail=None).step().by("device_up", "gpu") == {"0": 1, "2": 1}


def test_a_gpu_that_falls_off_the_bus_is_down_though_indices_shift(simulate, serve):
    host = simulate({"uuid": "GPU-a"}, {"uuid": "GPU-b"})
    exporter = serve(host)
    exporter.after(0)
    host.set(None, gpus=[{"uuid": "GPU-b", "bus": 0x11}])
    exporter.when(lambda s: s.get("driver_restarts_total") and s.by("device_up", "uuid") == {"GPU-a": 0, "GPU-b": 1})


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="needs a host with no driver")
def test_with_no_driver_it_serves_says_so_once_and_simulates_nothing(serve):
    exporter = serve(None)
    scrape = exporter.when(lambda s: s.get("driver_restarts_total") >= 2)
    assert (scrape.get("driver_up"), scrape.all("device_info")) == (0, [])
    assert exporter.log().count("libnvidia-ml.so.1 was not found") == 1


def test_a_driver_upgrade_is_picked_up(simulate, serve):
    exporter = serve(host := simulate({}))
    old = driver_process(exporter)
    host.set(None, fail=18)
    exporter.when(lambda s: s.get("driver_restarts_total") and s.get("device_up") == 0)
    host.set(None, fail=None, driver="590.44.01")
    exporter.when(lambda s: s.get("driver_info", driver_version="590.44.01-simulated") and s.get("device_up"))
    assert not running(old)
    assert exporter.log().count("version mismatch") == 1


def test_a_stuck_gpu_is_withdrawn_while_the_others_carry_on(simulate, serve):
    exporter = serve(host := simulate({}, {}), QUICK)
    exporter.after(0)
    host.set(0, hang=True)
    exporter.when(lambda s: s.by("device_up", "gpu") == {"0": 0, "1": 1})
    host.set(1, temperature=55)
    exporter.when(lambda s: s.by("temperature_celsius", "gpu") == {"1": 55})
    host.set(0, hang=False)
    exporter.when(lambda s: s.get("temperature_celsius", gpu=0))
    assert exporter.log().count("GPU 0 is down") == 1


def test_a_gpu_that_is_stuck_from_the_start_hides_no_other(simulate, serve):
    serve(simulate({"hang": True}, {}), QUICK).when(lambda s: s.by("device_up", "gpu") == {"0": 0, "1": 1})


def test_stuck_processes_are_replaced_and_never_pile_up(simulate, serve):
    exporter = serve(host := simulate({}), "--collector.timeout=500ms")
    first = driver_process(exporter)
    host.set(None, hang=True)
    assert exporter.when(lambda s: s.get("driver_up") == 0).get("temperature_celsius") is None
    crowds = []
    exporter.when(lambda s: crowds.append(len(exporter.children())) or s.get("driver_restarts_total") >= 2)
    assert max(crowds) <= 2
    assert not running(first)
    host.set(None, hang=False)
    exporter.when(lambda s: s.get("temperature_celsius"))


def test_a_process_beyond_killing_gets_one_successor_and_no_more(simulate, monkeypatch):
    monkeypatch.setenv("GPUWARDEN_SIMULATE", str(simulate({}, hang=True).file))
    children = []

    class Unkillable(Child):
        def __init__(self, job):
            super().__init__(job)
            children.append(self)

        def stop(self, grace):
            pass

    monkeypatch.setattr(supervisor, "Child", Unkillable)
    with Supervisor(ReadingPlan(timeout=0.02)) as driver:
        assert not any(driver.sample().up for _ in range(60))
        assert len(children) == 2


def test_a_call_in_progress_may_finish_before_its_process_ends(simulate, monkeypatch):
    host = simulate({"hang": "nvmlDeviceGetComputeMode"}, {})
    monkeypatch.setenv("GPUWARDEN_SIMULATE", str(host.file))
    driver = Supervisor(ReadingPlan(timeout=0.5))
    eventually(lambda: driver.sample().up)
    child = driver._child
    child.stop(grace=60)
    child.wait(0.5)
    assert child.alive
    host.set(0, hang=False)
    eventually(lambda: not child.alive)
    assert child._process.returncode == 0


def test_a_slow_start_is_waited_for(simulate, serve):
    exporter = serve(host := simulate({}, hang="nvmlInit"), "--collector.timeout=2s")
    exporter.when(lambda s: s.get("driver_up") == 0)
    host.set(None, hang=False)
    assert exporter.when(lambda s: s.get("driver_up")).get("driver_restarts_total") == 0


@pytest.mark.parametrize("ailment", ["crash", "freeze"])
def test_counters_and_clocks_outlive_the_driver_process(simulate, serve, job, ailment):
    idle = job()
    host = simulate({"processes": [{"pid": job(), "utilization": 50}, {"pid": idle}]})
    exporter = serve(host, QUICK)
    child = driver_process(exporter)
    host.set(0, xids=[13])
    before = exporter.after(1)
    host.set(None, crash=True) if ailment == "crash" else os.kill(child, signal.SIGSTOP)
    exporter.when(lambda s: s.get("driver_up") == 0)
    host.set(None, crash=False)
    after = exporter.after(0.5)
    assert [after.get(name, pid=idle) for name in CLOCKS] == [before.get(name, pid=idle) for name in CLOCKS]
    assert after.get("busy_seconds_total") > before.get("busy_seconds_total") > 0
    assert after.get("xid_errors_total") == 1
    eventually(lambda: not running(child))


def test_it_lets_go_when_told_to(simulate, serve):
    exporter = serve(simulate({}))
    driver_process(exporter)
    exporter.process.send_signal(signal.SIGUSR1)
    scrape = exporter.when(lambda s: s.get("driver_released"))
    assert (scrape.get("driver_up"), scrape.get("device_up"), exporter.children()) == (0, 0, [])
    exporter.process.send_signal(signal.SIGUSR2)
    assert exporter.when(lambda s: s.get("driver_released") == 0).get("device_up") == 1
    assert "ERROR" not in exporter.log()


@pytest.mark.parametrize("stuck", [False, True])
@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_no_child_outlives_it(simulate, serve, number, status, stuck):
    exporter = serve(host := simulate({}), QUICK)
    child = driver_process(exporter)
    host.set(None, hang=stuck)
    exporter.when(lambda s: s.get("driver_up") == (not stuck))
    exporter.process.send_signal(number)
    assert exporter.process.wait(10) == status
    eventually(lambda: not running(child))
    assert "Traceback" not in exporter.log()


def test_a_port_in_use_is_one_line(simulate):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = simulate({}).run("serve", f"--web.listen-address=127.0.0.1:{taken.getsockname()[1]}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "in use" in done.stderr


def health(exporter):
    try:
        with urllib.request.urlopen(f"{exporter.url}/-/healthy", timeout=10) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code


def test_a_full_stderr_stops_neither_sampling_nor_stopping(simulate, tmp_path):
    reader, writer = os.pipe()
    os.write(writer, b"x" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    exporter = Exporter((host := simulate({}, {})).env, tmp_path, preexec_fn=lambda: os.dup2(writer, 2))
    try:
        exporter.after(0)
        host.set(0, fail=15)
        assert exporter.after(1).get("device_up", gpu=0) == 0
        exporter.process.terminate()
        assert exporter.process.wait(10) == 0
    finally:
        exporter.stop()
        os.close(reader)
        os.close(writer)


def test_the_health_check_notices_a_stalled_loop(simulate, serve, tmp_path):
    exporter = serve(simulate({}), QUICK, policy="")
    exporter.after(0)
    assert health(exporter) == 200
    os.mkfifo(tmp_path / "pipe")
    os.replace(tmp_path / "pipe", tmp_path / "policy.yml")
    exporter.process.send_signal(signal.SIGHUP)
    eventually(lambda: health(exporter) == 503)


def test_a_container_that_lost_its_gpus_is_unhealthy_and_says_why(simulate, serve):
    exporter = serve(host := simulate({}))
    os.kill(driver_process(exporter), signal.SIGSTOP)
    host.set(None, fail=999)
    os.kill(exporter.children()[0], signal.SIGKILL)
    eventually(lambda: health(exporter) == 503)
    eventually(lambda: "daemon-reload" in exporter.log())


def test_a_driver_that_never_worked_is_no_reason_to_restart(simulate, serve):
    exporter = serve(simulate({}, fail=999))
    exporter.when(lambda s: s.get("driver_restarts_total"))
    assert health(exporter) == 200


def test_it_outlives_children_that_cannot_start(simulate, tmp_path):
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (12, 12))
    exporter = Exporter(simulate({}).env, tmp_path, f"--state.directory={tmp_path}", preexec_fn=limit)
    try:
        assert exporter.after(2).get("device_up") == 1
        assert "Traceback" not in exporter.log()
    finally:
        exporter.stop()
