"""The sidecar, beside a real kubelet, and on answers that need an API server."""

import contextlib
import json
import os
import random

import pytest

from gpuwarden.host.allocation_format import Unusable, parse
from gpuwarden.host.pod_resources import read_answer
from schedulers.cluster import DAEMON, start_node
from schedulers.kubelet_peers import pack
from support.tools import eventually, tool

WHOLE, SHARED, SLICE = (
    f"{kind}-00000000-0000-0000-0000-00000000000{n}" for n, kind in enumerate(["GPU", "GPU", "MIG"])
)
GPUS = [{"uuid": WHOLE}, {"uuid": SHARED}, {"mig": [{"uuid": SLICE}], "minor": 3}, {"minor": 2}]
DEVICES = {
    "nvidia.com/gpu": [WHOLE],
    "nvidia.com/gpu.shared": [f"{SHARED}::{replica}" for replica in range(3)],
    "nvidia.com/mig-1g.10gb": [SLICE],
    "nvidia.com/gke": ["nvidia2/vgpu0"],
    "example.com/nic": ["eth1"],
}
PODS = {
    "a": {"nvidia.com/gpu": 1, "example.com/nic": 1},
    "b": {"nvidia.com/gpu.shared": 2},
    "c": {"nvidia.com/gpu.shared": 1, "nvidia.com/mig-1g.10gb": 1},
    "d": {"nvidia.com/gke": 1},
}
FILE = "/run/gpuwarden-allocations/kubernetes"


def test_pods_gpus_and_names_through_a_restart():
    kubelet = os.path.realpath(tool("kubelet"))
    with start_node("kubelet", GPUS, [os.path.dirname(kubelet)], KUBELET=kubelet, DEVICES=json.dumps(DEVICES)) as node:
        for name, limits in PODS.items():
            spec = {
                "hostNetwork": True,
                "containers": [{"name": "main", "image": "x", "resources": {"limits": limits}}],
            }
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "ml"}, "spec": spec}
            (node.folder / f"pods/{name}.json").write_text(json.dumps(pod))
        node.run("(gpuwarden-kubelet --interval=100ms --settle=0s &>/dev/null & echo $! >sidecar)")
        jobs = lambda: {job.job_id: job for job in parse("", node.run(f"cat {FILE}").encode())}  # noqa: E731
        a, b, c, d = (f"ml/{name}-node1" for name in PODS)
        eventually(lambda: sum(bool(job.devices and job.aliases) for job in jobs().values()) == 4, 60)
        assert node.allocations("job_id") == [[a], [b, c], [c], [d]]
        assert node.allocations("scheduler", "account", "uuid")[2] == [f"kubernetes/ml/{SLICE}"]

        (node.folder / "pods/d.json").unlink()
        eventually(lambda: d not in jobs(), 60)
        before = jobs()

        # As on newer kubelets, the exporter cannot list the pods' logs.
        pid = node.run("(sleep 600 &>/dev/null & echo $!)").strip()
        node.run(f"echo 0::/kubepods/pod{before[b].aliases[0]} >cgroup && mount --bind cgroup /proc/{pid}/cgroup")
        node.run("chmod 750 /var/log/pods")
        labels = node.process_info(int(pid), DAEMON)
        assert (labels["job_id"], labels["k8s_namespace"], labels["k8s_pod"]) == (b, "ml", "b-node1")

        # What a kubelet says just after a restart changes nothing, here that a pod has gone.
        node.run("kill $(<sidecar) && (gpuwarden-kubelet --interval=50ms --settle=2m &>sidecar.log &)")
        answers = lambda: (node.folder / "jobs/sidecar.log").read_text().count("the kubelet answers")  # noqa: E731
        eventually(lambda: answers() == 1, 60)
        before = jobs()
        node.run("kill -KILL $(</run/kubelet.pid)")
        (node.folder / "pods/a.json").unlink()
        eventually(lambda: answers() == 2, 60)
        assert jobs() == before and before[a].devices == (WHOLE,)


def answer(container):
    return pack([(1, [(1, "pod"), (2, "ml"), (3, [(1, "main"), (3, 7), *container])])])


@pytest.mark.parametrize(
    ("driver", "device", "names"),
    [
        ("gpu.nvidia.com", "gpu-3", ("minor:3",)),
        ("gpu.nvidia.com", "gpu-3-mig-1g10gb-19-4", ("minor:3/at:4:1g10gb",)),
        ("gpu.nvidia.com", "gpu-3-mig-1g10gb-me-20-4", ("minor:3/at:4:1g10gb-me",)),
        ("gpu.nvidia.com", "gpu-3-mig-19-4-1", ("minor:3/at:4",)),
        ("gpu.nvidia.com", "gpu-vfio-0", ("unknown:gpu-vfio-0",)),
        ("gpu.example.com", "gpu-3", ()),
    ],
)
def test_dynamic_resources(driver, device, names):
    claim = [(2, "claim"), (4, [(2, driver), (3, "pool"), (4, device)])]
    assert read_answer(answer([(5, claim)])) == {("ml", "pod"): names}


def test_gkes_ids_and_garbled_answers():
    whole = answer([(2, [(1, "nvidia.com/gpu"), (2, "nvidia0"), (2, "nvidia1/gi7"), (2, "nvidia1/gi8/vgpu1")])])
    assert read_answer(whole) == {("ml", "pod"): ("minor:0", "minor:1/gi:7", "minor:1/gi:8")}
    chance = random.Random(1)
    for _ in range(500):
        garbled = bytes(chance.randrange(256) if chance.random() < 0.03 else byte for byte in whole)
        with contextlib.suppress(Unusable):
            assert all(isinstance(name, str) for names in read_answer(garbled).values() for name in names)
