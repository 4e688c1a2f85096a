"""Takes the readings of `readings.SOURCES`, each at its pace, with all fields in one call."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

import pynvml

from gpuwarden.model import Reading
from gpuwarden.nvidia.errors import code_of
from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.readings import (
    FAST,
    FITNESS_READINGS,
    ONCE,
    SLOW,
    SOURCES,
    Call,
    Field,
    Pace,
    Source,
    Ways,
    store,
)
from gpuwarden.nvidia.values import unpack_field

_NOT_AVAILABLE = 2**32 - 1
# A driver answers "invalid" about a field, link or sensor that it does not have.
_ABSENT = pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_INVALID_ARGUMENT


class Series(NamedTuple):
    key: str
    name: str
    label: str
    source: Source
    ways: Ways


class Telemetry:
    def __init__(self, card: GuardedHandle, collectors: Collection[str], driver_version: str, fitness: bool) -> None:
        self._card = card
        series: dict[Pace, list[Series]] = {pace: [] for pace in Pace}
        version = tuple(int(part) for part in driver_version.partition("-")[0].split(".") if part.isdecimal())
        for name, source in SOURCES.items():
            if source.collector in collectors or (fitness and name in FITNESS_READINGS):
                for label, ways in ({"": source.ways} if isinstance(source.ways, list) else source.ways).items():
                    ways = [way for way in ways if isinstance(way, Call) or way.since <= version]
                    series[source.pace].append(Series(f"{name}:{label}", name, label, source, ways))
        self._fast, self._slow, self._once = (Batch(card, series[pace]) for pace in (FAST, SLOW, ONCE))
        self._constants: dict[str, Reading] = {}
        self._kept: dict[str, Reading] = {}  # the constants, and the last slow readings

    def read(self, slow: bool) -> dict[str, Reading]:
        if slow:
            self._once.read(self._constants)
            self._once = Batch(self._card, [one for one in self._once.series if one.key in self._card.failures])
            self._kept = self._slow.read(self._constants.copy())
        return self._fast.read(self._kept.copy())


class Batch:
    """Series that are read together, each in the first way that the card has not refused."""

    def __init__(self, card: GuardedHandle, series: Iterable[Series]) -> None:
        self._card = card
        self._answered: set[str] = set()
        self._plan(series)

    def read(self, readings: dict[str, Reading]) -> dict[str, Reading]:
        """Adds to `readings`, and returns them."""
        refused = []
        for series, answer in zip(self.series, self._ask(), strict=True):
            key, name, label, source, ways = series
            if source.once_gone is not None:
                if not isinstance(answer, Exception):
                    self._answered.add(key)
                elif key in self._answered and code_of(answer) in _ABSENT:
                    answer = source.once_gone
            if answer is None or isinstance(answer, Exception):
                if answer is None or code_of(answer) in _ABSENT:
                    answer = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
                if self._card.refused(key, answer, len(ways)):
                    refused.append(series)
            elif source.lowest <= answer <= source.highest and answer != _NOT_AVAILABLE:
                store(readings, name, label, source.convert(answer))
        if refused:
            self._plan(self.series)
            Batch(self._card, refused).read(readings)
        return readings

    def _plan(self, series: Iterable[Series]) -> None:
        ways = [(one, self._card.way(one.key, one.ways)) for one in series]
        self.series = [one for kind in (Field, Call) for one, way in ways if isinstance(way, kind)]
        self._fields = [way for _, way in ways if isinstance(way, Field)]
        self._scoped_ids = [
            (_constant(f"FI_DEV_{field.name}"), scope) for field in self._fields for scope in field.scopes
        ]
        self._calls = [
            (getattr(pynvml, f"nvmlDeviceGet{way.function}"), tuple(map(_constant, way.arguments)), way.pick)
            for _, way in ways
            if isinstance(way, Call)
        ]

    def _ask(self) -> list[float | Exception | None]:
        """An answer for each series. None is a reading that the card lacks."""
        handle = self._card.handle
        answers: list[float | Exception | None]
        try:
            values = iter(pynvml.nvmlDeviceGetFieldValues(handle, self._scoped_ids) if self._fields else ())
            answers = [_sum(list(islice(values, len(field.scopes)))) for field in self._fields]
        except Exception as error:
            answers = [error.with_traceback(None)] * len(self._fields)
        for function, arguments, pick in self._calls:
            try:
                answer = function(handle, *arguments)
                answers.append(pick(answer) if pick else answer)
            except Exception as error:
                answers.append(error.with_traceback(None))
        return answers


def _constant(name: str | int) -> int:
    return name if isinstance(name, int) else getattr(pynvml, f"NVML_{name}")


def _sum(values: list[Any]) -> float | Exception | None:
    """Links that do not exist are left out. One that fails spoils the sum, since a counter must not dip."""
    numbers: list[float] = []
    for value in values:
        if not (code := value.nvmlReturn):
            numbers.append(unpack_field(value))
        elif code not in _ABSENT:
            error: Exception = pynvml.NVMLError(code)
            return error
    return sum(numbers) if numbers else None
