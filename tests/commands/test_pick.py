import json

import pytest

from support.gpus import held, picked, refusal, status, uuids
from support.terminal import Terminal
from support.tools import tool

PCI_ORDER = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def test_free_gpus_come_first_coldest_first(simulate):
    host = simulate(held(temperature=20), {"temperature": None}, {"temperature": 50}, {}, {"temperature": 50})
    host.set(3, temperature=30)
    assert picked(host, "-n", 5) == [3, 2, 4, 1, 0]
    done = host.run("pick")
    assert (done.stdout, done.stderr) == (uuids(host)[3] + "\n", "")


def test_shares_the_least_busy_gpu_and_says_so(simulate):
    unknown = held(temperature=20) | {"utilization": None}
    host = simulate(held(temperature=30, utilization=90), held("bob", temperature=70, utilization=10), unknown)
    assert picked(host, "-n", 3) == [1, 0, 2]
    assert "no GPU is free, so sharing GPU 1: held by bob" in host.run("pick").stderr
    assert "GPU 1: not free: held by bob" in refusal(host, "--free")


def test_a_refusal_says_what_ruled_out_each_gpu(simulate):
    host = simulate(
        {"fail": 15},
        {"compute_mode": "prohibited"},
        held(compute_mode="exclusive_process"),
        held(memory="70GiB"),
        held(compute_mode=None),
        {"mig": []},
    )
    reasons = refusal(host, "--min-free=20GiB").splitlines()[1:]
    expected = "down", "prohibited mode", "exclusive_process mode, and held by ada", "not 20.0GiB", "unknown", "MIG"
    for index, (reason, words) in enumerate(zip(reasons, expected, strict=True)):
        assert reason.startswith(f"  GPU {index}: ") and words in reason


def test_graphics_alone_leave_a_gpu_free(simulate):
    assert picked(simulate(held(kind="graphics", compute_mode="exclusive_process")), "--free") == [0]


def test_the_policys_mode_binds_like_the_real_one(simulate, policy):
    host = simulate(held(), {})
    assert picked(host, env=policy(compute_mode="exclusive_process")) == [1]
    assert "GPU 0: in exclusive_process mode by policy" in refusal(
        host, "-n2", env=policy(compute_mode="exclusive_process")
    )
    assert "GPU 1: in prohibited mode by policy" in refusal(host, env=policy(compute_mode="prohibited"))


def test_max_users_counts_us_only_once(simulate, policy, job):
    host = simulate(held())
    assert "max_users of 1: held by ada" in refusal(host, env=policy(max_users=1))
    assert picked(host, env=policy(max_users=2)) == [0]
    host.set(0, processes=[{"pid": job()}])
    assert picked(host, env=policy(max_users=1)) == [0]


def test_in_a_container_memory_gives_hidden_holders_away(simulate, policy):
    taken = {"temperature": 20, "orphaned_memory": "5GiB"}
    host = simulate(taken, taken | {"compute_mode": "exclusive_process"}, {}, hidden=True)
    assert picked(host, "-n", 2) == [2, 0]
    assert "GPU 0: may be at the policy's max_users" in refusal(host, "-n", 2, env=policy(max_users=2))


def test_unknown_is_never_free(simulate):
    host = simulate({"memory_total": None}, hidden=True)
    assert "cannot be read" in refusal(host, "--free")
    assert "free memory is unknown" in refusal(host, "--min-free=1MiB")


@pytest.mark.parametrize(
    ("visible", "expected"),
    [("2,1", [1, 2]), (" 2 ,02", [2]), ("1,-1,0", [1]), ("1,7,0", [1]), ("{2},0", [0, 2]), ("{1:.13},GPU-,0", [1])],
)
def test_stays_within_the_inherited_devices(simulate, visible, expected):
    host = simulate({}, {}, {})
    env = {"CUDA_VISIBLE_DEVICES": visible.format(*uuids(host))}
    assert picked(host, "-n", len(expected), env=env) == expected
    refusal(host, "-n", len(expected) + 1, env=env)


