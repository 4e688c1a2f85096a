"""`report` and `job`, as a user on a login node runs them."""

import csv
import json
import re
from html.parser import HTMLParser

import pytest
from pytest import approx

import gpuwarden
from gpuwarden.simulator.demo_cluster import MINUTE, DemoHost, DemoJob, Episode
from support.rules import GROUPS
from support.tools import ROOT

NAME = '=<b>"x",\x1b\\'
SHOWN = NAME.replace("\x1b", "\N{REPLACEMENT CHARACTER}")


def job(job_id, user, gpus, load, start, minutes, **more):
    details = {"scheduler": "slurm", "job_id": job_id}
    return DemoJob(user, job_id, gpus, 8, load, start * MINUTE, minutes * MINUTE, details=details, **more)


def pod(namespace, gpu):
    details = {
        "scheduler": "kubernetes",
        "k8s_namespace": namespace,
        "k8s_pod": "web.0",
        "job_id": f"{namespace}/web.0",
    }
    return DemoJob("app", namespace, [gpu], 8, 0, -30 * MINUTE, details=details)


HOSTS = {
    "a": DemoHost(
        4,
        {"profile": "h100"},
        [
            job("1", "ada", [0], 80, -110, 30, unused=[1]),
            job("2", "ada", [2], 10, -110, 20),
            job("2", "ben", [2], 90, -60, 20),
            job("3", NAME, [3], 80, -110, 60, works_for=20 * MINUTE),
            job("4", "ada", [0], 10, -50, 30),
            job("5", "ada", [3], 0, -5, 30),
            pod("prod", 1),
            pod("test", 2),
        ],
    ),
    "b": DemoHost(2, {"profile": "h100"}, [job("1", "ada", [0], 0, -110, 30, unused=[1])]),
    "mixed": DemoHost(
        3,
        {"profile": "a100"},
        [
            DemoJob("cleo", "fit", [0], 8, 50, -100 * MINUTE, 60 * MINUTE),
            DemoJob("cleo", "tune", [1], 8, 0, -100 * MINUTE, 30 * MINUTE),
            DemoJob("vllm", "vllm", [2], 8, 0, -100 * MINUTE, details={"uid": 998, "unit": "vllm.service"}),
        ],
        [Episode(1, {"profile": "desktop"}), Episode(2, {"profile": "desktop"})],
    ),
}


@pytest.fixture(scope="module")
def url(past):
    return past(HOSTS, GROUPS[:5]).url


@pytest.fixture
def run(simulate, url):
    login_node = simulate(fail={"nvmlInitWithFlags": 9})
    return lambda *words, **env: login_node.run(*words, env={"GPUWARDEN_PROMETHEUS_URL": url, **env})


def test_a_job_across_hosts(run):
    found = json.loads(run("job", "1", "--json").stdout)
    assert [found[key] for key in ("user", "account", "state", "id_reused")] == ["ada", "vision", "finished", False]
    assert [(gpu["host"], gpu["index"]) for gpu in found["gpus"]] == [("a", 0), ("a", 1), ("b", 0), ("b", 1)]
    assert (found["held_gpu_hours"], found["efficiency_ratio"]) == (approx(2, rel=0.05), approx(0.2, abs=0.03))
    assert found["gpus"][0]["memory_peak_bytes"] == 8 * 2**30 and found["energy_kwh"] > 0
    text = run("job", "1", COLUMNS="80").stdout
    assert "3 of 4 GPUs did no work: ask for 1." in text and max(map(len, text.splitlines())) <= 80
    assert re.search(r"^a +0 +\d\d% +[▄▅▆▇█]{25}", text, re.MULTILINE)
    assert run("job", "1", PYTHONIOENCODING="ascii").stdout.isascii()


def test_a_reused_id_means_the_latest_job(run, url):
    found = gpuwarden.job_report(2, url)
    assert (found.user, found.id_reused, found.advice) == ("ben", True, [])
    assert found.duration_seconds == approx(20 * MINUTE, abs=MINUTE)
    assert "used before" in run("job", "2").stdout


