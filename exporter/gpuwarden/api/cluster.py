"""The calls that ask Prometheus."""

from datetime import datetime
from typing import Any

from gpuwarden.cluster.connection import connect
from gpuwarden.cluster.period import choose_period, find_zone
from gpuwarden.cluster.prometheus import PrometheusError as PrometheusError
from gpuwarden.cluster.utilization import ClusterUtilization as ClusterUtilization
from gpuwarden.cluster.utilization import no_rules, read_utilization
from gpuwarden.units import Duration, as_seconds
from gpuwarden.views.job import JobReport as JobReport
from gpuwarden.views.job import view_job
from gpuwarden.views.report import Report as Report
from gpuwarden.views.report import view_report


def cluster_utilization(url: str | None = None, **access: Any) -> dict[str, ClusterUtilization]:
    """How full each cluster is, from the Prometheus at `url`, by `cluster` label: "" for targets that have none.

    `access` may have `password_file`, `token_file`, `tenant` and `timeout`. The environment has the defaults.
    """
    prometheus = connect(url, **access)
    if not (figures := read_utilization(prometheus)):
        raise no_rules(prometheus)
    return figures


def usage_report(
    url: str | None = None,
    *,
    by: str = "user",
    window: "Duration | None" = None,
    month: str | None = None,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    timezone: str | None = None,
    cluster: str | None = None,
    **access: Any,
) -> Report:
    """What `gpuwarden report` shows: GPU-hours and energy by user, account, job, model, host or service."""
    zone, seconds = find_zone(timezone), None if window is None else as_seconds("window", window)
    return view_report(connect(url, **access), choose_period(seconds, month, start, end, zone), by, zone, cluster)


def job_report(job_id: str | int, url: str | None = None, *, cluster: str | None = None, **access: Any) -> JobReport:
    """What `gpuwarden job` shows. Raises GpuwardenError if there is no such job."""
    return view_job(connect(url, **access), str(job_id), cluster)
