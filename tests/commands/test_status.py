import json
import random
import re
import socket
import urllib.request

import pytest

from gpuwarden.host.scripts import script_in
from support.gpus import held, status
from support.terminal import Terminal
from support.tools import ROOT, tool


@pytest.fixture
def host(simulate):
    return simulate(
        held(temperature=20, age="3h", utilization=90, scheduler="slurm", job_id="71", pid=5_900_000),
        held("bob", age="8d", utilization=50),
        {"temperature": 50},
        {"temperature": 30},
        {"fail": 15},
        held("eve", gpu_instance=8) | {"mig": [{}, {}]},
    )


def test_shows_who_holds_what_for_how_long(host):
    text = host.run("status").stdout
    assert re.search(r"^0 +H100 80GB HBM3 +default +20C +90% +2.0/80GiB +occupied$", text, re.M)
    assert re.search(r"^ +ada +python +pid 5900000 +90% +2.0GiB +3h +slurm job 71$", text, re.M)
    assert re.search(r"^ +bob .* runaway: over 7d$", text, re.M)
    assert re.findall(r"^(\d).*coldest free", text, re.M) == ["3"]
    assert re.search(r"^4 .* lost", text, re.M)
    assert re.search(r"^ 8/0 +MIG 1g.10gb .*occupied\n +eve", text, re.M)
    assert "\x1b" not in text


def test_runaways_as_far_as_one_look_can_know(simulate):
    host = simulate(
        held(age="8d", utilization=50),
        held(age="2h"),
        held(age="2h", utilization=1),
        held(age="10m"),
        held(age="2h", memory="500MiB"),
        held(age="8d", utilization=50, scheduler="slurm", job_id="1"),
        held(age="2h", gpu_instance=7) | {"mig": [{}]},
    )
    assert [gpu["processes"][0]["runaway"] for gpu in status(host)["gpus"]] == ["overtime", "maybe_idle", *[None] * 5]


def test_marks_what_breaks_the_policy(simulate, policy):
    host = simulate({"processes": held()["processes"] + held("bob")["processes"]}, {"orphaned_memory": "3GiB"})
    text = host.run("status", env=policy(compute_mode="exclusive_process", max_users=1)).stdout
    assert "policy expects exclusive_process mode; 2 holders; 2 users, policy allows 1" in text
    assert "3.0GiB used by no visible process" in text


def test_a_gpu_that_the_policy_prohibits_is_not_shown_as_free(simulate, serve, policy):
    host = simulate({})
    here = json.loads(host.run("status", "--json", env=policy(compute_mode="prohibited")).stdout)
    exporter = serve(host, policy="defaults: {compute_mode: prohibited}")
    exporter.when(lambda scrape: scrape.get("driver_up"))
    [there] = json.loads(host.run("status", "--json", "--hosts", exporter.url).stdout)["hosts"]
    assert [view["gpus"][0]["state"] for view in (here, there)] == ["unavailable"] * 2


def test_in_a_pod_it_names_the_node(simulate):
    assert simulate({}).run("status", env={"GPUWARDEN_HOSTNAME": "node1"}).stdout.startswith("node1, driver")


def test_unknown_is_null(simulate):
    host = simulate({"temperature": None, "memory_total": None, "utilization": None}, hidden=True)
    [gpu] = status(host)["gpus"]
    assert gpu["state"] == "unknown"
    assert {gpu[key] for key in ("temperature_celsius", "memory_used_bytes", "utilization_ratio", "holders")} == {None}
    assert "hidden" in host.run("status").stdout


def test_a_host_without_gpus(simulate):
    assert "no GPU" in simulate().run("status").stdout


