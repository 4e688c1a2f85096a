"""Every cgroup and launcher layout, and forgeries of them, on a made-up /proc."""

import posixpath
import random

import pytest

from gpuwarden.host.workloads import Workloads
from gpuwarden.model import Workload

ID, OTHER_ID = "c0ffee12" * 8, "0badf00d" * 8
POD = "2c48913c-b29f-11e7-9350-020968147796"
POD_ = POD.replace("-", "_")
ADA, NO_LOGIN = 1000, 2**32 - 1
SLURM, GRID_ENGINE, CONTAINER = Workload("slurm", "71"), Workload("gridengine", "71"), Workload(container_id=ID)
IN_POD = Workload("kubernetes", "vision/train-0", ID, "vision", "train-0")
BURSTABLE = f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{POD_}.slice"
USERS_OWN = "/user.slice/user-1000.slice/user@1000.service"

LAYOUTS = {
    "/slurm/uid_1000/job_71/step_0": SLURM,
    "/slurm_gpu-07/uid_1000/job_71/step_batch/task_0": SLURM,
    "/system.slice/slurmstepd.scope/job_71/step_0/user/task_0": SLURM,
    "/system.slice/gpu_07_slurmstepd.scope/job_71/step_extern/user/task_special": SLURM,
    "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0": Workload("slurm", "sEKNKTV3WPV500"),
    "/ocs.slice/ocs-jobs.slice/ocs.71.scope": GRID_ENGINE,
    "/ocs6444.slice/ocs6444-jobs.slice/ocs6444.71.3.scope": GRID_ENGINE,
    "/ocs.slice/ocs-jobs.slice/ocs-jobs-71.slice/ocs.71.master.scope": GRID_ENGINE,
    "/ocs.slice/ocs-jobs.slice/ocs-jobs-71.slice/ocs.71-2.node-1.scope": GRID_ENGINE,
    "/ocs.slice/ocs-jobs.slice/ocs-jobs-71.3.slice/ocs.71.3.master.scope": GRID_ENGINE,
    "/ocs.slice/ocs-jobs.slice/ocs-jobs-71.3.slice/ocs.71.3.2.node1.scope": GRID_ENGINE,
    f"/docker/{ID}": CONTAINER,
    f"/system.slice/docker-{ID}.scope": CONTAINER,
    f"/machine.slice/libpod-{ID}.scope/container": CONTAINER,
    f"{USERS_OWN}/user.slice/libpod-{ID}.scope": CONTAINER,
    f"/system.slice/slurmstepd.scope/job_71/step_0/user/libpod-{ID}.scope": Workload("slurm", "71", ID),
    f"/kubepods/pod{POD}/{ID}": IN_POD,
    f"/kubepods/besteffort/pod{POD}/{ID}": IN_POD,
    f"/kubepods/burstable/pod{POD}/crio-{ID}": IN_POD,
    f"/kubepods.slice/kubepods-pod{POD_}.slice/crio-{ID}.scope": IN_POD,
    f"{BURSTABLE}/cri-containerd-{ID}.scope": IN_POD,
    f"{BURSTABLE}/docker-{ID}.scope": IN_POD,
    f"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod{POD_}.slice/cri-containerd-{ID}.scope": IN_POD,
    f"/system.slice/containerd.service/kubepods-burstable-pod{POD_}.slice:cri-containerd:{ID}": IN_POD,
    "/": Workload(),
    "/system.slice/slurmstepd.scope/system": Workload(),
    "/system.slice/slurmd.service": Workload(),
    "/user.slice/user-1000.slice/session-71.scope": Workload(),
    f"/machine.slice/libpod-conmon-{ID}.scope": Workload(),
}
# Where the exporter may itself be, with a cgroup namespace of its own.
VIEWPOINTS = [
    f"/kubepods/besteffort/pod{'1' * 32}/{OTHER_ID}",
    f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{'1' * 32}.slice/cri-containerd-{OTHER_ID}.scope",
    f"/system.slice/docker-{OTHER_ID}.scope",
    f"/docker/{OTHER_ID}",
]
DELEGATED = [USERS_OWN, f"{USERS_OWN}/app.slice", "/system.slice/jupyter.service", f"/docker/{ID}", "/lxc.payload.ada"]


class Machine:
    def __init__(self, root):
        self.root, self.last = root, 0
        (root / f"var/log/pods/vision_train-0_{POD}").mkdir(parents=True)
        (root / f"var/log/pods/other_pod_{'1' * 32}").mkdir()

    def spawn(self, title="python", parent=0, uid=ADA, effective=None, login=NO_LOGIN, cgroup="0::/\n", started=None):
        self.last += 1
        effective = uid if effective is None else effective
        files = {
            "stat": f"{self.last} (a) b) S {parent} {'0 ' * 17}{started or self.last} 0 0\n",
            "status": f"Name:\ta\nUid:\t{uid}\t{effective}\t{effective}\t{effective}\n",
            "cmdline": f"{title}\0",
            "loginuid": str(login),
            "cgroup": cgroup,
        }
        folder = self.root / f"proc/{self.last}"
        folder.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text, errors="surrogateescape")
        return self.last

    def workload(self, **process):
        return Workloads(str(self.root)).of(self.spawn(**process))

    def below(self, *ancestors, **process):
        """The workload of a process with these ancestors, outermost first, and a shell between."""
        parent = 0
        for ancestor in [*ancestors, {"title": "sh"}]:
            parent = self.spawn(parent=parent, **ancestor)
        return self.workload(parent=parent, **process)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def seen_from(viewpoint, path):
    return f"/{posixpath.relpath(path, viewpoint)}"


