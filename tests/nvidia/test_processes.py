import os
import pwd
import threading
import time

import pytest
from pytest import approx

from gpuwarden.host import procfs, users
from gpuwarden.units import GIB, MIB
from support.rig import made_up
from support.tools import eventually

COUNTS = "processes", "holders", "users", "slots", "slots_occupied"
SERVER = made_up(1, "root", command="nvidia-cuda-mps-server", memory="66MiB")
UNREADABLE = {f"nvmlDeviceGetComputeRunningProcesses_v{version}": 3 for version in (2, 3)}


def client(pid, user="ada"):
    return made_up(pid, user, kind="mps_client")


@pytest.mark.parametrize(
    "gpu, expected",
    [
        ({}, [0, 0, 0, 1, 0]),
        ({"processes": [made_up(1), made_up(2), made_up(3, "bo")]}, [3, 3, 2, 1, 1]),
        ({"processes": [made_up(1, kind="graphics")]}, [1, 0, 0, 1, 0]),
        ({"processes": [SERVER, client(2), client(3)]}, [3, 1, 1, 1, 1]),
        ({"processes": [SERVER, client(2), made_up(3)]}, [3, 2, 1, 1, 1]),
        ({"processes": [SERVER]}, [1, 1, 1, 1, 1]),
        ({"processes": [SERVER | {"memory": "513MiB"}, client(2)]}, [2, 2, 2, 1, 1]),
        ({"compute_mode": "prohibited"}, [0, 0, 0, 0, 0]),
        ({"orphaned_memory": "128MiB"}, [0, 0, 0, 1, 0]),
        ({"orphaned_memory": "129MiB"}, [0, 0, 0, 1, 1]),
        ({"fail": UNREADABLE, "processes": [made_up(1)]}, [None, None, None, 1, 1]),
        ({"fail": UNREADABLE}, [None, None, None, 1, 0]),
        ({"memory_total": None}, [0, 0, 0, 1, 0]),
        ({"memory_total": None, "fail": UNREADABLE}, [None, None, None, 1, None]),
        ({"processes": [{"pid": 2**22 + 1}, {"pid": 2**22 + 2}]}, [2, 2, None, 1, 1]),
    ],
)
def test_holders_and_slots(rig, gpu, expected):
    scrape = rig(gpu).first
    assert [scrape.get(name) for name in COUNTS] == expected


def test_in_a_container_visible_processes_are_listed_but_not_counted(rig):
    scrape = rig({"processes": [made_up(1)], "orphaned_memory": "9GiB"}, hidden=True).first
    assert [scrape.get(name) for name in COUNTS] == [None, None, None, 1, 1]
    assert (scrape.get("process_memory_bytes"), scrape.get("memory_unattributed_bytes")) == (2 * GIB, 9 * GIB)


def test_version_2_of_the_lists_comes_first(rig):
    host = rig({"processes": [made_up(1)]}, {"fail": {"nvmlDeviceGetComputeRunningProcesses_v2": 13}})
    assert host.calls["nvmlDeviceGetComputeRunningProcesses_v3"] == 1
    assert host.first.by("holders", "gpu") == {"0": 1, "1": 0}


def test_a_real_process_is_named_and_its_arguments_stay_private(rig, job):
    pid = job(user=65534)
    scrape = rig({"processes": [{"pid": pid}, {"pid": job(user=54321)}, {"pid": 2**22 + 1}]}).first
    assert scrape.get("process_info", pid=pid, user=pwd.getpwuid(65534).pw_name, command="sleep", kind="compute")
    assert scrape.get("process_info", user="54321")
    assert not scrape.all("process_info", pid=2**22 + 1)
    assert "secret" not in scrape.text


def test_odd_names_stay_text(rig, job):
    names = {b'a"b\\c\nd} 1': 'a"b\\c\ufffdd} 1', b"caf\xe9\x1b[2J": "caf\ufffd\ufffd[2J", b") S 1 (x": ") S 1 (x"}
    scrape = rig({"processes": [{"pid": job(name)} for name in names]}).first
    assert list(scrape.by("process_info", "command")) == list(names.values())


def test_busy_and_idle_processes_are_told_apart(rig):
    host = rig({"processes": [made_up(1, utilization=70), made_up(2), made_up(3, encoder=9)]})
    scrape = host.step(times=3)
    assert scrape.by("process_utilization_ratio", "pid") == {"1": 0.7, "2": 0, "3": 0}
    idle = {
        pid: host.moment.wall - time for pid, time in scrape.by("process_last_active_timestamp_seconds", "pid").items()
    }
    assert idle == {"1": 0, "2": 30, "3": 0}


def test_work_from_before_the_last_sample_is_not_counted_again(rig):
    host = rig({"processes": [made_up(1, utilization=70), made_up(2, utilization=20)]})
    scrape = host.set(0, processes=[made_up(1, utilization=70), made_up(2)]).step()
    assert scrape.by("process_utilization_ratio", "pid") == {"1": 0.7, "2": 0}