@pytest.mark.parametrize(
    ("job_id", "advice"),
    [
        ("3", ["no work in its last", "a smaller GPU"]),
        ("4", ["waited for", "a smaller GPU"]),
        ("5", []),
        ("prod/web.0", ["a service"]),
    ],
)
def test_advice_follows_the_figures(url, job_id, advice):
    found = gpuwarden.job_report(job_id, url).advice
    assert len(found) == len(advice) and all(words in line for words, line in zip(advice, found, strict=True)), found


@pytest.mark.parametrize(
    ("job_id", "cause"), [("9", "no job"), ('1"} or {a="', "no job"), (".*", "no job"), ("web.0", "prod/web.0, test/")]
)
def test_no_such_job(run, job_id, cause):
    done = run("job", job_id)
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr


def test_a_host_with_two_models_is_shared_out_and_services_stay_apart(url):
    report = gpuwarden.usage_report(url, by="model", window="3h")
    rows = {row.name.removeprefix("NVIDIA ")[:4]: row for row in report.rows}
    assert rows["A100"][1:4] == approx((1, 0.5, 0.5), abs=0.1)
    assert rows["GeFo"][1:4] == approx((0.5, 0, 0.5), abs=0.03)
    assert [row[:4] for row in report.services] == [("vllm.service", approx(100 / 60, rel=0.03), 0, None)]
    assert "vllm" not in {row.name for row in gpuwarden.usage_report(url, window="3h").rows}


def test_status_gives_the_same_hours(run):
    [cluster] = json.loads(run("status", "--json", "--prometheus").stdout)["clusters"]
    rows = json.loads(run("report", "--json", "--window=1d").stdout)["rows"]
    assert [(one["user"], one["held_gpu_hours"], one["wasted_gpu_hours"]) for one in cluster["users"]] == [
        (row["name"], approx(row["held_gpu_hours"]), approx(row["wasted_gpu_hours"])) for row in rows
    ]


def test_names_stay_text_and_every_format_says_what_is_missing(run):
    table, sheet, page = (run("report", f"--format={form}") for form in ("table", "csv", "html"))
    assert all("data for only 0.3%" in text for text in (table.stdout, sheet.stderr, page.stdout))
    assert SHOWN in table.stdout
    assert f"'{SHOWN}" in [row["name"] for row in csv.DictReader(sheet.stdout.splitlines())]
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(page.stdout)
    assert SHOWN in texts and not {"b", "script", "link", "img"} & {name for name, _ in tags}


def test_the_worst_waste_is_the_same_for_every_grouping(url):
    by_user, by_job = (gpuwarden.usage_report(url, by=by, window="3h") for by in ("user", "job"))
    assert [row.name for row in by_user.worst_jobs] == [row.name for row in by_job.worst_jobs]
    assert (by_user.worst_jobs[0].name, by_user.worst_users[0].name) == ("1", "ada")


@pytest.mark.parametrize("form", ["table", "csv", "json", "html"])
def test_a_period_with_no_data_says_so(run, form):
    done = run("report", "--month=2024-02", f"--format={form}")
    assert done.returncode == 0 and re.search('no data|"coverage_ratio": 0.0', done.stdout + done.stderr)


@pytest.mark.parametrize(
    "flags",
    ["--month=13", "--month=2999-01", "--from=soon", "--window=0", "--window=999999w", "--timezone=../x", "--by=x"],
)
def test_bad_options_get_one_line(run, flags):
    done = run("report", flags)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_the_manual_has_every_key(run):
    report, found = json.loads(run("report", "--json", "--by=job").stdout), json.loads(run("job", "1", "--json").stdout)
    manual = (ROOT / "docs/reports.md").read_text()
    assert [key for key in (*report, *report["rows"][0], *found, *found["gpus"][0]) if f"`{key}`" not in manual] == []
