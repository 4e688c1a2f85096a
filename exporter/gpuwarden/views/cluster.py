"""What `status --prometheus` shows. The fields' names are the keys of its JSON."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from gpuwarden.cluster.gpu_hours import hours_by_service, hours_by_user
from gpuwarden.cluster.prometheus import PrometheusClient, Sample
from gpuwarden.cluster.remote_write import Labels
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

    def hours(of: Callable[[str, str, str, str], str], kind: str) -> dict[str, list[Sample]]:
        step = min(max(round(window / 1440), 1), 300)
        return _by_cluster(prometheus.query(of(kind, f"{round(window)}s", f"{step}s", str(1000 * step))))

    held, wasted = hours(hours_by_user, "held"), hours(hours_by_user, "wasted")
    served, busy = hours(hours_by_service, "held"), hours(hours_by_service, "busy")
    # One query for each metric keeps a large cluster's replies within the limit.
    readings = _by_cluster([sample for metric in METRICS for sample in prometheus.query(metric)])
    clusters = [
        ClusterView(
            cluster=name or None,
            **figures.get(name, ClusterUtilization())._asdict(),
            coldest_free=_coldest(coldest[name]),
            users=_users(held[name], wasted[name]),
            services=_services(served[name], busy[name]),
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


def _services(held: list[Sample], busy: list[Sample]) -> list[ServiceView]:
    work = {labels.get("unit"): hours for labels, hours in busy}
    ranked = sorted(held, key=lambda sample: -sample.value)
    return [
        ServiceView(labels.get("unit"), hours, work.get(labels.get("unit"))) for labels, hours in ranked if hours > 0
    ]


def _by_cluster(samples: list[Sample]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.labels.get("cluster", "")].append(sample)
    return groups


def _coldest(samples: list[Sample]) -> list[FreeGpuView]:
    gpus = [
        FreeGpuView(
            instance=labels.get("instance", ""),
            index=int(index) if (index := labels.get("gpu", "")).isdecimal() else None,
            uuid=labels.get("uuid", ""),
            temperature_celsius=value,
        )
        for labels, value in samples
    ]
    gpus.sort(key=lambda gpu: (gpu.temperature_celsius, gpu.index or 0, gpu.instance))
    return list({gpu.uuid: gpu for gpu in gpus}.values())  # two jobs may know one host by two names


def _users(held: list[Sample], wasted: list[Sample]) -> list[UserView]:
    waste = {labels.get("user"): hours for labels, hours in wasted}
    return [
        UserView(labels.get("user"), held_gpu_hours=hours, wasted_gpu_hours=waste.get(labels.get("user")))
        for labels, hours in sorted(held, key=lambda sample: -sample.value)
        if hours > 0
    ]


def _alerts(samples: list[Sample]) -> list[Labels]:
    alerts = [{k: v for k, v in labels.items() if k not in ("__name__", "alertstate")} for labels, _ in samples]
    return sorted(alerts, key=lambda alert: (_SEVERITIES.get(alert.get("severity", ""), 2), sorted(alert.items())))
