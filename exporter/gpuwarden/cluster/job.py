"""Finds the latest job with an id, and reads its counters on each of its GPUs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from gpuwarden.cluster.gpu_hours import selector
from gpuwarden.cluster.period import DAY, Period
from gpuwarden.cluster.prometheus import PrometheusClient, equals, matches
from gpuwarden.cluster.remote_write import Labels
from gpuwarden.cluster.usage import SCALES, Usage, sum_of
from gpuwarden.errors import GpuwardenError

SEARCHED = 366 * DAY
_SLACK = 120  # seconds by which hosts' clocks, samples and scrapes may differ
_MOST_RESTARTS, _POINTS = 20, 32
_COUNTERS = dict(zip(("held_seconds", "busy_seconds", "wasted_seconds", "energy_joules"), SCALES, strict=True))


class Stay(NamedTuple):
    """A job on one GPU, for as long as one set of counters lasted."""

    labels: Labels
    start: float
    end: float | None  # if it was seen to leave
    running: bool
    usage: Usage
    peak_memory: float | None

    @property
    def uuid(self) -> str:
        return self.labels.get("uuid", "")

    def until(self, now: float) -> float:
        """On a host that died, the time held is all there is to go by."""
        return self.end or (now if self.running else self.start + 3600 * self.usage.held)


class JobOnGpu(NamedTuple):
    labels: Labels
    usage: Usage
    peak_memory: float | None
    model: str | None
    memory: float | None
    history: list[float | None]  # utilization, in equal steps over the job's time


class Job(NamedTuple):
    labels: Labels
    start: float
    end: float
    state: str  # running, finished or unknown
    reused: bool
    gpus: list[JobOnGpu]


def read_job(prometheus: PrometheusClient, job_id: str, cluster: str | None, period: Period) -> Job | None:
    hosts, now = "" if cluster is None else equals("cluster", cluster), period.end
    stays = _stays(prometheus, period, hosts, equals("job_id", job_id))
    # A pod may be named without its namespace.
    if not (stays := stays or _stays(prometheus, period, hosts, matches("job_id", [job_id], prefix="[^/]+/"))):
        return None
    if len(pods := sorted({stay.labels.get("job_id", "") for stay in stays})) > 1:
        raise GpuwardenError(f"several pods have that name: {', '.join(pods[:10])}")
    ours = _latest_run(stays, now)
    labels = {key: text for stay in sorted(ours, key=lambda s: s.start) for key, text in stay.labels.items() if text}
    job = ", ".join(equals(key, labels.get(key, "")) for key in ("cluster", "job_id", "scheduler"))
    running, finished = any(stay.running for stay in ours), all(stay.end for stay in ours)
    end = max(stay.until(now) for stay in ours)
    ours += _before_restarts(prometheus, ours, job)
    start = min(stay.start for stay in ours)
    starts = selector("gpuwarden_job_start_timestamp_seconds", hosts, equals("job_id", labels.get("job_id", "")))
    earlier = prometheus.query(f"min(min_over_time({starts}[{period.seconds}s])) < {start - 1}", now)
    span = Period(int(start), max(min(int(end), now), int(start)) + 1)
    state = "running" if running else "finished" if finished else "unknown"
    return Job(labels, start, end, state, bool(earlier), _gpus(prometheus, ours, job, span))


def _stays(prometheus: PrometheusClient, period: Period, *matchers: str) -> list[Stay]:
    """The last on each GPU. Replicas, and a host's other names, have copies: the fullest counts."""
    names = "|".join([*(f"{name}_total" for name in _COUNTERS), "memory_peak_bytes", "(start|end)_timestamp_seconds"])
    series = selector("", f'__name__=~"gpuwarden_job_({names})"', *matchers)
    present = prometheus.query(f"last_over_time({selector('gpuwarden_job_info', *matchers)}[{_SLACK}s])", period.end)
    running = {(labels.get("uuid"), labels.get("job_id")) for labels, _ in present}
    values: dict[tuple[tuple[str, str], ...], dict[str, float]] = defaultdict(dict)
    for labels, value in prometheus.query(f"last_over_time({series}[{period.seconds}s])", period.end):
        name = labels.pop("__name__", "").removeprefix("gpuwarden_job_").removesuffix("_total")
        values[tuple(sorted(labels.items()))][name] = value
    stays = []
    for pairs, found in values.items():
        start, end, labels = found.get("start_timestamp_seconds", 0), found.get("end_timestamp_seconds", 0), dict(pairs)
        usage = Usage._make(found[name] / scale if name in found else None for name, scale in _COUNTERS.items())
        if 0 < start < period.end + DAY and 0 <= found.get("held_seconds", -1) < period.end:
            ended = start <= end < period.end + DAY  # one before the start is an earlier job's
            live = not ended and (labels.get("uuid"), labels.get("job_id")) in running
            stays.append(Stay(labels, start, end if ended else None, live, usage, found.get("memory_peak_bytes")))
    stays.sort(key=lambda stay: (stay.usage.held, stay.end or 0))
    return list({(stay.uuid, stay.start, stay.labels.get("job_id")): stay for stay in stays}.values())


