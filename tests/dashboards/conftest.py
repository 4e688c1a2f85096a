import time
from contextlib import ExitStack

import pytest

from dashboards.grafana import View
from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.stack.programs import Programs, answers
from support.stack import demo_cluster
from support.tools import eventually, free_port, tool


@pytest.fixture(scope="module", params=["demo", None], ids=["labelled", "no-cluster-label"])
def demo(request, tmp_path_factory):
    """The demo, as it was when it had gone live."""
    with demo_cluster(tmp_path_factory.mktemp("demo"), cluster=request.param) as stack:
        view = View(stack.prometheus_url, 0, 3 * 3600, instance="gpu-01")

        def cuda_is_known():
            view.end = int(time.time())
            return any("Capability" in row for row in view.rows("host", "Device"))

        eventually(cuda_is_known)
        yield view


@pytest.fixture
def store(tmp_path_factory):
    """Start a Prometheus that holds only these series, which have values at some of `times`."""
    with ExitStack() as stack:

        def start(series, times, **variables):
            folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
            (folder / "prometheus.yml").touch()
            flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.enable-remote-write-receiver"
            # Samples may be half a block older than the newest.
            flags += f"--web.listen-address={address}", "--storage.tsdb.min-block-duration=24h"
            programs = stack.enter_context(Programs(folder))
            programs.start("prometheus", [tool("prometheus"), *flags])
            programs.wait_until(lambda: answers(f"http://{address}/-/ready"), "Prometheus")
            PrometheusClient(f"http://{address}", direct=True).write(series, times)
            return View(f"http://{address}", times[-1], times[-1] - times[0], **variables)

        yield start