@pytest.mark.parametrize("path", LAYOUTS)
def test_each_layout_on_each_kind_of_host(machine, path):
    v1 = f"9:name=systemd:/system.slice/x.service\n5:cpu,cpuacct:/\n2:freezer:{path}\n"
    for cgroup in (f"0::{path}\n", v1, f"{v1}0::/system.slice/x.service\n"):
        assert machine.workload(cgroup=cgroup) == LAYOUTS[path]


@pytest.mark.parametrize("path", LAYOUTS)
def test_each_layout_from_another_cgroup_namespace(machine, path):
    for viewpoint in VIEWPOINTS:
        assert machine.workload(cgroup=f"0::{seen_from(viewpoint, path)}\n") == LAYOUTS[path]


@pytest.mark.parametrize("own", DELEGATED)
def test_a_cgroup_that_a_user_can_name_makes_no_job(machine, own):
    for path in LAYOUTS:
        for seen in (own + path, *(seen_from(viewpoint, own + path) for viewpoint in VIEWPOINTS)):
            assert machine.workload(cgroup=f"0::{seen}\n")._replace(container_id="") == Workload(), seen


def test_a_job_cannot_name_itself_after_another(machine):
    job = "/system.slice/slurmstepd.scope/job_71/step_0"
    assert machine.workload(cgroup=f"0::{job}/slurmstepd.scope/job_99/x:/kubepods/pod{POD}\n") == SLURM
    assert machine.workload(cgroup=f"0::/docker/{ID}/docker/{OTHER_ID}\n") == CONTAINER


def test_a_pod_without_its_log_folder_is_still_a_pod(machine):
    assert machine.workload(cgroup=f"0::/kubepods/pod{'a' * 32}/{ID}\n") == Workload("kubernetes", "", ID)


def test_new_slurm_takes_the_number_from_the_step_daemon(machine):
    cgroup = "0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0\n"
    stepd, forged = {"title": "slurmstepd: [71.0]", "uid": 0}, {"title": "slurmstepd: [99.0]"}
    assert machine.below(stepd, forged, cgroup=cgroup) == SLURM
    assert machine.below(forged, cgroup=cgroup).job_id == "sEKNKTV3WPV500"


@pytest.mark.parametrize(
    ("title", "expected"),
    [("sge_shepherd-71\0-bg", GRID_ENGINE), ("sge_shepherd-71", GRID_ENGINE), ("slurmstepd: [71.batch]", SLURM)],
)
class TestLaunchers:
    def test_roots_counts_even_as_the_admin_user_or_from_an_administrators_login(self, machine, title, expected):
        for details in ({}, {"effective": 105}, {"login": 0}, {"login": 1001}):
            assert machine.below({"title": title, "uid": 0} | details) == expected

    def test_imitations_do_not(self, machine, title, expected):
        by_user, by_setuid, by_sudo = {}, {"effective": 0}, {"uid": 0, "login": ADA}
        for details in (by_user, by_setuid, by_sudo):
            assert machine.below({"title": title} | details) == Workload()
        assert machine.below({"title": title}, uid=100000) == Workload()  # in a rootless container
        assert machine.below({"title": f"sudo\0{title}", "uid": 0}) == Workload()
        assert machine.workload(title=title, uid=0) == Workload()

    def test_the_outermost_wins(self, machine, title, expected):
        assert machine.below({"title": title, "uid": 0}, {"title": "sge_shepherd-99", "uid": 0}) == expected

    def test_a_reused_parent_pid_is_no_ancestor(self, machine, title, expected):
        assert machine.below({"title": title, "uid": 0, "started": 10**6}) == Workload()


def test_debians_shepherd_has_its_job_in_its_folder(machine):
    shepherd = machine.spawn("/usr/lib/gridengine/sge_shepherd\0-bg", uid=0)
    assert machine.workload(parent=shepherd) == Workload("gridengine")
    for job, pid in (("70.1", 10 * shepherd), ("71.2", shepherd)):
        folder = machine.root / f"var/spool/gridengine/execd/node1/active_jobs/{job}"
        folder.mkdir(parents=True)
        (folder / "pid").write_text(f"{pid}\n")
    assert machine.workload(parent=shepherd) == GRID_ENGINE
    (machine.root / f"proc/{shepherd}/cwd").symlink_to("/elsewhere/node1/active_jobs/72.1")
    assert machine.workload(parent=shepherd) == Workload("gridengine", "72")


def test_an_ended_process_and_a_loop_of_parents_give_nothing(machine):
    assert Workloads(str(machine.root)).of(999) == Workload()
    assert machine.workload(parent=1) == Workload()


def test_any_names_give_printable_text_and_none_below_a_users_cgroup_gives_a_job(machine):
    chance = random.Random(3)
    words = [word for path in LAYOUTS for word in path.split("/") if word]
    words += ["\udcff", "\x1b[2J", "\r0::", "\x0b0::", "\u20280::", ":", "job_\u0667", "9" * 255, "a.slice"]
    for _ in range(400):
        tail = "".join(
            chance.choice(["/", "/", "/", ""]) + word for word in chance.choices(words, k=chance.randint(1, 7))
        )
        anywhere = machine.below({"title": tail, "uid": 0}, cgroup=f"0::{tail}\n")
        assert "".join(anywhere).isprintable()
        assert machine.workload(cgroup=f"0::{chance.choice(DELEGATED)}/{tail}\n").scheduler == "", tail
