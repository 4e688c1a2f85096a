"""What the sensor says, and how it says it."""

import os
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest

from gpuwarden import __version__
from gpuwarden.gridengine import values as declared
from gpuwarden.gridengine.offer import Offer, make_offer
from gpuwarden.host.clock import now
from gpuwarden.model import Fault, Gpu, Snapshot
from gpuwarden.policy.limits import Policy
from gpuwarden.policy.verdicts import judge
from support.sensor import Sensor, one_report, parse, run_sensor
from support.tools import ROOT, eventually, running, tool

HELD = {"processes": [{"pid": 4242, "user": "ada"}]}
MIG = {"mig": [{}, {}, {}], "processes": [{"pid": 4242, "user": "ada", "gpu_instance": 7}]}


def offered(values):
    return int(values["cuda.count"]), int(values["cuda.free"]), int(values["gpu"])


def test_each_value_comes_from_its_own_reading_in_its_unit(simulate):
    cuda = {
        "compute_capability_major": 12, "compute_capability_minor": 1, "multiprocessors": 170,
        "clock_rate_hertz": 2407000000, "shared_memory_per_block_bytes": 49152, "registers_per_block": 32768,
        "warp_size": 32, "memory_pitch_bytes": 2000000000, "max_threads_per_block": 1024,
        "max_block_size": {"x": 768, "y": 2, "z": 3}, "max_grid_size": {"x": 2147483647, "y": 4, "z": 5},
        "constant_memory_bytes": 65536, "texture_alignment_bytes": 512,
        "device_overlap": 6, "kernel_timeout_enabled": 7, "integrated": 8, "can_map_host_memory": 9,
    }  # fmt: skip
    memory = {"memory_total": "33GiB", "memory_reserved": "1GiB", "orphaned_memory": "2GiB"}
    gpu = {"name": "Card, big one", "temperature": 57, "utilization": 63, "compute_mode": "exclusive_process"}
    values = one_report(simulate({}, gpu | memory | {"cuda": cuda}, cuda="12.8", driver="570.1").env)
    expected = {
        "name": "Card_big_one", "major": 12, "minor": 1, "totalGlobalMem": 32 * 2**30, "sharedMemPerBlock": 49152,
        "regsPerBlock": 32768, "warpSize": 32, "memPitch": 2000000000, "maxThreadsPerBlock": 1024,
        "maxThreadsDim": 768, "maxGridSize": 2147483647, "totalConstMem": 65536, "clockRate": 2407000,
        "textureAlignment": 512, "deviceOverlap": 6, "multiProcessorCount": 170, "kernelExecTimeoutEnabled": 7,
        "integrated": 8, "canMapHostMemory": 9, "computeMode": 3, "temperature": 57, "utilization": 63,
        "freeMem": 30 * 2**30,
    }  # fmt: skip
    second = {name.removeprefix("cuda.1."): value for name, value in values.items() if name.startswith("cuda.1.")}
    assert second == {name: str(value) for name, value in expected.items()}
    host = [values[name] for name in ("cuda.error", "cuda.strerror", "cuda.version", "cuda.driver")]
    assert host == ["0", "no_error", "12.8", "570.1-simulated"]
    assert (values["gpuwarden.version"], values["cuda.0.computeMode"], offered(values)) == (__version__, "0", (2, 1, 1))


def test_an_unknown_value_is_left_out(simulate):
    lacking = dict.fromkeys(["temperature", "utilization", "memory_total", "compute_mode"])
    values = one_report(simulate(lacking | {"cuda": {"warp_size": None}}).env)
    assert "cuda.0.major" in values
    assert not {f"cuda.0.{n}" for n in ("temperature", "utilization", "freeMem", "computeMode", "warpSize")} & {*values}


@pytest.mark.parametrize(
    ("gpu", "policy", "expected"),
    [
        (HELD, "", (2, 1, 1)),
        ({"processes": [{"pid": 4242, "user": "gdm", "kind": "graphics"}]}, "", (2, 2, 2)),
        ({"orphaned_memory": "3GiB"}, "", (2, 1, 1)),
        ({"compute_mode": "prohibited"}, "", (2, 1, 1)),
        ({"fail": 15}, "", (1, 1, 1)),
        ({"hang": True}, "", (1, 1, 1)),
        ({"cuda": None}, "", (1, 1, 1)),
        (MIG, "", (2, 3, 3)),
        (MIG, "defaults: {max_users: 2}", (2, 3, 3)),
        (MIG, "defaults: {max_users: 1}", (2, 1, 1)),
        ({"mig": [{}, {}]}, "defaults: {max_users: 1}", (2, 3, 3)),
        ({}, "overrides: [{match: {gpus: 0}, compute_mode: prohibited}]", (2, 1, 1)),
    ],
)
def test_only_free_slots_that_the_policy_allows_are_offered(simulate, tmp_path, gpu, policy, expected):
    (tmp_path / "policy.yml").write_text(policy)
    values = one_report(simulate(gpu, {}).env, "--policy.file", tmp_path / "policy.yml", "--collector.timeout=3s")
    assert offered(values) == expected
    assert (values["cuda.error"], values["cuda.1.major"]) == ("0", "9")


def test_where_processes_are_hidden_only_unused_memory_makes_a_gpu_free(simulate):
    host = simulate({}, {"orphaned_memory": "1GiB"}, {"memory_total": None}, hidden=True)
    assert offered(one_report(host.env)) == (3, 1, 1)


