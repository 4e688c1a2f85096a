"""A past that has gone through the real exporter code and the rules, in a real Prometheus."""

import time

import pytest

from gpuwarden.policy.limits import Policy
from gpuwarden.simulator.demo_cluster import HOUR
from gpuwarden.stack import backfill
from gpuwarden.stack.programs import Programs
from support.month import start_store
from support.tools import tool


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """Store the last two hours of these DemoHosts, by name, and evaluate the groups of rules over them."""
    with Programs(folder := tmp_path_factory.mktemp("past")) as programs:

        def store(hosts, groups):
            prometheus, now = start_store(programs, folder / "store", tool("prometheus")), int(time.time())
            times = range(now - 2 * HOUR, now + 1, backfill.STEP)
            for name, host in hosts.items():
                target = {"job": "gpus", "instance": name}
                prometheus.write(backfill.scrapes(host, folder / name, Policy(), target, times), times)
            backfill.evaluate(prometheus, groups, times)
            return prometheus

        yield store