@pytest.mark.parametrize("columns", [1, 20, 40, 60, 80])
def test_fits_a_narrow_terminal(host, columns):
    text = host.run("status", env={"COLUMNS": str(columns)}).stdout
    assert max(map(len, text.splitlines())) <= columns
    if columns >= 40:
        assert all(words in text for words in ("ada", "3h", "coldest free", "runaway"))


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_on_a_terminal(host, no_color, coloured):
    with Terminal([tool("gpuwarden"), "status"], host.env | {"NO_COLOR": no_color}, columns=50) as terminal:
        text = terminal.expect("eve")
    assert ("\x1b[1;32mcoldest free" in text) == ("\x1b" in text) == coloured
    assert max(map(len, re.sub(r"\x1b\[[\d;]*m", "", text).splitlines())) <= 50


def test_names_stay_text(simulate, job):
    host = simulate({"processes": [{"pid": job(b"\x1b[2J\n\xff\xc3\xa9")}]})
    for encoding in "utf-8", "ascii":
        done = host.run("status", env={"PYTHONIOENCODING": encoding})
        assert "[2J" in done.stdout and "\x1b" not in done.stdout and "secret-argument" not in done.stdout


def test_every_key_is_documented(host, hold):
    def keys(value):
        if isinstance(value, dict):
            return set(value) | keys(list(value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    hold(host).stdout.readline()
    manual = (ROOT / "docs/commands.md").read_text()
    assert {key for key in keys(status(host)) if f"`{key}`" not in manual} == set()


@pytest.mark.parametrize(
    ("line", "script"),
    {
        "/env/bin/python3.11 -u /work/train.py --token x": "train.py",
        "python -X dev -Wignore -um torch.distributed.run x.py": "torch.distributed.run",
        "python -Ic secret": None,
        "python - secret": None,
        "julia fit.jl": "fit.jl",
        "server secret.py": None,
    }.items(),
)
def test_finds_the_script(line, script):
    assert script_in(line.split()) == script


def test_no_argument_is_taken_for_the_script():
    chance, options = random.Random(1), ["-u", "-OO", "-X dev", "-Wignore", "-B", "--check-hash-based-pycs never"]
    for _ in range(500):
        before, after = (" ".join(chance.choices(words, k=3)) for words in (options, ["-m", "-c", "key", "a.py"]))
        assert script_in(f"python {before} train.py {after}".split()) == "train.py"


def test_folds_a_jobs_processes(simulate, job):
    host = simulate({"processes": [{"pid": job(), "utilization": 20} for _ in range(3)]})
    assert re.search(r"sleep +pid \d+ \+2 +60% +6.0GiB", host.run("status").stdout)


def test_watch_follows_the_host_through_a_fault(simulate):
    host = simulate(held(utilization=100))
    with Terminal([tool("gpuwarden"), "status", "--watch", "--interval=100ms"], host.env) as terminal:
        terminal.expect("UTIL HISTORY")
        host.set(None, fail=9)
        terminal.expect("no working NVIDIA driver")
        host.set(0, **held("bob"))
        host.set(None, fail=None)
        terminal.expect("bob")
        terminal.type("q")
        terminal.expect("\x1b[?25h")
        assert terminal.process.wait(30) == 0


def test_shows_a_lab_and_its_pages(simulate, serve, hold):
    host = simulate(held("<ada>"), {"temperature": 30}, {"temperature": 50})
    hold(host).stdout.readline()
    exporter, anonymous = serve(host), serve(host, "--no-collector.names")
    for one in exporter, anonymous:
        assert one.when(lambda scrape: scrape.get("driver_up")).by("slots_occupied", "gpu") == {"0": 1, "1": 1, "2": 0}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"127.0.0.1:{silent.getsockname()[1]},{exporter.url}"
        _, missing, *rows = simulate().run("status", "--hosts", hosts).stdout.splitlines()
    assert "no answer" in missing
    assert [row.split("GiB")[1].split()[:2] for row in rows] == [["occupied", "<ada>"], ["reserved"] * 2, ["free"]]
    named, unnamed = (urllib.request.urlopen(one.url).read().decode() for one in (exporter, anonymous))
    assert "&lt;ada&gt;" in named and "(reservation)" in named
    assert "ada" not in unnamed and "(reservation)" in unnamed
