"""What there was to use in a period: which GPUs answered, when none was free, and when there are data at all."""

from typing import NamedTuple

from gpuwarden.cluster.gpu_hours import HOST, selector
from gpuwarden.cluster.period import HOUR, Period
from gpuwarden.cluster.usage import UsageReader

_POINTS = 8640  # one for each 5 minutes of 30 days, and within Prometheus's limit for a query


class Moment(NamedTuple):
    period: Period
    gpus: float
    full: bool


class Capacity(NamedTuple):
    moments: list[Moment]  # those with data, in order

    @property
    def seconds(self) -> int:
        return sum(moment.period.seconds for moment in self.moments)

    @property
    def full_seconds(self) -> int:
        return sum(moment.period.seconds for moment in self.moments if moment.full)

    def gpu_hours(self, period: Period) -> float:
        overlaps = ((min(one.end, period.end) - max(one.start, period.start), gpus) for one, gpus, _ in self.moments)
        return sum(seconds * gpus for seconds, gpus in overlaps if seconds > 0) / HOUR


def read_capacity(reader: UsageReader) -> Capacity:
    def series(name: str) -> str:
        return selector(name, reader.hosts)

    def recorded(name: str) -> str:
        return f"sum(max by ({HOST}, name) (last_over_time({series(f'instance:gpuwarden_{name}')}[6m])))"

    up = f"sum(max by (cluster, uuid) ({series('gpuwarden_device_up')}))"
    free = f"sum(min by (cluster, uuid) ({series('gpuwarden_slots')} - {series('gpuwarden_slots_occupied')}))"
    moments = [
        *_moments(reader, reader.only_rates, recorded("gpus_up:sum"), recorded("slots_free:sum")),
        *_moments(reader, reader.without_rules, up, free),
        *_moments(reader, reader.with_rules, recorded("gpus_up:checkpoint"), recorded("slots_free:checkpoint")),
    ]
    return Capacity(moments)


def _moments(reader: UsageReader, period: Period, gpus: str, free: str) -> list[Moment]:
    if period.seconds <= 0:
        return []
    times = period.times(_POINTS)
    counts, slots = (
        {time: value for _, values in reader.prometheus.query_range(query, times) for time, value in values.items()}
        for query in (gpus, free)
    )
    return [
        Moment(Period(max(period.start, time - times.step), time), count, full=slots.get(time) == 0)
        for time, count in sorted(counts.items())
        if count > 0
    ]
