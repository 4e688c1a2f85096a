"""The one definition of GPU-hours and energy, as PromQL for the commands and the dashboards.

Every 5 minutes a rule copies each counter to a checkpoint, and another records its increase since the checkpoint
before. The use in a period is the sum of those increases, plus what is not yet recorded at its end, less what was not
yet recorded at its start. Nothing is extrapolated, so adjacent periods add up. docs/reports.md has the method.
"""

from typing import NamedTuple

CHECKPOINT, INCREASE = "instance:gpuwarden_usage:checkpoint", "instance:gpuwarden_usage:increase"
# These three are as in the rules.
INTERVAL = 300
RECENT = "10m"
MEMORY = "12h"  # the longest gap whose use is still counted

HOST = "cluster, instance"
_LABELS = {"user": "user", "service": "unit, user", "job": "job_id, scheduler, account, user"}


class Counter(NamedTuple):
    party: str  # user, service or job
    measure: str  # held, busy, wasted or energy
    hosts: str = ""  # a matcher of target labels
    parties: str = ""  # matchers of the counter's own

    @property
    def name(self) -> str:
        return f"{self.party}_{self.measure}_{'joules' if self.measure == 'energy' else 'seconds'}_total"

    @property
    def identity(self) -> str:
        return f"{HOST}, {_LABELS[self.party]}" + (", uuid" if self.party == "job" else "")

    def raw(self) -> str:
        return selector(f"gpuwarden_{self.name}", self.hosts, self.parties)

    def recorded(self, rule: str) -> str:
        return selector(rule, f'counter="{self.name}"', self.hosts, self.parties)


def selector(metric: str, *matchers: str) -> str:
    return f"{metric}{{{', '.join(filter(None, matchers))}}}"


def heartbeat(hosts: str) -> str:
    """Every host's checkpoint has this, whoever uses it."""
    return selector(CHECKPOINT, 'counter="driver_up"', hosts)


def total(counter: Counter, by: str, window: str, length: str) -> dict[str, str]:
    """The parts that add up to the seconds or joules of the last `length`. The first is all but a few minutes of it.

    `window` is the same as `length`, or just under it to leave the first instant out.
    """
    increases = f"sum_over_time({counter.recorded(INCREASE)}[{window}])"
    labels = _LABELS[counter.party].split(", ")
    wanted = [label for label in labels if label in by.split(", ")]
    if counter.party == "job" and "job_id" not in wanted:  # early, since each step over all jobs is slow
        increases, labels = f"sum without ({', '.join(sorted({*labels} - {*wanted}))}) ({increases})", wanted
    return {
        # Replicas each record all of a host's use. A host that moves has a part of it in each shard.
        "recorded": f"sum by ({by}) (max by ({', '.join([HOST, 'shard', *labels])}) ({increases}))",
        "end": f"sum by ({by}) ({_unrecorded(counter, '')})",
        "start": f"-sum by ({by}) ({_unrecorded(counter, f' offset {length}')})",
    }


def total_without_rules(counter: Counter, by: str, seconds: int) -> str:
    """The same, from the counters alone. Over INTERVAL, the period must start and end on multiples of it."""
    offset, up = f" offset {min(seconds, INTERVAL)}s", selector("gpuwarden_driver_up", counter.hosts)
    raw, identity = counter.raw(), counter.identity
    now, before = _last(raw, identity, RECENT), _last_known(raw, identity, offset)
    # On a host that we have just begun to scrape, a counter with fewer samples than its host is new.
    samples = f"max by ({identity}) (count_over_time({raw}[{RECENT}]))"
    new = f"{samples} < on ({HOST}) group_left () max by ({HOST}) (count_over_time({up}[{RECENT}]))"
    first = f"({now} and {new} or {now} - min by ({identity}) (min_over_time({raw}[{RECENT}]))) unless {before}"
    increase = f"{_increase(counter, now, before, f'last_over_time({up}[{MEMORY}]{offset})')} or {first}"
    step = f"sum by ({by}) ({_once(counter, increase, '')})"
    return step if seconds <= INTERVAL else f"sum_over_time({step}[{1000 * seconds - 1}ms:{INTERVAL}s])"


def gpus(counter: Counter, by: str) -> str:
    """GPUs held, busy or wasted in the last 5 minutes."""
    rate = selector(f"{counter.party}:gpuwarden_{counter.measure}_seconds:rate5m", counter.hosts, counter.parties)
    return f"sum by ({by}) ({rate})"


def total_from_rates(counter: Counter, by: str, window: str, step: str, step_milliseconds: str) -> str:
    """An estimate for the time before the first checkpoint, of which a store may have kept nothing but the rates."""
    rates = f"({gpus(counter, by)} unless on () last_over_time({heartbeat(counter.hosts)}[{MEMORY}]))"
    return f"sum_over_time({rates}[{window}:{step}]) * {step_milliseconds} / 1000"


def _unrecorded(counter: Counter, offset: str) -> str:
    now = _last(counter.raw(), counter.identity, RECENT, offset)
    before = _last_known(counter.recorded(CHECKPOINT), counter.identity, offset)
    watched = f"last_over_time({heartbeat(counter.hosts)}[{MEMORY}]{offset})"
    return _once(counter, _increase(counter, now, before, watched), offset)


def _increase(counter: Counter, now: str, before: str, watched: str) -> str:
    """The cases of the rule INCREASE, which explains them."""
    least = ">= 0" if counter.party == "service" else "> 0"
    return f"{now} - {before} {least} or {now} < {before} / 2 or {now} unless {before} and on ({HOST}) {watched}"


def _once(counter: Counter, increase: str, offset: str) -> str:
    """A host may be scraped under several names."""
    names = f"avg_over_time({selector('instance:gpuwarden_names:count', counter.hosts)}[{RECENT}]{offset})"
    one = f"last_over_time({selector('gpuwarden_driver_up', counter.hosts)}[{RECENT}]{offset})"
    return f"(({increase}) / on ({HOST}) group_left () (max by ({HOST}) ({names}) or group by ({HOST}) ({one})))"


def _last(series: str, identity: str, window: str, offset: str = "") -> str:
    return f"max by ({identity}) (last_over_time({series}[{window}]{offset}))"


def _last_known(series: str, identity: str, offset: str) -> str:
    """A recent value comes first: a replica that has stopped may have a higher one, from before a reset."""
    return f"({_last(series, identity, RECENT, offset)} or {_last(series, identity, MEMORY, offset)})"
