"""How full each cluster is, from the recording rules."""

from collections import defaultdict
from typing import Any, NamedTuple

from gpuwarden.cluster.prometheus import PrometheusClient, PrometheusError


class ClusterUtilization(NamedTuple):
    """How full one cluster is. Ratios run from 0 to 1, and None means unknown."""

    utilization_ratio: float | None = None  # busy over observed time, in the last five minutes
    slots_occupied_ratio: float | None = None
    memory_used_ratio: float | None = None
    dominant_resource_ratio: float | None = None  # the larger of compute and memory
    gpus: int | None = None
    gpus_up: int | None = None
    slots_free: int | None = None
    gpus_unfit: int | None = None


_FIELDS = {
    "cluster:gpuwarden_utilization:ratio_rate5m": "utilization_ratio",
    "cluster:gpuwarden_slots_occupied:ratio": "slots_occupied_ratio",
    "cluster:gpuwarden_memory_used:ratio": "memory_used_ratio",
    "cluster:gpuwarden_dominant_resource:ratio": "dominant_resource_ratio",
    "cluster:gpuwarden_gpus:count": "gpus",
    "cluster:gpuwarden_gpus_up:sum": "gpus_up",
    "cluster:gpuwarden_slots_free:sum": "slots_free",
    "cluster:gpuwarden_gpus_unfit:count": "gpus_unfit",
}


def read_utilization(prometheus: PrometheusClient) -> dict[str, ClusterUtilization]:
    """By the `cluster` label, which is "" for targets that have none."""
    figures: dict[str, dict[str, Any]] = defaultdict(dict)
    for labels, value in prometheus.query(f'{{__name__=~"{"|".join(_FIELDS)}"}}'):
        if field := _FIELDS.get(labels.get("__name__", "")):
            figures[labels.get("cluster", "")][field] = value if field.endswith("_ratio") else round(value)
    return {name: ClusterUtilization(**figures[name]) for name in sorted(figures)}


def no_rules(prometheus: PrometheusClient) -> PrometheusError:
    return PrometheusError(
        f"{prometheus.url} has no results of gpuwarden's recording rules: "
        "check that it loads recording.yml (from `gpuwarden init`) and scrapes an exporter"
    )
