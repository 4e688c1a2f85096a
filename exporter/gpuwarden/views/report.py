"""What `gpuwarden report` shows. The fields' names are the keys of its JSON."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import tzinfo
from typing import NamedTuple

from gpuwarden.cluster.capacity import Capacity, read_capacity
from gpuwarden.cluster.gpu_hours import INTERVAL
from gpuwarden.cluster.models import by_model
from gpuwarden.cluster.period import HOUR, Period, divisions, local
from gpuwarden.cluster.prometheus import PrometheusClient, matches
from gpuwarden.cluster.usage import Key, Progress, Question, Usage, UsageReader, sum_of
from gpuwarden.errors import ConfigError

GROUPINGS = "user", "account", "job", "model", "host", "service"
WORST = 5
_HOST, _JOB = ("cluster", "instance"), ("job_id", "cluster", "account", "user")
_OWNERLESS = 'user=""'  # such as a pod with no process, which is in no user's counters


class Row(NamedTuple):
    name: str | None
    held_gpu_hours: float
    busy_gpu_hours: float | None
    wasted_gpu_hours: float | None
    energy_kwh: float | None


class JobRow(NamedTuple):
    name: str | None
    held_gpu_hours: float
    busy_gpu_hours: float | None
    wasted_gpu_hours: float | None
    energy_kwh: float | None
    cluster: str | None
    account: str | None
    user: str | None


class Interval(NamedTuple):
    start: str
    end: str
    capacity_gpu_hours: float
    held_gpu_hours: float
    busy_gpu_hours: float | None
    wasted_gpu_hours: float | None
    service_gpu_hours: float


class Report(NamedTuple):
    """GPU-hours and energy in a period. Times are in ISO 8601, and None means unknown."""

    start: str
    end: str
    timezone: str
    cluster: str | None
    by: str
    coverage_ratio: float
    first_data: str | None
    capacity_gpu_hours: float | None
    full_hours: float | None
    full_ratio: float | None
    total: Row
    rows: list[Row] | list[JobRow]
    services: list[Row]
    worst_users: list[Row]
    worst_jobs: list[JobRow]
    history: list[Interval]


def view_report(
    prometheus: PrometheusClient,
    period: Period,
    by: str,
    zone: tzinfo | None,
    cluster: str | None = None,
    progress: Progress | None = None,
    history: bool = False,
) -> Report:
    if by not in GROUPINGS:
        raise ConfigError(f"by: {by!r} is not one of {', '.join(GROUPINGS)}")
    reader = UsageReader(prometheus, period, cluster, progress)
    people = ("user", *_HOST) if by in ("host", "model") else ("user",)
    jobs = {"job": Question("job", _JOB), "account": Question("job", ("account",))}
    *in_jobs, suspects, users, ownerless, services = reader.read(  # the slowest first
        *([jobs[by]] if by in jobs else []),
        Question("job", _JOB, measures=() if by == "job" else ("wasted",), largest=4 * WORST),
        Question("user", people),
        Question("job", people, _OWNERLESS),
        Question("service", ("unit",)),
    )
    users |= ownerless
    by_user, by_host = _regroup(users, lambda key: key[:1]), _regroup(users, lambda key: key[1:])
    total, capacity = sum_of(users.values()), read_capacity(reader)

    rows: list[Row] | list[JobRow]
    if by == "job":
        rows = job_rows = _job_rows(_with_rest(in_jobs[0], total, _JOB))
    else:
        ids = matches("job_id", {job_id for job_id, *_ in suspects})
        job_rows = _job_rows(reader.read(Question("job", _JOB, ids))[0]) if suspects else []
        groupings: dict[str, Callable[[], dict[Key, Usage]]] = {
            "user": lambda: by_user,
            "account": lambda: _with_rest(in_jobs[0], total, ("account",)),
            "model": lambda: by_model(reader, by_host),
            "host": lambda: _named_hosts(by_host),
            "service": lambda: services,
        }
        rows = _rows(groupings[by]())
    seconds = capacity.seconds
    return Report(
        start=_iso(period.start, zone),
        end=_iso(period.end, zone),
        timezone=str(zone or local(period.end, None).tzname()),
        cluster=cluster,
        by=by,
        coverage_ratio=seconds / period.seconds,
        first_data=_iso(capacity.moments[0].period.start, zone) if seconds else None,
        capacity_gpu_hours=capacity.gpu_hours(period) if seconds else None,
        full_hours=capacity.full_seconds / HOUR if seconds else None,
        full_ratio=capacity.full_seconds / seconds if seconds else None,
        total=Row(None, *(sum_of(services.values()) if by == "service" else total)),
        rows=rows,
        services=_rows(services),
        worst_users=sorted(filter(_wasteful, _rows(by_user)), key=_most_waste)[:WORST],
        worst_jobs=sorted(filter(_wasteful, job_rows), key=_most_waste)[:WORST],
        history=_history(reader, capacity, zone) if history else [],
    )


def _regroup(usages: dict[Key, Usage], new_key: Callable[[Key], Key]) -> dict[Key, Usage]:
    groups = defaultdict(list)
    for key, usage in usages.items():
        groups[new_key(key)].append(usage)
    return {key: group[0] if len(group) == 1 else sum_of(group) for key, group in groups.items()}


def _named_hosts(hosts: dict[Key, Usage]) -> dict[Key, Usage]:
    """Two clusters may each have a node1."""
    several = len({cluster for cluster, _ in hosts}) > 1
    return _regroup(hosts, lambda key: ("/".join(filter(None, key)) if several else key[1],))


def _with_rest(jobs: dict[Key, Usage], total: Usage, labels: Key) -> dict[Key, Usage]:
    """What was used outside any job gets a row with no name, so that every grouping has the same total."""
    rest, nameless = total.less(sum_of(jobs.values())), ("",) * len(labels)
    return jobs | {nameless: rest.plus(jobs.get(nameless, Usage()))} if rest.held > 1e-6 * total.held else jobs


def _rows(usages: dict[Key, Usage]) -> list[Row]:
    return [Row(name or None, *usage) for (name,), usage in _most_held(usages)]


def _job_rows(usages: dict[Key, Usage]) -> list[JobRow]:
    """A pod has no user until its first process."""
    owners = {key[:-1]: key[-1] for key in usages if key[-1]}
    jobs = _regroup(usages, lambda key: key if key[-1] else (*key[:-1], owners.get(key[:-1], "")))
    return [
        JobRow(name or None, *usage, cluster or None, account or None, user or None)
        for (name, cluster, account, user), usage in _most_held(jobs)
    ]


def _most_held(usages: dict[Key, Usage]) -> Iterable[tuple[Key, Usage]]:
    return sorted(usages.items(), key=lambda item: (-item[1].held, item[0]))


def _wasteful(row: Row | JobRow) -> bool:
    return bool(row.name and row.wasted_gpu_hours)


def _most_waste(row: Row | JobRow) -> float:
    return -(row.wasted_gpu_hours or 0)


def _history(reader: UsageReader, capacity: Capacity, zone: tzinfo | None) -> list[Interval]:
    first = capacity.moments[0].period.start - 2 * INTERVAL if capacity.moments else 0
    period = reader.period._replace(start=max(first, reader.period.start))  # empty weeks would squeeze the rest
    parts, hours = divisions(period, zone), ("held", "busy", "wasted")
    parties = ("user", "", hours), ("job", _OWNERLESS, hours), ("service", "", ("held",))
    questions = [
        Question(party, (), matchers, kinds, period=part) for part in parts for party, matchers, kinds in parties
    ]
    answers = iter([sum_of(found.values()) for found in reader.read(*questions)])
    return [
        Interval(
            _iso(part.start, zone), _iso(part.end, zone), capacity.gpu_hours(part), *users.plus(pods)[:3], services.held
        )
        for part, users, pods, services in zip(parts, answers, answers, answers, strict=True)
    ]


def _iso(moment: int, zone: tzinfo | None) -> str:
    return local(moment, zone).isoformat()
