"""Reports against the truth, on a site where much goes wrong. benchmarks/reports.py does this for a whole month."""

import time
from types import SimpleNamespace

import pytest
from pytest import approx

import gpuwarden
from dashboards.grafana import View
from gpuwarden.cluster.period import Period
from gpuwarden.stack.programs import Programs
from gpuwarden.views.report import view_report
from support.month import DAY, HOUR, MODELS, Site, merge, start_store
from support.tools import tool

STORES = "one", "upgraded", "both"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    end = int(time.time()) // HOUR * HOUR
    made, period = Site(end, days=4, hosts=2, seed=3), Period(end - 4 * DAY, end)
    with Programs(folder := tmp_path_factory.mktemp("site")) as programs:
        versions = "prometheus", "prometheus3", "prometheus"
        stores = {
            name: start_store(programs, folder / name, tool(one)) for name, one in zip(STORES, versions, strict=True)
        }
        merge(stores["both"], [made.replica(stores["one"]), made.replica(stores["upgraded"], end - 3 * DAY)])
        yield SimpleNamespace(truth=made.truth, period=period, stores=stores)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(
    ("by", "name_of"),
    [
        ("user", lambda use: use.user),
        ("account", lambda use: use.account or None),
        ("model", lambda use: MODELS[use.host % 2]),
    ],
)
def test_rows_are_close_to_the_truth(site, store, by, name_of):
    report = view_report(site.stores[store], site.period, by, None)
    assert report.total[1:] == approx(site.truth(lambda use: None, *site.period)[None], rel=0.01)
    truth = site.truth(name_of, *site.period)
    assert {row.name: row[1:] for row in report.rows} == {name: approx(one, rel=0.02) for name, one in truth.items()}


def test_jobs_of_a_minute_are_whole(site):
    rows = {row.name: row for row in view_report(site.stores["one"], site.period, "job", None).rows}
    short = [job for job, (held, *_) in site.truth(lambda use: use.job, *site.period).items() if held == approx(1 / 60)]
    whole = [job for job in short if job in rows and rows[job].held_gpu_hours == approx(1 / 60)]
    assert len(whole) > 0.9 * len(short) > 20  # the rest came and went while Prometheus was down


@pytest.mark.parametrize("by", ["account", "job", "model", "host"])
def test_every_grouping_adds_up_to_the_total(site, by):
    report = view_report(site.stores["one"], site.period, by, None)
    assert sum(row.held_gpu_hours for row in report.rows) == approx(report.total.held_gpu_hours)


@pytest.mark.parametrize("store", ["one", "upgraded"])
def test_adjacent_periods_add_up(site, store):
    parts = site.period.cut(range(*site.period, 17 * HOUR + 41))
    totals = [view_report(site.stores[store], part, "user", None).total[1:] for part in parts]
    whole = view_report(site.stores[store], site.period, "user", None, history=True)
    assert list(map(sum, zip(*totals, strict=True))) == approx(whole.total[1:], rel=1e-4)
    assert sum(part.held_gpu_hours for part in whole.history) == approx(whole.total.held_gpu_hours, rel=0.01)


def test_it_says_what_part_of_the_period_has_data(site):
    report = view_report(site.stores["one"], site.period._replace(start=site.period.end - 16 * DAY), "user", None)
    assert 0.22 < report.coverage_ratio < 0.25
    assert report.total.held_gpu_hours < report.capacity_gpu_hours < 8 * 4 * 24
    assert 0.1 < report.full_ratio < 0.9


@pytest.mark.parametrize("store", ["one", "both"])
def test_the_dashboard_and_the_api_give_the_same_hours(site, store):
    url, end = site.stores[store].url, site.period.end - 1234
    report = gpuwarden.usage_report(url, window="2d", end=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(end)))
    rows = View(url, end, 2 * DAY).rows("users", "GPU-hours by user")
    assert {row["User"]: (row["Held"], row["Used"], row["Wasted"]) for row in rows} == {
        row.name: approx(row[1:4]) for row in report.rows
    }
