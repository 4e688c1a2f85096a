"""How full each cluster is, from the recording rules."""

from collections import defaultdict
from typing import NamedTuple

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


_SUMS = {
    "busy": "busy_seconds:rate5m",
    "observed": "observed_seconds:rate5m",
    "occupied": "slots_occupied:sum",
    "free": "slots_free:sum",
    "used": "memory_used_bytes:sum",
    "memory": "memory_total_bytes:sum",
    "gpus": "gpus:count",
    "up": "gpus_up:sum",
    "unfit": "gpus_unfit:count",
}


def read_utilization(prometheus: PrometheusClient) -> dict[str, ClusterUtilization]:
    """By the `cluster` label, which is "" for targets that have none."""
    sums: dict[str, dict[str, float]] = defaultdict(dict)
    for labels, value in prometheus.query(" or ".join(map(_sum, _SUMS))):
        sums[labels.get("cluster", "")][labels.get("sum", "")] = value
    return {name: _figures(sums[name]) for name in sorted(sums)}


def _sum(name: str) -> str:
    """From the hosts where the store has them, since shards must be added up and replicas must not."""
    rule = _SUMS[name]
    names = "max5m" if rule.endswith("rate5m") else "count"
    hosts = f"max by (cluster, instance) (instance:gpuwarden_{rule} / instance:gpuwarden_names:{names})"
    total = f"sum by (cluster) ({hosts}) or sum by (cluster) (cluster:gpuwarden_{rule})"
    return f'label_replace({total}, "sum", "{name}", "", "")'


def _figures(sums: dict[str, float]) -> ClusterUtilization:
    def ratio(part: str, *whole: str) -> float | None:
        below = sum(sums.get(name, 0.0) for name in whole)
        return sums[part] / below if sums.keys() >= {part, *whole} and below > 1e-9 else None

    compute, memory = ratio("busy", "observed"), ratio("used", "memory")
    dominant = max((one for one in (compute, memory) if one is not None), default=None)
    counts = (round(sums[name]) if name in sums else None for name in ("gpus", "up", "free", "unfit"))
    return ClusterUtilization(compute, ratio("occupied", "occupied", "free"), memory, dominant, *counts)


def no_rules(prometheus: PrometheusClient) -> PrometheusError:
    return PrometheusError(
        f"{prometheus.url} has no results of gpuwarden's recording rules: "
        "check that it loads recording.yml (from `gpuwarden init`) and scrapes an exporter. "
        "A Prometheus that has just started needs a minute or two"
    )
