"""Groups run seldom to save Prometheus's time. That must not delay a page much, or leave a result stale."""

import math
import re

import pytest

from gpuwarden.units import parse_duration
from support.rules import ALERTS, GROUPS, RULES

SCRAPE, LOOKBACK = 15, 300  # the shipped prometheus.yml scrapes, and evaluates by default, this often
GROUP = {rule.get("record") or rule["alert"]: group for group in GROUPS for rule in group["rules"]}
CRITICAL = [name for name, rule in ALERTS.items() if rule["labels"]["severity"] == "critical"]
# What `worst_delay` gives for the rules of version 0.1.0.
RELEASED_DELAYS = {
    "GPULost": 135,
    "GPUMissing": 330,
    "GPUDriverDown": 195,
    "GPUExporterDown": 315,
    "GPUXidCritical": 60,
    "GPUUncorrectableECCErrors": 60,
    "GPURowRemapFailed": 60,
    "GPURecoveryActionRequired": 120,
}


def interval(name):
    return parse_duration(GROUP[name].get("interval", str(SCRAPE)))


def wait(name):
    return parse_duration(RULES[name].get("for", "0"))


def inputs(name):
    """The recorded series that a rule reads. The inventory holds the past, so no news passes through it."""
    read = set(re.findall(r"[\w:]+", RULES[name]["expr"])) & (RULES.keys() - ALERTS.keys() - {name})
    return [one for one in read if GROUP[one]["name"] != "gpuwarden-inventory"]


def worst_delay(name):
    """Seconds from a scrape to the rule's result. Within a group, a rule sees the results of those above it at once."""
    step, order = interval(name), GROUP[name]["rules"].index
    before = [
        worst_delay(one) - (step if GROUP[one] is GROUP[name] and order(RULES[one]) < order(RULES[name]) else 0)
        for one in inputs(name)
    ]
    return max(before, default=0) + step + math.ceil(wait(name) / step) * step


@pytest.mark.parametrize("name", sorted({*CRITICAL, *RELEASED_DELAYS}))
def test_a_page_comes_at_most_a_minute_later_than_in_the_release(name):
    """A newer alert is held to its own wait."""
    assert worst_delay(name) <= RELEASED_DELAYS.get(name, wait(name)) + 60


@pytest.mark.parametrize("level", ["instance", "cluster"])
def test_the_coldest_free_gpu_is_as_fresh_as_a_scrape(level):
    name = f"{level}:gpuwarden_temperature_celsius:coldest_free"
    assert worst_delay(name) == SCRAPE
    assert "interval" not in GROUP[name], "a site that scrapes more often sets the server's interval to match"


def test_a_result_outlasts_a_missed_evaluation_or_is_read_with_a_range():
    seldom = {name for name in RULES if 2 * interval(name) >= LOOKBACK}
    assert seldom & ALERTS.keys() == set()
    for name, rule in RULES.items():
        instant = set(re.findall(r"([\w:]+)(?![\w:]|(?:\{[^}]*\})?\[)", rule["expr"]))
        assert instant & seldom == set(), name
