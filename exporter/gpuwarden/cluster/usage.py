"""Reads GPU-hours and energy for a period, from the rules' results where there are any, and else from the counters."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

from gpuwarden.cluster import gpu_hours
from gpuwarden.cluster.gpu_hours import INTERVAL, MEMORY, Counter, selector
from gpuwarden.cluster.period import DAY, Period
from gpuwarden.cluster.prometheus import PrometheusClient, Sample, equals

MEASURES = "held", "busy", "wasted", "energy"
SCALES = 3600, 3600, 3600, 3_600_000  # to GPU-hours and kWh
_AT_ONCE = 4
# The longest period of one query.
_WITH_RULES, _WITHOUT_RULES = 32 * DAY, DAY // 2
_ROUNDING = 1e-7  # hours that are left when equal sums are subtracted

Key: TypeAlias = tuple[str, ...]
Progress: TypeAlias = Callable[[int, int], None]  # queries answered, and asked so far


class Usage(NamedTuple):
    """None is unknown."""

    held: float = 0.0
    busy: float | None = None
    wasted: float | None = None
    energy: float | None = None

    @property
    def efficiency(self) -> float | None:
        """Held time is no denominator: it also counts GPUs whose utilization is unknown."""
        if self.busy is None or self.wasted is None or self.busy + self.wasted <= 0:
            return None
        return min(1.0, max(0.0, self.busy / (self.busy + self.wasted)))

    def plus(self, other: "Usage") -> "Usage":
        return Usage._make(b if a is None else a + (b or 0) for a, b in zip(self, other, strict=True))

    def less(self, other: "Usage") -> "Usage":
        return Usage._make(a and max(0.0, a - (b or 0)) for a, b in zip(self, other, strict=True))


class Question(NamedTuple):
    party: str
    by: Key
    matchers: str = ""
    measures: Sequence[str] = MEASURES
    largest: int = 0  # only so many from each query
    period: Period | None = None  # a part of the reader's, for a chart, which may be 5 minutes out


def sum_of(usages: Iterable[Usage]) -> Usage:
    known = ([value for value in column if value is not None] for column in zip(Usage(), *usages, strict=True))
    return Usage._make(sum(values) if values else None for values in known)


class UsageReader:
    """Its period has up to three parts, in this order: `only_rates` (or no data), `without_rules` and `with_rules`."""

    def __init__(
        self, prometheus: PrometheusClient, period: Period, cluster: str | None = None, progress: Progress | None = None
    ) -> None:
        self.prometheus, self.period, self._progress = prometheus, period, progress
        self.hosts = "" if cluster is None else equals("cluster", cluster)
        self._asked = self._answered = 0
        ruled = self._first(gpu_hours.heartbeat(self.hosts), period)
        self.with_rules = Period(period.end if ruled is None else ruled, period.end)
        earlier = Period(period.start, self.with_rules.start)
        scraped = self._first(selector("gpuwarden_device_up", 'gpu="0"', self.hosts), earlier)
        self.without_rules = Period(earlier.end if scraped is None else max(period.start, scraped - 2), earlier.end)
        self.only_rates = Period(period.start, self.without_rules.start)

    def read(self, *questions: Question) -> list[dict[Key, Usage]]:
        """For each question, the use by the values of its labels."""
        plan = [
            (number, MEASURES.index(measure), query)
            for number, question in enumerate(questions)
            for measure in question.measures
            for query in self._queries(question, Counter(question.party, measure, self.hosts, question.matchers))
        ]
        sums: list[dict[Key, list[float | None]]] = [defaultdict(lambda: [None] * len(MEASURES)) for _ in questions]
        for (number, place, _), samples in zip(plan, self.ask([query for *_, query in plan]), strict=True):
            by, found = questions[number].by, sums[number]
            for labels, value in samples:
                values = found[tuple([labels.get(name, "") for name in by])]
                values[place] = (values[place] or 0) + value / SCALES[place]
        return [_usages(question, found) for question, found in zip(questions, sums, strict=True)]

    def ask(self, queries: Sequence[tuple[str, int]]) -> Iterator[list[Sample]]:
        """The answers to expressions at given times, several at once."""
        self._asked += len(queries)
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            for answer in pool.map(lambda query: self.prometheus.query(*query), queries):
                self._answered += 1
                if self._progress:
                    self._progress(self._answered, self._asked)
                yield answer
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _queries(self, question: Question, counter: Counter) -> Iterator[tuple[str, int]]:
        def within(part: Period) -> Period:
            asked = question.period or self.period
            return Period(max(part.start, asked.start), min(part.end, asked.end))

        def at_end(expression: str, part: Period) -> tuple[str, int]:
            return f"topk({question.largest}, {expression})" if question.largest else expression, part.end

        if (counter.party, counter.measure) == ("service", "wasted"):  # waiting for requests is its job
            return
        by = ", ".join(question.by)
        ruled, scraped, early = map(within, (self.with_rules, self.without_rules, self.only_rates))
        for part in ruled.cut(range(ruled.start, ruled.end, _WITH_RULES)):
            recorded, *corrections = gpu_hours.total(
                counter, by, f"{1000 * part.seconds - 1}ms", f"{part.seconds}s"
            ).values()
            yield at_end(recorded, part)
            if not question.period or part.seconds % INTERVAL:
                yield from (at_end(correction, part) for correction in corrections)
        first, last = scraped.start + -scraped.start % INTERVAL, scraped.end - scraped.end % INTERVAL
        for part in scraped.cut([*range(first, last, _WITHOUT_RULES), last]):
            yield at_end(gpu_hours.total_without_rules(counter, by, part.seconds), part)
        if early.seconds > 0 and counter.party != "job" and counter.measure != "energy":
            step = min(early.times(1440).step, INTERVAL)
            estimate = gpu_hours.total_from_rates(counter, by, f"{early.seconds}s", f"{step}s", str(1000 * step))
            yield at_end(estimate, early)

    def _first(self, series: str, period: Period) -> int | None:
        """The second by which the series had begun, or the period's start if it was there before."""
        if period.seconds <= 0:
            return None
        if self.prometheus.query(f"group(last_over_time({series}[{MEMORY}]))", period.start):
            return period.start
        first = None
        for _ in range(2):  # roughly, and then within that step
            times = period.times(2000)
            found = self.prometheus.query_range(f"group(last_over_time({series}[{times.step}s]))", times)
            first = min((time for _, values in found for time in values), default=first)
            # VictoriaMetrics leaves a point out if it is seconds old, so the last step is worth a second look.
            end = period.end if first is None else first
            period = Period(max(period.start, end - times.step), end)
        return first


def _usages(question: Question, sums: dict[Key, list[float | None]]) -> dict[Key, Usage]:
    usages = {}
    for key, (held, busy, wasted, energy) in sums.items():
        if ((held if "held" in question.measures else wasted) or 0) > _ROUNDING:
            # The rules record no zeros, and these two are known together.
            if question.party != "service" and (busy is not None or wasted is not None):
                busy, wasted = busy or 0.0, wasted or 0.0
            usages[key] = Usage(
                held or 0.0, busy and max(0, busy), wasted and max(0, wasted), energy and max(0, energy)
            )
    return usages
