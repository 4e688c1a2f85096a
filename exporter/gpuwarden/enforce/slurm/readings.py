"""What the exporters say of the jobs that have an idle GPU."""

from collections import defaultdict
from typing import NamedTuple

from gpuwarden.cluster.prometheus import PrometheusClient, PrometheusError, Sample, equals
from gpuwarden.enforce.cases import NoEvidence

FRESH_FOR = 90  # seconds; it allows one scrape a minute

# One query, so that all of it is from the same scrapes. The first part is every series of each job that GPUJobIdle
# would name. The second is the time of each host's last sample, if that is fresh and covers all its GPUs.
_QUERY = """
{
  __name__=~"gpuwarden_(job_info|job_last_active_timestamp_seconds|job_idle_limit_seconds|process_info)",
  scheduler="slurm"%(and)s
}
and on (cluster, job_id) (
  gpuwarden_sample_timestamp_seconds%(only)s
  - ignoring (gpu, uuid, job_id, user, scheduler, account) group_right ()
  gpuwarden_job_last_active_timestamp_seconds{scheduler="slurm"}
  >= gpuwarden_job_idle_limit_seconds
)
or gpuwarden_host_info%(only)s * on (cluster, job, instance) group_left () gpuwarden_sample_timestamp_seconds
and on (cluster, job, instance) gpuwarden_driver_up == 1
and on (cluster, job, instance) time() - timestamp(gpuwarden_driver_up) < %(fresh)d
unless on (cluster, job, instance) gpuwarden_device_up == 0
"""


class JobGpu(NamedTuple):
    host: str | None  # None unless its exporter's data is fresh and whole
    sampled: float  # on that host's clock, like the next
    last_active: float | None
    idle_limit: float | None
    index: str  # type: ignore[assignment]  # hides tuple.index
    uuid: str
    user: str
    commands: list[str]


def read_jobs(prometheus: PrometheusClient, cluster: str | None) -> tuple[dict[str, list[JobGpu]], bool]:
    """Each job's GPUs by its id, and whether any GPU of the cluster is working."""
    matcher = "" if cluster is None else equals("cluster", cluster)
    parts = {"and": matcher and f", {matcher}", "only": f"{{{matcher}}}", "fresh": FRESH_FOR}
    try:
        samples = prometheus.query(_QUERY % parts)
        working = prometheus.query(f"max(gpuwarden_utilization_ratio{{{matcher}}}) > 0")
    except PrometheusError as error:
        raise NoEvidence(str(error)) from None
    if len({sample.labels.get("cluster") for sample in samples}) > 1:
        raise NoEvidence(f"{prometheus.url} watches several clusters, whose job ids may clash; name one with --cluster")
    hosts = {_target(sample): sample for sample in samples if "hostname" in sample.labels and not _name(sample)}
    if not hosts:
        raise NoEvidence(f"{prometheus.url} has no fresh data from any exporter")

    values, commands = {}, defaultdict(list)
    for sample in samples:
        if _name(sample) == "process_info":
            commands[_place(sample)].append(sample.labels.get("command", ""))
        else:
            values[_name(sample), _place(sample)] = sample.value
    jobs = defaultdict(list)
    for sample in samples:
        if _name(sample) == "job_info":
            labels, place, host = sample.labels, _place(sample), hosts.get(_target(sample))
            gpu = JobGpu(
                host=host.labels["hostname"] if host else None,
                sampled=host.value if host else 0.0,
                last_active=values.get(("job_last_active_timestamp_seconds", place)),
                idle_limit=values.get(("job_idle_limit_seconds", place)),
                index=labels.get("gpu", ""),
                uuid=labels.get("uuid", ""),
                user=labels.get("user", ""),
                commands=commands[place],
            )
            jobs[labels.get("job_id", "")].append(gpu)
    return jobs, bool(working)


def _name(sample: Sample) -> str:
    return sample.labels.get("__name__", "").removeprefix("gpuwarden_")


def _target(sample: Sample) -> tuple[str | None, ...]:
    return sample.labels.get("job"), sample.labels.get("instance")


def _place(sample: Sample) -> tuple[str | None, ...]:
    return *_target(sample), sample.labels.get("uuid"), sample.labels.get("job_id")
