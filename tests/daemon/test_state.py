"""What outlasts a restart, a kill and a reboot."""

import json
import os
import random
import shutil
import signal
import stat
from contextlib import suppress
from pathlib import Path

import pytest
from pytest import approx

from gpuwarden.model import Moment
from gpuwarden.state.file import NotOurs, StateFile
from gpuwarden.state.saved import describe, restore
from support.hosts import Scrape
from support.rig import made_up
from support.tools import eventually

JOB = {"allocations": [{"job_id": 7, "user": "bo", "account": "physics"}]}
CLOCKS = "process_start_timestamp_seconds", "process_last_active_timestamp_seconds"


def counters(scrape):
    return {(s.name, str(s.labels)): s.value for s in scrape.samples if s.name.endswith("_seconds_total")}


def restart(host, after, boot_id="same", closed=True):
    saved = describe(host.state, host.machine.now(), "same") | {"closed": closed}
    host.advance(after)
    host.state = restore(saved, host.machine.now(), boot_id)
    return host.set(None)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_clocks_and_counters_outlast_the_process(simulate, serve, job, folder, number):
    host = simulate({"processes": [{"pid": job()}]}, JOB)
    first = serve(host, f"--state.directory={folder}")
    before = first.after(1.5)
    first.after(0)
    first.process.send_signal(number)
    first.process.wait(10)
    after = serve(host, f"--state.directory={folder}").after(0)
    assert after.get(CLOCKS[0]) == approx(before.get(CLOCKS[0]), abs=0.01)
    assert after.get(CLOCKS[1]) < after.get("sample_timestamp_seconds") - 1
    assert all(counters(after)[key] >= value for key, value in counters(before).items() if "throttled" not in key[0])
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())} == {0o700, 0o600}


def test_the_time_between_two_runs_is_neither_idle_nor_charged(rig):
    host = rig({"processes": [made_up(1)]})
    before = host.step(times=30)
    after = restart(host, after=7200).step(0)
    assert after.get("user_held_seconds_total") == before.get("user_held_seconds_total")
    assert after.get(CLOCKS[1]) - before.get(CLOCKS[1]) == approx(7200)


def test_an_old_process_that_took_a_gpu_meanwhile_is_not_dated_by_its_own_start(rig):
    host = restart(rig({}), after=7200)
    scrape = host.set(0, processes=[made_up(1, age="30d"), made_up(2, age="1h")]).step(0)
    now = scrape.get("sample_timestamp_seconds")
    assert scrape.by(CLOCKS[0], "pid") == approx({"1": now, "2": now - 3600}, abs=0.2)


@pytest.mark.parametrize("boot_id, up, slots", [("same", {"0": 1, "1": 0}, 0), ("other", {"0": 1}, 1)])
def test_a_missing_gpu_and_a_fatal_xid_are_remembered_until_a_reboot(rig, boot_id, up, slots):
    host = rig({}, {})
    host.set(0, xids=[79]).step()
    snapshot = restart(host, 60, boot_id).sample()
    scrape = Scrape(host.page(snapshot._replace(gpus=snapshot.gpus[:1])))
    assert (scrape.by("device_up", "gpu"), scrape.get("slots", gpu=0)) == (up, slots)
    assert scrape.get("xid_errors_total") == 1


@pytest.mark.parametrize("closed, held", [(True, 100), (False, None)])
def test_a_reboot_ends_jobs_and_keeps_counters_only_if_all_were_saved(rig, closed, held):
    host = rig(JOB)
    before = host.step(times=10)
    scrape = restart(host, 120, "other", closed).set(0, allocations=[]).step()
    assert scrape.get("user_held_seconds_total") == scrape.get("job_held_seconds_total") == held
    assert scrape.get("job_end_timestamp_seconds") == (held and before.get("sample_timestamp_seconds"))


def test_version_1_opens_whole(folder):
    file = StateFile(str(folder))
    shutil.copy(Path(__file__).with_name("version-1.state"), file.path)
    saved = file.read()
    now = Moment(saved["wall"], saved["steady"], 0)
    assert all(saved[key] for key in ("gpus", "users", "jobs", "fatal_xids"))
    assert json.loads(json.dumps(describe(restore(saved, now, "a"), now, "a"))) == saved


def test_a_file_cut_or_changed_anywhere_gives_a_whole_record_or_is_damaged(folder):
    chance, file = random.Random(3), StateFile(str(folder))
    for number in range(3):
        file.write({"number": number})
    whole = Path(file.path).read_bytes()
    for size in range(len(whole)):
        for content in whole[:size], whole[:size] + chance.randbytes(1) + whole[size + 1 :]:
            Path(file.path).write_bytes(content)
            with suppress(ValueError, NotOurs):
                assert file.read() in [{"number": number} for number in range(3)]


def test_the_file_stays_small(folder):
    file = StateFile(str(folder))
    for number in range(1000):
        file.write({"number": number, "padding": "x" * 1000})
    assert (file.read()["number"], os.path.getsize(file.path) < 300_000) == (999, True)


@pytest.mark.parametrize("trouble", ["damaged", "later version", "another exporter", "Not a directory", "cannot write"])
def test_a_folder_that_cannot_be_used_is_one_line(simulate, serve, folder, trouble):
    file = StateFile(str(folder))
    content = b"gpuwarden-state 2\nanything\n" if trouble == "later version" else b"junk"
    Path(file.path).write_bytes(content)
    if trouble != "another exporter":
        file.release()
    if trouble == "cannot write":
        os.unlink(file.path)
        os.mkdir(f"{file.path}.new")
    place = f"{file.path}/below" if trouble == "Not a directory" else folder
    exporter = serve(simulate({}), f"--state.directory={place}")
    assert exporter.after(1).get("device_up") == 1
    assert eventually(lambda: exporter.log().count(trouble)) == 1
    if trouble in ("later version", "another exporter"):
        assert Path(file.path).read_bytes() == content