def test_a_reservation_lowers_the_consumable(simulate):
    host = simulate({}, {})
    command = [tool("gpuwarden"), "run", "--", "cat"]
    with Sensor(host.env) as sensor:
        with subprocess.Popen(command, env=host.env, stdin=subprocess.PIPE):
            assert offered(sensor.when("gpu", "1")) == (2, 2, 1)
        sensor.when("gpu", "2")


@pytest.mark.parametrize(("fault", "code"), [({"fail": 18}, 18), ({"hang": True}, 10), ({"crash": True}, 999)])
def test_a_failing_driver_offers_nothing_until_it_recovers(simulate, fault, code):
    host = simulate({}, {})
    with Sensor(host.env, "--collector.timeout=2s") as sensor:
        sensor.when("gpu", "2")
        host.set(None, **fault)
        values = sensor.report()
        assert (offered(values), values["cuda.error"]) == ((0, 0, 0), str(code))
        assert not [name for name in values if re.match(r"cuda\.(\d|version)", name)]
        host.set(None, fail=None, hang=False, crash=False)
        assert sensor.when("gpu", "2")["cuda.error"] == "0"


@pytest.mark.parametrize(("gpu", "cause"), [({"fail": 15}, "every_GPU_is_down"), ({"cuda": None}, "CUDA")])
def test_a_host_whose_gpus_are_all_unusable_says_why(simulate, gpu, cause):
    values = one_report(simulate(gpu).env)
    assert offered(values) == (0, 0, 0)
    assert values["cuda.error"] != "0"
    assert cause in values["cuda.strerror"]


@pytest.mark.parametrize(("failures", "code"), [({"cuda": "error 802"}, 999), ({}, 10)], ids=["failed", "hung"])
def test_a_gpu_is_not_offered_while_cuda_does_not_answer(failures, code):
    snapshot = judge(Snapshot(now(), gpus=(Gpu(0, "GPU-0", processes=()),), failures=failures), lambda _: ())
    assert snapshot.gpus[0].slots[0].free
    values = parse(declared.render("node1", make_offer(snapshot, Policy(), ())))
    assert (offered(values), values["cuda.error"]) == ((0, 0, 0), str(code))


def test_a_bad_policy_offers_nothing_until_it_is_mended(simulate, tmp_path):
    policy = tmp_path / "policy.yml"
    policy.write_text("defaults: {max_user: 1}")
    env = simulate({}).env | {"GPUWARDEN_POLICY_FILE": str(policy)}
    assert f"{policy}:1: defaults.max_user: unknown key" in run_sensor(env).stderr
    with Sensor(env) as sensor:
        values = sensor.report()
        assert (offered(values), values["cuda.error"]) == ((0, 0, 0), "999")
        assert "max_user:_unknown_key" in values["cuda.strerror"]
        policy.write_text("defaults: {max_users: 1}")
        sensor.send_signal(signal.SIGHUP)
        sensor.when("gpu", "1")
        for mode, gpus in [("prohibited", "0"), ("default   ", "1")]:
            policy.write_text(f"defaults: {{compute_mode: {mode}}}")
            assert [sensor.report()["gpu"] for _ in range(3)] == [gpus] * 3
        policy.unlink()
        assert offered(sensor.report()) == (0, 0, 0)


@pytest.mark.parametrize(("sent", "reports"), [("", 0), ("quit\n\n", 0), ("\n\r\nhello\n QUIT\r\n\n", 3), ("\n", 1)])
def test_each_line_gets_a_report_until_quit_or_the_end(simulate, sent, reports):
    done = run_sensor(simulate({}).env, input=sent)
    assert (done.returncode, done.stdout.count("begin\n"), done.stdout.count("\nend\n")) == (0, reports, reports)


def test_requests_that_pile_up_behind_a_stuck_driver_share_one_wait(simulate):
    assert (
        run_sensor(simulate({}, hang=True).env, "--collector.timeout=1s", input="\n" * 500).stdout.count(":gpu:0")
        == 500
    )


def test_the_host_is_named_as_execd_names_it(simulate):
    env = {name: value for name, value in simulate({}).env.items() if name != "HOST"}
    assert f"\n{os.uname().nodename}:gpu:1\n" in run_sensor(env).stdout
    assert "\nnode1-fast.example:gpu:1\n" in run_sensor(env | {"HOST": "node1-fast.example"}).stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_sensor(simulate, number):
    with Sensor(simulate({}).env) as sensor:
        sensor.when("gpu", "1")
        children = Path(f"/proc/{sensor.pid}/task/{sensor.pid}/children").read_text().split()
        sensor.send_signal(number)
        sensor.wait(30)
    assert children
    eventually(lambda: not any(map(running, children)))


def test_any_text_stays_one_short_word():
    chance = random.Random(5)
    for _ in range(300):
        text = "".join(chance.choices("ab:, \n\t\0\\\udcff\u2028\xe9", k=chance.choice([0, 1, 5, 2000])))
        values = parse(declared.render("node1", Offer(Fault(1, text))))
        assert len(values.get("cuda.strerror", "")) <= declared.MAX_TEXT
        assert values["gpu"] == "0"


def test_the_docs_give_each_value_with_its_type_and_relation():
    words = {declared.AT_LEAST: "at least", declared.AT_MOST: "at most", declared.EXACTLY: "exactly"}
    page = (ROOT / "docs/gridengine.md").read_text()
    rows = re.findall(r"^\| (`.*?) \| ([A-Z]+) \| ([a-z ]+) \|", page, re.MULTILINE)
    documented = [(name.strip("`"), *rest) for names, *rest in rows for name in names.split(", ")]
    every = declared.HOST + declared.CUDA + declared.OPENCL
    assert sorted(documented) == sorted((value.name, value.type, words[value.relation]) for value in every)