def _latest_run(stays: Sequence[Stay], now: float) -> list[Stay]:
    """The one that began last, and all those of the same owner that overlap it or one another."""
    last = max(stays, key=lambda stay: stay.start)
    run, start = [], last.start
    for stay in sorted(stays, key=lambda stay: -stay.until(now)):
        same = all(stay.labels.get(key) == last.labels.get(key) for key in ("cluster", "scheduler"))
        owners = {stay.labels.get("user"), last.labels.get("user")} - {None}
        if stay is last or (same and len(owners) < 2 and stay.until(now) + (0 if stay.end else _SLACK) >= start):
            run.append(stay)
            start = min(start, stay.start)
    return run


def _before_restarts(prometheus: PrometheusClient, stays: list[Stay], job: str) -> list[Stay]:
    """An exporter that loses its state counts a running job again from 0. What it had counted is just before."""
    found: list[Stay] = []
    for _ in range(_MOST_RESTARTS):
        latest = {stay.uuid: stay.start for stay in sorted(stays, key=lambda stay: -stay.start)}
        known, starts = {(stay.uuid, stay.start) for stay in (*stays, *found)}, {int(one) for one in latest.values()}
        stays = [
            stay._replace(running=False)
            for start in starts
            for stay in _stays(prometheus, Period(start - 5 * _SLACK, start - 1), job)
            if int(latest.get(stay.uuid, 0)) == start and not stay.end and stay.start < start
            if (stay.uuid, stay.start) not in known
        ]
        found += stays
    return found


def _gpus(prometheus: PrometheusClient, stays: Sequence[Stay], job: str, span: Period) -> list[JobOnGpu]:
    by_gpu = defaultdict(list)
    for stay in sorted(stays, key=lambda stay: stay.start):
        by_gpu[stay.uuid].append(stay)

    def of_cards(metric: str) -> list[tuple[Labels, float]]:
        series = selector(f"gpuwarden_{metric}", matches("uuid", by_gpu))
        return [*prometheus.query(f"last_over_time({series}[1h])", span.end + _SLACK)]

    def counter(measure: str) -> dict[str, dict[int, float]]:
        series = selector(f"gpuwarden_job_{measure}_seconds_total", job)
        found = prometheus.query_range(f"max by (uuid) (last_over_time({series}[{_SLACK}s]))", times)
        return {labels.get("uuid", ""): dict(values) for labels, values in found}

    times = span.times(_POINTS)
    models = {labels.get("uuid"): labels.get("name") for labels, _ in of_cards("device_info")}
    sizes = {labels.get("uuid"): size for labels, size in of_cards("memory_total_bytes")}
    busy, wasted = counter("busy"), counter("wasted")
    return [
        JobOnGpu(
            labels=its[-1].labels,
            usage=sum_of(stay.usage for stay in its),
            peak_memory=max((stay.peak_memory for stay in its if stay.peak_memory is not None), default=None),
            model=models.get(uuid),
            memory=sizes.get(uuid),
            history=_history(busy.get(uuid, {}), wasted.get(uuid, {}), times),
        )
        for uuid, its in by_gpu.items()
    ]


def _history(busy: dict[int, float], wasted: dict[int, float], times: range) -> list[float | None]:
    ratios: list[float | None] = []
    waiting = 0  # steps since the last new sample, since a step may be shorter than a scrape
    points = [(0.0, 0.0), *((busy[t], wasted[t]) if t in busy and t in wasted else None for t in times)]
    for before, after in pairwise(points):
        waiting += 1
        if after is None or after != before:
            work, rest = (new - old for old, new in zip(before or (0, 0), after or (0, 0), strict=True))
            known = after is not None and min(work, rest) >= 0 and work + rest > 0
            ratios += [work / (work + rest) if known else None] * waiting
            waiting = 0
    return ratios + [None] * waiting
