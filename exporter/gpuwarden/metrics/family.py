"""The shape of a metric's declaration."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

S = TypeVar("S")

# Unknown, a number, or numbers by label value (by a tuple of them, if the metric has several labels).
# A mapping must not change once it is returned: the encoder compares it with the next.
Value: TypeAlias = float | Mapping[Any, float] | None


@dataclass(frozen=True)
class Metric(Generic[S]):
    name: str  # less `gpuwarden_`
    help: str
    read: Callable[[S], Value]
    labels: tuple[str, ...]

    @property
    def type(self) -> str:
        return "counter" if self.name.endswith("_total") else "gauge"


class Scope(Generic[S]):
    """Metrics about one kind of subject, and the labels that identify such a subject."""

    def __init__(self, title: str, *labels: str) -> None:
        self.title, self.labels = title, labels
        self.metrics: list[Metric[S]] = []

    def add(self, name: str, help: str, read: Callable[[S], Value], *labels: str) -> None:
        self.metrics.append(Metric(name, help, read, labels))
