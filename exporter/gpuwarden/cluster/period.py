"""The time that a report covers."""

import re
import time
from datetime import datetime, timedelta, tzinfo
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from gpuwarden.errors import ConfigError

HOUR, DAY = 3600, 86400
DEFAULT_WINDOW, LONGEST = 30 * DAY, 1830 * DAY


class Period(NamedTuple):
    """After `start`, up to and including `end`."""

    start: int
    end: int

    @property
    def seconds(self) -> int:
        return self.end - self.start

    def cut(self, times: "list[int] | range") -> "list[Period]":
        edges = self.start, *(time for time in times if self.start < time < self.end), self.end
        return [Period(*pair) for pair in pairwise(edges) if pair[0] < pair[1]]

    def times(self, most: int) -> range:
        """Evenly spaced, with the last at the end."""
        step = -(-self.seconds // most)
        return range(self.end - (self.seconds - 1) // step * step, self.end + 1, step)


def find_zone(name: str | None) -> tzinfo | None:
    """None is this host's own."""
    try:
        return ZoneInfo("UTC" if name.upper() in ("UTC", "Z") else name) if name else None
    except (KeyError, ValueError, OSError):
        raise ConfigError(f"{name!r} is not a time zone such as UTC or Europe/Paris") from None


def local(moment: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(moment, zone).astimezone(zone)


def choose_period(
    window: float | None = None,
    month: str | None = None,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    zone: tzinfo | None = None,
) -> Period:
    """It stops at the present."""
    now = int(time.time())
    if sum(choice is not None for choice in (window, month, start)) > 1 or (month is not None and end is not None):
        raise ConfigError("choose one of a window, a month and a start")
    if month is not None:
        first, last = _month(month, zone)
    else:
        last = now if end is None else _moment(end, zone)
        first = last - round(DEFAULT_WINDOW if window is None else window) if start is None else _moment(start, zone)
    if first >= now:
        raise ConfigError("the period must start before now")
    if not 0 < min(last, now) - first <= LONGEST or first < 0:
        raise ConfigError("the period must end after it starts, and be from 1 second to 5 years long")
    return Period(first, min(last, now))


def divisions(period: Period, zone: tzinfo | None) -> list[Period]:
    """For a chart: about 30 parts at most, which end on round local times."""
    steps = 60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY, 91 * DAY
    step = next(step for step in steps if period.seconds <= 32 * step)
    midnight = datetime.fromtimestamp(period.start, zone).replace(hour=0, minute=0, second=0)
    edges = (midnight + timedelta(seconds=passed) for passed in range(0, period.seconds + 2 * DAY, step))
    return period.cut(sorted({int(edge.timestamp()) for edge in edges}))


def _month(text: str, zone: tzinfo | None) -> tuple[int, int]:
    today, typed = datetime.now(zone), text.strip().lower()
    if typed in ("this", "last"):
        number = 12 * today.year + today.month - 1 - (typed == "last")
    elif match := re.fullmatch(r"(2[0-9]{3})[-/](0?[1-9]|1[0-2])", typed):
        number = 12 * int(match[1]) + int(match[2]) - 1
    else:
        raise ConfigError(f"{text!r} is not a month such as 2026-03, this or last")
    first, last = (int(datetime(n // 12, n % 12 + 1, 1, tzinfo=zone).timestamp()) for n in (number, number + 1))
    return first, last


def _moment(given: str | datetime, zone: tzinfo | None) -> int:
    try:
        moment = datetime.fromisoformat(str(given).strip().upper().replace("Z", "+00:00"))
        return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
    except (ValueError, OverflowError, OSError):
        raise ConfigError(f"{given!r} is not a time such as 2026-03-01 or 2026-03-01T14:00") from None
