import re
import signal
import subprocess
import urllib.request

import pytest

from gpuwarden import __version__
from gpuwarden.metrics import declarations
from gpuwarden.metrics.reference import reference
from gpuwarden.nvidia.plan import COLLECTORS, DEFAULT_COLLECTORS
from support.rig import made_up
from support.tools import ROOT, eventually, tool

EVERYTHING = (
    {"fan": 30, "nvlinks": [1], "vgpu_licensed": True, "processes": [made_up(1, utilization=50)]},
    {
        "mig": [{}],
        "retired_pages": {"corrected": 1},
        "retired_pages_pending": 0,
        "fail": {"nvmlDeviceGetFanSpeed": 999},
    },
    {
        "row_remap_failed": 1,
        "memory_total": "8GiB",
        "processes": [made_up(2, "ollama", uid=999, unit="ollama.service", utilization=9)],
    },
    {"allocations": [{"job_id": 7, "user": "bo"}, {"job_id": 8, "user": "bo"}], "processes": [made_up(3)]},
)
POLICY = "defaults: {compute_mode: default, max_users: 2}"


def test_every_declared_metric_is_served_and_passes_promtool(simulate, serve):
    exporter = serve(host := simulate(*EVERYTHING), policy=POLICY)
    exporter.after(0)
    host.set(0, xids=[13])
    host.set(3, allocations=[{"job_id": 7, "user": "bo"}])
    declared = {f"gpuwarden_{m.name}" for scope in declarations.SCOPES for m in scope.metrics if "opencl" not in m.name}
    declared.remove("gpuwarden_reservation_info")  # the tests of `reserve` have it
    scrape = exporter.when(lambda s: {sample.name for sample in s.samples} == declared)
    lint = subprocess.run([tool("promtool"), "check", "metrics"], input=scrape.text, text=True, capture_output=True)
    assert lint.returncode == 0, lint.stdout + lint.stderr


def test_the_first_page_waits_for_no_costly_reading_and_the_second_for_no_interval(simulate, serve):
    host = simulate({"hang": "nvmlDeviceGetTotalEnergyConsumption"})
    exporter = serve(host, "--collector.interval=1h", "--collector.timeout=1m")
    assert exporter.when(lambda scrape: scrape.get("temperature_celsius")).get("power_watts")
    host.set(0, hang=False)
    assert exporter.when(lambda scrape: scrape.all("energy_joules_total")).all("clock_max_hertz")


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/metrics.md").read_text() == reference(), "run `make generate`"


def test_the_landing_page_shows_the_version_and_the_driver(simulate, serve):
    exporter = serve(host := simulate({"name": "<b>card"}))

    def page(path="/"):
        return urllib.request.urlopen(exporter.url + path).read().decode()

    eventually(lambda: "The driver is up: version 580.178.04-simulated, CUDA 13.0" in page())
    assert __version__ in page() and "&lt;b&gt;card" in page()
    host.set(None, fail=9)
    eventually(lambda: "The driver is down: the NVIDIA kernel driver is not loaded" in page())
    assert page("/-/healthy") == page("/-/ready") == "OK\n"
    assert "--web.listen-address=:" in exporter.log()


def test_scrapes_never_reach_the_driver(simulate, serve):
    exporter = serve(host := simulate({}), "--collector.interval=1h")
    before = exporter.after(0)
    host.set(0, temperature=77)
    assert {exporter.scrape().text for _ in range(20)} == {before.text}


def test_troubles_are_logged_once(simulate, serve):
    exporter = serve(simulate({"fail": {"nvmlDeviceGetPowerUsage": 999}}, hidden=True))
    exporter.when(lambda s: (s.get("reading_errors_total") or 0) > 7)
    assert [exporter.log().count(word) for word in ("power_watts", "fan_speed_ratio", "PID namespace")] == [1, 1, 1]


def test_collectors_can_be_switched_off(simulate, serve):
    flags = [f"--no-collector.{name}" for name in DEFAULT_COLLECTORS]
    scrape = serve(simulate(*EVERYTHING), *flags).after(1)
    optional = {
        f"gpuwarden_{m.name}" for s in (declarations.telemetry, declarations.cuda, declarations.user) for m in s.metrics
    }
    assert not optional & {sample.name for sample in scrape.samples}
    assert scrape.get("utilization_ratio", gpu=0) == 0.5


def test_without_names_the_policy_still_knows_them(simulate, serve):
    host = simulate({"processes": [made_up(1, command="secret", scheduler="slurm", job_id="4711")]})
    policy = "overrides: [{match: {users: [ada]}, time_limit: 1h}]"
    scrape = serve(host, "--no-collector.names", policy=policy).after(0)
    assert scrape.get("process_time_limit_seconds", user="", command="") == 3600
    assert not [word for word in ('"ada"', "secret", '"4711"') if word in scrape.text]


def test_a_reload_takes_a_good_policy_and_keeps_it_over_a_bad_one(simulate, serve, tmp_path):
    exporter = serve(simulate({}), policy="defaults: {max_users: 1}")
    exporter.after(0)
    for text, loaded in (("{max_users: [", 0), ("{max_users: 3}", 1), ("{max_user: 4}", 0)):
        limit = 3 if loaded else exporter.scrape().get("policy_max_users")
        (tmp_path / "policy.yml").write_text(f"defaults: {text}")
        exporter.process.send_signal(signal.SIGHUP)
        scrape = exporter.when(lambda s, loaded=loaded: s.get("policy_last_reload_successful") == loaded)
        assert scrape.get("policy_max_users") == limit
    assert "defaults.max_user: unknown key" in exporter.log()


@pytest.mark.parametrize(
    "flag, cause",
    [
        ("--collector.interval=soon", "'soon' is not a duration"),
        ("--collector.interval=0", "--collector.interval: must be between"),
        ("--collector.bogus", "unrecognized arguments"),
        ("--policy.file=/nowhere.yml", "/nowhere.yml: No such file"),
    ],
)
def test_a_bad_flag_is_one_line_and_status_2(simulate, flag, cause):
    done = simulate({}).run("serve", flag)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def test_the_docs_name_every_collector_and_only_real_metrics():
    assert [name for name in COLLECTORS if f"`{name}`" not in (ROOT / "docs/exporter.md").read_text()] == []
    counterparts = re.findall(r"^\| `[A-Z].*? \| `(\w+)", (ROOT / "docs/dcgm-exporter.md").read_text(), re.M)
    assert len(counterparts) > 20
    assert set(counterparts) <= {metric.name for scope in declarations.SCOPES for metric in scope.metrics}