@pytest.mark.parametrize(
    "visible", ["", "-1", "NoDevFiles", ",0", "\N{SUPERSCRIPT TWO}", "9" * 5000], ids=lambda v: v[:9]
)
def test_no_visible_devices(simulate, visible):
    assert "leaves no GPU visible" in refusal(simulate({}), env={"CUDA_VISIBLE_DEVICES": visible})


def test_indices_are_cudas_not_nvmls(simulate):
    host = simulate({"fail": {"nvmlDeviceGetHandleByIndex_v2": 4}}, {"temperature": 50}, {"temperature": 30})
    assert host.run("pick", "--format=index", env=PCI_ORDER).stdout == "1\n"
    assert picked(host, env={"CUDA_VISIBLE_DEVICES": "0"}) == [1]


def test_indices_need_pci_order(simulate):
    host = simulate({"profile": "desktop"}, {})
    for done in host.run("pick", "--format=index"), host.run("pick", env={"CUDA_VISIBLE_DEVICES": "0"}):
        assert (done.returncode, done.stdout) == (2, "")
        assert "CUDA_DEVICE_ORDER=PCI_BUS_ID" in done.stderr
    assert picked(host, env=PCI_ORDER | {"CUDA_VISIBLE_DEVICES": "1"}) == [1]
    assert len(picked(host, "-n2", env={"CUDA_VISIBLE_DEVICES": "0,1"})) == 2


def test_a_job_gets_one_mig_device(simulate):
    host = simulate(held(gpu_instance=7) | {"mig": [{}, {}, {"memory": "40GiB"}]})
    taken, small, large = (device["uuid"] for device in status(host)["gpus"][0]["mig_devices"])
    assert host.run("pick").stdout.strip() == small
    assert host.run("pick", "--min-free=20GiB").stdout.strip() == large
    assert host.run("pick", env={"CUDA_VISIBLE_DEVICES": taken}).stdout.strip() == taken
    assert json.loads(host.run("pick", "--format=json").stdout)["gpus"][0]["mig_profile"] == "1g.10gb"
    assert "only one MIG device" in refusal(host, "-n", 2)
    assert "has no index" in refusal(host, "--format=index", env=PCI_ORDER)


def test_waits_until_a_gpu_is_free(simulate, spawn):
    host = simulate(held())
    waiting = spawn(host, tool("gpuwarden"), "pick", "--free", "--wait=5m")
    assert "waiting up to 5m" in waiting.stderr.readline()
    assert "held by ada" in waiting.stderr.readline()
    host.set(0, processes=[])
    assert waiting.communicate(timeout=30) == (uuids(host)[0] + "\n", "")


def test_waiting_counts_down_on_a_terminal_until_interrupted(simulate):
    with Terminal([tool("gpuwarden"), "pick", "--free", "--wait=1h"], simulate(held()).env) as terminal:
        terminal.expect("\rgpuwarden: waiting, 59m")
        terminal.type("\x03")
        assert terminal.process.wait(30) in (130, -2)


def test_gives_up_waiting(simulate):
    host = simulate(held())
    assert "waiting" in refusal(host, "--free", "--wait=2s")
    for hopeless in "-n2", "--min-free=1TiB":
        assert "waiting" not in refusal(host, hopeless, "--wait=1d")


@pytest.mark.parametrize("command", [["pick"], ["status"], ["check", "--shared"]])
def test_without_a_driver(simulate, command):
    done = simulate({}, fail={"nvmlInitWithFlags": 9}).run(*command)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (3, "", 1)


