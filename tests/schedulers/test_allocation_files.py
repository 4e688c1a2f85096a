"""From files in a folder to the allocations of a sample."""

import os
import random
import time

import pytest

from gpuwarden.host import allocated_jobs, allocation_folder, clock
from gpuwarden.host.allocation_format import HEADER, Job, Unusable, parse, write
from gpuwarden.host.allocations import Allocations
from gpuwarden.host.users import UserNames
from gpuwarden.model import Allocation, Gpu, MigDevice, Owner, Process, ProcessKind, Workload
from support.tools import eventually, unavailable

NOBODY = 65534
IN_ORDER = [Gpu(index, f"GPU-{index}", minor=index) for index in range(3)]
SWAPPED = [Gpu(index, f"GPU-{index}", minor=minor) for index, minor in enumerate((1, 0, 2))]
SLICES = [("MIG-a", "3g.40gb", 1, 0), ("MIG-b", "1g.10gb", 7, 0), ("MIG-c", "1g.10gb", 8, 0)]
SPLIT = [*IN_ORDER[:2], IN_ORDER[2]._replace(mig_enabled=True)]
SPLIT[2] = SPLIT[2]._replace(mig_devices=tuple(MigDevice(*one, None, ()) for one in SLICES))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    if os.geteuid():
        unavailable("only root's files are believed")
    (tmp_path / "allocations").mkdir(0o755)
    monkeypatch.setenv("GPUWARDEN_ALLOCATIONS", str(tmp_path / "allocations"))
    return tmp_path / "allocations"


@pytest.fixture
def reader(folder):
    return Allocations(UserNames(), for_own_job=False, explain=True)


def given(reader, gpus=IN_ORDER):
    return [f"{one.uuid}={one.job_id}" for gpu in reader.add_to(gpus) for one in gpu.allocations]


def test_the_files_of_jobstats_and_dcgm_exporter(folder, reader):
    (folder / "gpu-0").write_bytes(b"\xef\xbb\xbf11 0\r\n")
    (folder / "1").write_text("12\n13\n\n")
    (folder / "2").touch()
    assert reader.add_to(IN_ORDER)[0].allocations == (Allocation("GPU-0", "slurm", "11", 0, "root"),)
    assert given(reader) == ["GPU-0=11", "GPU-1=12", "GPU-1=13"]


def test_a_uuid_wins_over_a_number(folder, reader):
    for name, job in {"GPU-0": "11", "1": "11", "0": "10"}.items():
        (folder / name).write_text(job)
    assert given(reader) == ["GPU-0=11"]


@pytest.mark.parametrize(
    ("gpus", "name", "numbered", "expected"),
    [
        (SWAPPED, "0", None, "could mean more than one"),
        (SWAPPED, "2", None, ["GPU-2=7"]),
        (SWAPPED, "minor:0", 3, ["GPU-1=7"]),
        (SWAPPED, "index:0", 3, ["GPU-0=7"]),
        (SWAPPED, "index:0", 2, "counts 2 whole GPUs"),
        (SWAPPED[::2], "minor:1", 2, "counts 2 whole GPUs"),
        (SWAPPED, "GPU-9", None, "no such device"),
        (SPLIT, "0", None, "could mean more than one"),
        (SPLIT, "index:0", 3, "counts 3 whole GPUs"),
        (SPLIT, "2.7", None, ["MIG-b=7"]),
        (SPLIT, "MIG-c", None, ["MIG-c=7"]),
        (SPLIT, "minor:2/gi:8", None, ["MIG-c=7"]),
        (SPLIT, "minor:2/gi:9", None, "no such MIG device"),
        (SPLIT, "minor:2/at:4:3g40gb", None, ["MIG-a=7"]),
        (SPLIT, "minor:2/at:0:1g10gb", None, "placements cannot be read"),
    ],
)
def test_a_device_is_found_or_the_reason_is_logged_once(folder, reader, caplog, gpus, name, numbered, expected):
    write(str(folder), "job", [Job("7", devices=(name,), numbered=numbered)])
    found = given(reader, gpus)
    assert found == given(reader, gpus)
    if isinstance(expected, list):
        assert (found, caplog.messages) == (expected, [])
    else:
        (message,) = caplog.messages
        assert not found and f"{folder}/job: {name}: " in message and expected in message


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda file: os.chown(file, NOBODY, 0), "root does not own"),
        (lambda file: file.chmod(0o666), "can write"),
        (lambda file: (os.chown(file, 0, NOBODY), file.chmod(0o664)), "can write"),
        (lambda file: file.parent.chmod(0o1777), "can write"),
        (lambda file: os.chown(file.parent, NOBODY, 0), "root does not own"),
        (lambda file: file.symlink_to(file.rename(file.parent.parent / "elsewhere")), "not a plain file"),
        (lambda file: (file.unlink(), os.mkfifo(file)), "not a plain file"),
        (lambda file: file.write_text("7\n" * 200_000), "larger than"),
        (lambda file: file.write_text("7 ada"), "uid: 'ada'"),
        (lambda file: file.write_text("gpuwarden-allocations 2\n"), "reads only"),
        (lambda file: file.write_text(f"{HEADER}\njob_id=7\nerror=no order"), "no order"),
        (lambda file: file.write_text(f"{HEADER}\njob_id=7\ndevices=GPU-0\nexpires=1"), "expired"),
    ],
)
def test_what_is_not_believed(folder, reader, caplog, spoil, reason):
    (folder / "GPU-0").write_text("7")
    assert given(reader) == ["GPU-0=7"]
    spoil(folder / "GPU-0")
    assert given(reader) == [] and reason in caplog.text


