"""What `status --prometheus` shows. The fields' names are the keys of its JSON."""

from collections import defaultdict
from typing import NamedTuple

from gpuwarden.cluster.period import choose_period
from gpuwarden.cluster.prometheus import PrometheusClient, Sample, gpu_index
from gpuwarden.cluster.remote_write import Labels
from gpuwarden.cluster.usage import Key, Question, Usage, UsageReader
from gpuwarden.cluster.utilization import ClusterUtilization, no_rules, read_utilization
from gpuwarden.views.lab import METRICS, RemoteHostView, view_remote

_SEVERITIES = {"critical": 0, "warning": 1}


class FreeGpuView(NamedTuple):
    instance: str
    index: int | None  # type: ignore[assignment]  # hides tuple.index
    uuid: str
    temperature_celsius: float


class UserView(NamedTuple):
    user: str | None
    held_gpu_hours: float
    wasted_gpu_hours: float | None


class ServiceView(NamedTuple):
    unit: str | None
    held_gpu_hours: float
    busy_gpu_hours: float | None


class ClusterView(NamedTuple):
    cluster: str | None
    utilization_ratio: float | None
    slots_occupied_ratio: float | None
    memory_used_ratio: float | None
    dominant_resource_ratio: float | None
    gpus: int | None
    gpus_up: int | None
    slots_free: int | None
    gpus_unfit: int | None
    coldest_free: list[FreeGpuView]
    users: list[UserView]
    services: list[ServiceView]
    alerts: list[Labels]
    hosts: list[RemoteHostView]


class ClustersView(NamedTuple):
    window_seconds: float
    clusters: list[ClusterView]


def view_clusters(prometheus: PrometheusClient, window: float) -> ClustersView:
    figures = read_utilization(prometheus)
    coldest = _by_cluster(prometheus.query("instance:gpuwarden_temperature_celsius:coldest_free"))
    alerts = _by_cluster(prometheus.query('ALERTS{alertstate="firing", alertname=~"GPU.*"}'))
    if not figures and not alerts:  # with every exporter down there are no figures, but the alerts say why
        raise no_rules(prometheus)

    users, services = UsageReader(prometheus, choose_period(window)).read(
        Question("user", ("cluster", "user"), measures=("held", "busy", "wasted")),
        Question("service", ("cluster", "unit"), measures=("held", "busy")),
    )
    # One query for each metric keeps a large cluster's replies within the limit.
    readings = _by_cluster([sample for metric in METRICS for sample in prometheus.query(metric)])
    clusters = [
        ClusterView(
            cluster=name or None,
            **figures.get(name, ClusterUtilization())._asdict(),
            coldest_free=_coldest(coldest[name]),
            users=[UserView(user, usage.held, usage.wasted) for user, usage in _ranked(users, name)],
            services=[ServiceView(unit, usage.held, usage.busy) for unit, usage in _ranked(services, name)],
            alerts=_alerts(alerts[name]),
            hosts=_hosts(readings[name]),
        )
        for name in sorted({*figures, *alerts})
    ]
    return ClustersView(window, clusters)


def _hosts(samples: list[Sample]) -> list[RemoteHostView]:
    hosts = defaultdict(list)
    for sample in samples:
        hosts[sample.labels.get("instance", "")].append(sample)
    return [view_remote(host, hosts[host]) for host in sorted(hosts)]


def _ranked(usages: dict[Key, Usage], cluster: str) -> list[tuple[str | None, Usage]]:
    found = [(name or None, usage) for (where, name), usage in usages.items() if where == cluster]
    return sorted(found, key=lambda pair: -pair[1].held)


def _by_cluster(samples: list[Sample]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.labels.get("cluster", "")].append(sample)
    return groups


def _coldest(samples: list[Sample]) -> list[FreeGpuView]:
    gpus = [
        FreeGpuView(
            instance=labels.get("instance", ""),
            index=gpu_index(labels),
            uuid=labels.get("uuid", ""),
            temperature_celsius=value,
        )
        for labels, value in samples
    ]
    gpus.sort(key=lambda gpu: (gpu.temperature_celsius, gpu.index or 0, gpu.instance))
    return list({gpu.uuid: gpu for gpu in gpus}.values())  # two jobs may know one host by two names


def _alerts(samples: list[Sample]) -> list[Labels]:
    alerts = [{k: v for k, v in labels.items() if k not in ("__name__", "alertstate")} for labels, _ in samples]
    return sorted(alerts, key=lambda alert: (_SEVERITIES.get(alert.get("severity", ""), 2), sorted(alert.items())))
