"""The optional rules that stand in for dcgm-exporter, over the real exporter's series."""

import re

import pytest
import yaml
from pytest import approx

from gpuwarden.simulator.demo_cluster import DemoHost, DemoJob, Episode
from support.rules import succeeds
from support.tools import ROOT, tool

FILE = ROOT / "rules/optional/dcgm.yml"
GROUPS = yaml.safe_load(FILE.read_text())["groups"]
MIG = [{"profile": "3g.40gb", "memory": "40GiB", "gpu_instance": 2}, {"profile": "1g.10gb", "gpu_instance": 9}]


def pod(name, gpu, **more):
    details = {"scheduler": "kubernetes", "k8s_namespace": "prod", "k8s_pod": name, "job_id": f"prod/{name}"}
    return DemoJob("app", name, [gpu], 8, 0, -9000, details=details | {"utilization": 60} | more)


@pytest.fixture(scope="module")
def store(past):
    steady = {"temperature": 61, "clocks": {"sm": 1410, "memory": 2619}, "nvlinks": [1, 1]}
    episodes = [Episode(2, {"mig": MIG}), Episode(1, {"xids": [31]}, -900), Episode(1, {"xids": [31, 119]}, -300)]
    return past({"a": DemoHost(3, steady, [pod("web", 0), pod("chat", 2, gpu_instance=2)], episodes)}, GROUPS)


def one(store, query):
    [(_, value)] = store.query(query)
    return value


@pytest.mark.parametrize("promtool", ["promtool", "promtool3"])
def test_the_file_passes_the_linter_and_mimirs_limit(promtool):
    succeeds(tool(promtool), "check", "rules", "--lint-fatal", FILE)
    assert max(len(group["rules"]) for group in GROUPS) <= 20


@pytest.mark.parametrize(
    ("query", "ours"),
    [
        ("DCGM_FI_DEV_GPU_TEMP{}", "vector(61)"),
        ("avg(DCGM_FI_DEV_GPU_TEMP{})", "vector(61)"),
        ("DCGM_FI_DEV_POWER_USAGE{}", "gpuwarden_power_watts{}"),
        ("sum(DCGM_FI_DEV_POWER_USAGE{})", "gpuwarden_power_watts{}"),
        ("DCGM_FI_DEV_SM_CLOCK{} * 1000000", "vector(1410e6)"),
        ("DCGM_FI_DEV_GPU_UTIL{}", "vector(60)"),
        ("DCGM_FI_DEV_FB_USED{}", "gpuwarden_memory_used_bytes{} / 1048576"),
        ("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{}", 'max(gpuwarden_pipe_activity_ratio{pipe="tensor", gpu="0"})'),
    ],
)
def test_the_queries_of_its_own_dashboard(store, query, ours):
    chosen = '{instance=~"a", gpu=~"0"}'
    assert one(store, query.replace("{}", chosen)) == approx(one(store, ours.replace("{}", chosen)))


def test_it_has_its_labels(store):
    first, second, *instances = sorted(
        (labels for labels, _ in store.query("DCGM_FI_DEV_FB_USED")), key=lambda one: (one["gpu"], one.get("GPU_I_ID"))
    )
    own = "gpu UUID device modelName pci_bus_id Hostname hostname DCGM_FI_DRIVER_VERSION"
    assert second.keys() == {"__name__", "job", "instance", *own.split()}
    assert [first[key] for key in ("device", "namespace", "pod", "exported_pod")] == ["nvidia0", "prod", "web", "web"]
    assert [(one["GPU_I_ID"], one["GPU_I_PROFILE"], one.get("pod")) for one in instances] == [
        ("2", "3g.40gb", "chat"),
        ("9", "1g.10gb", None),
    ]
    assert one(store, 'DCGM_FI_DEV_FB_USED{pod="chat"} + DCGM_FI_DEV_FB_FREE') == 40 * 1024


def test_the_last_xid_is_a_value(store):
    assert [one(store, f'DCGM_FI_DEV_XID_ERRORS{{gpu="1"}} offset {ago}') for ago in ("30m", "10m", "1m")] == [
        0,
        31,
        119,
    ]


def test_every_metric_is_there_and_in_the_manual(store):
    recorded = {rule["record"] for group in GROUPS for rule in group["rules"] if rule["record"].startswith("DCGM")}
    assert {name for name in recorded if not store.query(name)} == {"DCGM_FI_DEV_VGPU_LICENSE_STATUS"}
    named = re.findall(r"`((?:DEV|PROF)_\w+)`", (ROOT / "docs/dcgm-exporter.md").read_text())
    assert recorded == {f"DCGM_FI_{name}" for name in named}