def test_a_link_to_the_folder_must_be_roots_too(folder, reader):
    (folder / "GPU-0").write_text("7")
    folder.symlink_to(folder.rename(folder.with_name("elsewhere")))
    assert given(reader) == ["GPU-0=7"]
    os.lchown(folder, NOBODY, 0)
    assert given(reader) == []


def test_files_are_read_once_and_do_not_outlast_a_reboot(folder, reader, monkeypatch):
    (folder / "GPU-0").write_text("7")
    assert given(reader) == ["GPU-0=7"]
    monkeypatch.setattr(allocation_folder, "parse", None)
    assert given(reader) == ["GPU-0=7"]
    rebooted = clock.now()._replace(wall=time.time() + 100, uptime=10)
    monkeypatch.setattr(clock, "now", lambda: rebooted)
    assert given(reader) == []


def test_processes_get_the_names_of_their_allocations(folder, reader, monkeypatch):
    monkeypatch.setattr(allocated_jobs, "_pod_uid", lambda pid, started: f"uid{pid}")
    write(str(folder), "jobs", [Job("71", aliases=("sEKNKTV3WPV500",)), Job("vision/train", aliases=("uid0", "uid1"))])
    workloads = [Workload("slurm", "sEKNKTV3WPV500"), Workload("kubernetes"), Workload("kubernetes")]
    processes = tuple(Process(pid, ProcessKind.COMPUTE, Owner(workload=one)) for pid, one in enumerate(workloads))
    (gpu,) = reader.add_to([Gpu(0, processes=processes, mig_devices=(MigDevice(*SLICES[0], None, processes),))])
    named = [Workload("slurm", "71"), Workload("kubernetes", "vision/train", "", "vision", "train"), workloads[2]]
    for part in (gpu, *gpu.mig_devices):
        assert [process.owner.workload for process in part.processes] == named


def test_the_exporter_follows_the_folder_and_logs_what_it_cannot_use(folder, simulate, serve):
    host = simulate({"minor": 1, "mig": [{"placement": 0}, {"placement": 1, "uuid": "MIG-b"}]}, {"minor": 0})
    write(str(folder), "pod", [Job("a/b", devices=("minor:1/at:1:1g10gb",))])
    host.env["GPUWARDEN_ALLOCATIONS"] = str(folder)
    assert "allocated to job a/b" in host.run("pick", env={"CUDA_VISIBLE_DEVICES": "MIG-b"}).stderr
    (folder / "1").write_text("7")
    exporter = serve(host)
    occupied = lambda: [exporter.scrape().get("slots_occupied", gpu=gpu) for gpu in (0, 1)]  # noqa: E731
    eventually(lambda: occupied() == [1, 0])
    assert f"{folder}/1: 1: on this host a number could mean" in exporter.log()
    (folder / "pod").unlink()
    eventually(lambda: occupied() == [0, 0])


def test_any_file_is_read_or_refused_and_what_is_written_is_read_back(folder, reader):
    chance = random.Random(5)
    words = [*(f"\n{key}=" for key in Job._fields), "\n", "\n\n", ",", " ", "=", "\r", "\x1b", "\u0667", "\u00b2", "\0"]
    words += ["1", "2.7", "9" * 5000, "minor:", "/at:", "/gi:", "GPU-0", "None", "\njob_id=1\ndevices="]
    for _ in range(400):
        text = "".join(chance.choices(words, k=chance.randint(0, 8)))
        (folder / "0").write_text(chance.choice(["", f"{HEADER}\njob_id=7\n"]) + text)
        for gpu in reader.add_to(SPLIT):
            assert all(f"{one.job_id}{one.account}{one.partition}".isprintable() for one in gpu.allocations)
        write(str(folder), "ours", [Job("7", account=text, uid=5), Job("8")])
        assert [(job.job_id, job.uid) for job in parse("", (folder / "ours").read_bytes())] == [("7", 5), ("8", None)]
    with pytest.raises(Unusable, match="job_id: missing"):
        parse("", f"{HEADER}\nuid=5".encode())