def test_a_stuck_driver_is_an_error(simulate):
    done = simulate({}, hang=True).run("pick")
    assert done.returncode == 3
    assert "no answer" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "pick -n 0",
        "pick -n many",
        "pick --min-free lots",
        "pick --wait soon",
        "pick --min-free 20000",
        "pick --min-capability 80",
        "reserve",
        "reserve --for 0",
        "reserve --for 1w --note " + "x" * 201,
        "status --watch",
        "status --hosts ,",
        "status --hosts node:port",
        "pick --policy.file /nonexistent",
        "run",
        "run --",
        "run --format json -- true",
        "run --time-limit 0 -- true",
        "run --kill-after 1 -- true",
        "check",
        "check --shared --exclusive",
        "check --shared 9",
        "status --window 1h",
        "status --prometheus file:///nonexistent",
        "status --prometheus http://127.0.0.1:port",
        "status --prometheus http://127.0.0.1 --window 0",
    ],
)
def test_bad_options_get_one_line(simulate, arguments):
    done = simulate({}).run(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr


def test_a_nearly_full_gpu_is_shared_only_with_a_job_that_says_what_it_needs(simulate):
    host = simulate(held(memory="78GiB"))
    assert "--min-free" in refusal(host)
    assert picked(host, "--min-free=500MiB") == [0]


def test_by_model_and_capability(simulate):
    host = simulate({"profile": "a100", "temperature": 30}, {}, held())
    assert picked(host, "--model=h100") == picked(host, "--min-capability=8.6") == [1]
    assert "has compute capability 9.0" in refusal(host, "--min-capability=10", "--wait")
    assert picked(host, "-n2") == [1, 2]
    assert "2 GPUs of one model" in refusal(host, "-n2", "--free")


def test_several_gpus_are_near_each_other(simulate):
    host = simulate(*({"temperature": 30 + index, "cpu_node": node} for index, node in enumerate((0, 1, 1, 0))))
    assert picked(host, "-n2") == [0, 3]
    for one, other in (1, 3), (3, 1):
        host.set(one, nvlinks=[1, 1], nvlink_peers=[other, other])
    assert picked(host, "-n2") == [1, 3]


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_useless_error_stream_changes_nothing(simulate, spawn, redirection):
    host = simulate(held())
    line = f'"$0" pick {redirection}; "$0" run echo ran {redirection}; "$0" pick --free {redirection}; echo $?'
    assert spawn(host, "sh", "-c", line, tool("gpuwarden")).communicate()[0].split() == [*uuids(host), "ran", "1"]


def test_a_full_output_stream_is_one_line(simulate, spawn):
    done = spawn(simulate({}), "sh", "-c", '"$0" pick >/dev/full', tool("gpuwarden"))
    assert (done.communicate()[1].count("\n"), done.returncode) == (1, 1)


def test_pick_leaves_out_what_pynvml_imports_and_never_uses(simulate):
    imported = simulate({}).run("pick", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "pynvml" in imported and "ctypes.util" not in imported


def test_completion_and_examples(simulate, spawn):
    script = """eval "$("$0" completion bash)"
ask() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gpuwarden; echo "${COMPREPLY[*]}"; }
ask gpuwarden rese; ask gpuwarden run --ti; ask gpuwarden pick --format j; "$0" run --help | tail -4"""
    shell = spawn(simulate(), tool("bash"), "-c", script, tool("gpuwarden"))
    assert shell.communicate()[0].split("\n")[:4] == ["reserve", "--time-limit", "json", "examples:"]


def test_a_display_adapter_is_chosen_after_the_other_free_gpus(simulate):
    host = simulate({"memory_total": "4GiB", "temperature": 20}, {"temperature": 60})
    assert picked(host) == [1]
    host.set(1, **held())
    assert picked(host) == [0]


def test_an_empty_mig_instance_comes_before_the_sibling_of_a_busy_one(simulate):
    siblings = [{"gpu_instance": 7, "compute_instance": number, "memory": "40GiB"} for number in (0, 1)]
    host = simulate(held(gpu_instance=7) | {"mig": [*siblings, {"gpu_instance": 9, "memory": "40GiB"}]})
    *_, empty = (device["uuid"] for device in status(host)["gpus"][0]["mig_devices"])
    assert host.run("pick").stdout.strip() == empty
