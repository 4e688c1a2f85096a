"""Turns a scope's subjects into Prometheus's text format, redoing only the lines whose value has changed.

prometheus-client writes each family's header and each series' name once; at 5 us a series, it is too slow for more.
"""

from collections.abc import Mapping
from itertools import compress, count
from operator import ne
from typing import Any, Generic

import prometheus_client
from prometheus_client.metrics_core import Metric as Family

from gpuwarden.metrics.family import Metric, S, Scope, Value

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _OneSeries:
    def __init__(self, metric: Metric[Any], labels: dict[str, str]) -> None:
        name = f"gpuwarden_{metric.name}"
        self._family = Family(name.removesuffix("_total"), metric.help, metric.type)
        self._family.add_sample(name, labels, 0)

    def collect(self) -> list[Family]:
        return [self._family]


def _encode(metric: Metric[Any], labels: dict[str, str]) -> tuple[str, str]:
    """The family's header, and the series' line up to its value."""
    header, line, _ = prometheus_client.generate_latest(_OneSeries(metric, labels)).decode().rsplit("\n", 2)
    return header + "\n", line.removesuffix("0.0")


class _Row(Generic[S]):
    """One subject's lines, with an entry for each metric."""

    def __init__(self, scope: Scope[S], identity: tuple[object, ...]) -> None:
        self._metrics = scope.metrics
        self._labels = {name: str(part) for name, part in zip(scope.labels, identity, strict=True) if part is not None}
        self._names: dict[tuple[int, object], str] = {}
        self._values: list[Value] = [None] * len(scope.metrics)
        self.lines = [""] * len(scope.metrics)

    def update(self, values: list[Value]) -> list[int]:
        """Returns the columns that have changed."""
        changed = list(compress(count(), map(ne, values, self._values)))
        for column in changed:
            self.lines[column] = self._format(column, values[column])
        self._values = values
        return changed

    def _format(self, column: int, value: Value) -> str:
        if value is None:
            return ""
        if isinstance(value, (float, int)):
            return self._line(column, (), value)
        return "".join([self._line(column, key, number) for key, number in value.items()])

    def _line(self, column: int, key: object, number: float) -> str:
        if not (name := self._names.get((column, key))):
            metric = self._metrics[column]
            own = zip(metric.labels, map(str, key if isinstance(key, tuple) else (key,)), strict=True)
            name = self._names[column, key] = _encode(metric, self._labels | dict(own))[1]
        return f"{name}{number + 0}\n"  # the sum turns True into 1


class Encoder(Generic[S]):
    def __init__(self, scope: Scope[S]) -> None:
        self._scope = scope
        self._readers = [metric.read for metric in scope.metrics]
        self._headers = [_encode(metric, {})[0] for metric in scope.metrics]
        self._rows: dict[tuple[object, ...], _Row[S]] = {}
        self._families = [""] * len(scope.metrics)

    def encode(self, subjects: Mapping[Any, S]) -> str:
        """`subjects` are keyed by their values for the scope's labels, or None for none. Any other is forgotten."""
        if not subjects and not self._rows:
            return ""
        changed: set[int] = set()
        if subjects.keys() != self._rows.keys():
            self._rows = {key: self._rows.get(key) or _Row(self._scope, key) for key in subjects}
            changed.update(range(len(self._families)))
        for key, subject in subjects.items():
            changed.update(self._rows[key].update([read(subject) for read in self._readers]))
        for column in changed:
            lines = "".join([row.lines[column] for row in self._rows.values()])
            self._families[column] = lines and self._headers[column] + lines
        return "".join(self._families)