def test_a_video_encoder_alone_is_not_idle(rig):
    host = rig({"encoder": 30, "processes": [made_up(1, encoder=30)]})
    assert host.step(times=3).get("process_last_active_timestamp_seconds") == host.moment.wall


def test_mps_clients_are_active_with_their_server_and_share_its_work(rig):
    host = rig({"processes": [SERVER | {"utilization": 60}, client(2), client(3, "bo")]})
    scrape = host.step()
    assert set(scrape.by("process_last_active_timestamp_seconds", "pid").values()) == {host.moment.wall}
    assert scrape.by("process_utilization_ratio", "pid") == {"1": 0.6}
    assert scrape.by("user_busy_seconds_total", "user") == approx({"ada": 3, "bo": 3})


def test_the_costly_call_is_spared_on_an_idle_or_unshared_gpu(rig):
    host = rig({"processes": [made_up(1, utilization=70)]}, {"processes": [made_up(2), made_up(3)]})
    host.calls.clear()
    assert host.step().by("process_utilization_ratio", "pid") == {"1": 0.7, "2": 0, "3": 0}
    assert not host.calls["nvmlDeviceGetProcessUtilization"]


def test_time_of_unknown_activity_is_not_idle_time(rig):
    processes = [made_up(1, utilization=50), made_up(2)]
    host = rig({"processes": processes, "fail": {"nvmlDeviceGetProcessUtilization": 3}})
    assert not host.step(times=10).all("process_last_active_timestamp_seconds")
    scrape = host.set(0, utilization=0).step()
    assert scrape.get("process_last_active_timestamp_seconds", pid=1) == host.moment.wall - 10


def test_a_process_starts_when_first_seen_unless_it_was_there_before(rig):
    early, late = made_up(1, age="3h"), made_up(2, age="3h")
    host = rig({"processes": [early]})
    began = host.moment.wall
    scrape = host.set(0, processes=[early, late]).step()
    assert scrape.by("process_start_timestamp_seconds", "pid") == approx({"1": began - 10800, "2": began + 10}, abs=0.1)
    assert scrape.get("process_last_active_timestamp_seconds", pid=1) == began
    text = host.set(0, processes=[]).step().text
    assert "gpuwarden_process_" not in text and 'pid="' not in text


def test_a_reused_pid_is_a_new_process(rig, job, monkeypatch):
    host = rig({"processes": [{"pid": job()}]})
    host.step(times=3)
    real = procfs.stat
    monkeypatch.setattr(procfs, "stat", lambda root, pid: (stat := real(root, pid)) and stat._replace(started=1e9))
    monkeypatch.setattr(procfs.Status, "real_uid", lambda *_: 54321)
    assert host.step().get("process_start_timestamp_seconds", user="54321") == host.moment.wall


def test_a_stalled_user_directory_holds_up_no_sample(rig, job, monkeypatch):
    answer, real = threading.Event(), pwd.getpwuid
    monkeypatch.setattr(users.pwd, "getpwuid", lambda uid: answer.wait(60) and real(uid))
    host = rig({"processes": [{"pid": job()}]})
    assert host.step().get("process_info", user=os.getuid())
    answer.set()
    eventually(lambda: host.step().get("process_info", user=real(os.getuid()).pw_name))


def test_gpus_that_are_read_together_all_wait_for_the_same_name(rig, job, monkeypatch):
    real = pwd.getpwuid
    monkeypatch.setattr(users, "_PATIENCE", 30)
    monkeypatch.setattr(users.pwd, "getpwuid", lambda uid: time.sleep(0.2) or real(uid))
    scrape = rig(*[{"processes": [{"pid": job()}]} for _ in range(4)]).first
    assert [sample.labels["user"] for sample in scrape.all("process_info")] == [real(os.getuid()).pw_name] * 4


def test_series_are_bounded_and_runaways_come_before_the_largest(rig):
    crowd = [made_up(pid, memory=pid * MIB) for pid in range(2, 152)]
    scrape = rig({"processes": [*crowd, made_up(1, memory=MIB, age="8d")]}).first
    assert scrape.get("processes") == 151
    assert sorted(map(int, scrape.by("process_memory_bytes", "pid"))) == [1, *range(89, 152)]


def test_no_series_of_a_gpu_has_a_job_label_so_that_it_is_counted_once(rig):
    scrape = rig({"processes": [made_up(pid, scheduler="slurm", job_id=pid) for pid in (1, 2)]}).step()
    labelled = {s.name for s in scrape.samples if "job_id" in s.labels and not s.name.startswith("gpuwarden_job_")}
    assert labelled == {"gpuwarden_process_info"}
    assert len(scrape.all("utilization_ratio")) == 1
