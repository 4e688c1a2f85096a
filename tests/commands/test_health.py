import json
import time

import pytest


def test_a_fit_host(simulate):
    done = simulate({}, {}).run("health", "--timeout=30s")
    assert (done.returncode, done.stdout) == (0, "All 2 GPUs are fit.\n")
    assert "not checked: the kernel log" in done.stderr


def test_each_bad_gpu_gets_a_line_with_advice_and_is_picked_by_nobody(simulate):
    host = simulate({"row_remap_failed": 1, "temperature": 20}, {"uuid": "GPU-good"}, {"fail": 15})
    done = host.run("health", "--timeout=30s")
    first, second = done.stdout.splitlines()
    assert (done.returncode, first[:5], second[:5]) == (1, "GPU 0", "GPU 2")
    assert "replacement" in first
    assert host.run("pick").stdout == "GPU-good\n"


def test_too_few_gpus(simulate):
    done = simulate({}).run("health", "--expect-gpus=2", "--json", "--timeout=30s")
    assert (done.returncode, json.loads(done.stdout)["problems"][0]["reason"]) == (1, "gpus_missing")


@pytest.mark.parametrize("code, status", [(119, 1), (31, 0)])
def test_an_xid_that_the_kernel_logged_before_the_check(simulate, code, status):
    host = simulate({})
    line = f"4,1,{time.monotonic() * 1e6:.0f},-;NVRM: Xid (PCI:0000:10:00): {code}, pid=1, name=a\n"
    host.file.with_name(f"{host.file.name}.kmsg").write_text(line)
    assert host.run("health", "--timeout=30s").returncode == status


@pytest.mark.parametrize("code, unfit", [(802, True), (304, False)], ids=["fabric", "sandbox"])
def test_cuda_failing_counts_only_if_the_fabric_is_not_ready(simulate, code, unfit):
    host = simulate({"fabric": "not_started"}, fail={"cuInit": code})
    done = host.run("health", "--timeout=30s")
    assert (done.returncode, "nvidia-fabricmanager" in done.stdout) == (unfit, unfit)
    assert (host.run("pick").stdout == "") == unfit


@pytest.mark.parametrize("driver", [{"hang": True}, {"fail": 9}])
def test_it_answers_without_a_working_driver(simulate, driver):
    done = simulate({}, **driver).run("health", "--timeout=2s", timeout=20)
    assert (done.returncode, done.stdout.startswith("No working NVIDIA driver")) == (3, True)
