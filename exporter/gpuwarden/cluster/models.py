"""Turns use by host into use by model. Users' counters name no GPU, so a host with several models is shared out."""

from collections import defaultdict

from gpuwarden.cluster.gpu_hours import HOST, selector
from gpuwarden.cluster.prometheus import equals
from gpuwarden.cluster.usage import Key, Usage, UsageReader


def by_model(reader: UsageReader, hosts: dict[Key, Usage]) -> dict[Key, Usage]:
    """`hosts` are by cluster and instance."""
    models = _models(reader)
    mixed = [host for host in hosts if len(models.get(host, ())) > 1]
    answers = iter(reader.ask([(query, reader.period.end) for host in mixed for query in _weights(reader, host)]))
    found: dict[Key, Usage] = defaultdict(Usage)
    for host, usage in hosts.items():
        parts = {}
        if host in mixed:
            held, busy, energy = ({one.labels.get("name", ""): one.value for one in next(answers)} for _ in range(3))
            wasted = {name: max(0.0, held.get(name, 0) - work) for name, work in busy.items()}
            parts = {name: _part(usage, name, held, busy, wasted, energy) for name in held}
        for name, part in (parts or {" + ".join(sorted(models.get(host, ()))): usage}).items():
            found[(name,)] = found[(name,)].plus(part)
    return found


def _models(reader: UsageReader) -> dict[Key, set[str]]:
    def names(metric: str, seconds: int, end: int) -> tuple[str, int]:
        return f"group by ({HOST}, name) (last_over_time({selector(metric, reader.hosts)}[{seconds + 600}s]))", end

    models: dict[Key, set[str]] = defaultdict(set)
    for samples in reader.ask(
        [
            names("gpuwarden_device_info", reader.without_rules.seconds, reader.without_rules.end),
            names("instance:gpuwarden_gpus_up:checkpoint", reader.with_rules.seconds, reader.period.end),
            names("gpuwarden_device_info", 0, reader.period.end),  # of a host that is too new for the rules
        ]
    ):
        for labels, _ in samples:
            models[labels.get("cluster", ""), labels.get("instance", "")].add(labels.get("name", ""))
    return models


def _weights(reader: UsageReader, host: Key) -> list[str]:
    """For each model: how often a person had its GPUs, and their utilization and power at those times."""

    def of_gpus(metric: str, *matchers: str, by: str = "uuid") -> str:
        series = selector(f"gpuwarden_{metric}", equals("cluster", host[0]), equals("instance", host[1]), *matchers)
        return f"max by ({by}) ({series})"

    person = of_gpus("process_info", 'kind=~"compute|mps_client"', 'system_account!="true"')
    held = f"({of_gpus('job_info')} or {of_gpus('reservation_info')} or {person})"
    steps = f"[{reader.period.seconds}s:{reader.period.times(20_000).step}s]"
    name = f"* on (uuid) group_right () {of_gpus('device_info', by='uuid, name')}"
    weights = held, f"({of_gpus('utilization_ratio')} and {held})", f"({of_gpus('power_watts')} and {held})"
    return [f"sum_over_time(sum by (name) ({weight} {name}){steps}) >= 0" for weight in weights]


def _part(usage: Usage, name: str, *weights: dict[str, float]) -> Usage:
    def share(weight: dict[str, float]) -> float:
        known = {model: weight.get(model, 0) for model in weights[0]}
        known = known if any(known.values()) else weights[0]
        return known[name] / (sum(known.values()) or 1)

    return Usage._make(total and total * share(weight) for total, weight in zip(usage, weights, strict=True))
