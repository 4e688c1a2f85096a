"""Durations and sizes, as people type and read them."""

import re
import time
from typing import TYPE_CHECKING, TypeAlias

from gpuwarden.errors import ConfigError

if TYPE_CHECKING:
    from datetime import timedelta

Duration: TypeAlias = "float | str | timedelta"

MIB, GIB = 2**20, 2**30

_NUMBER = r"[0-9]{1,18}(?:\.[0-9]{1,18})?|\.[0-9]{1,18}"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_UNIT = "ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?"
_DURATION_PART = rf"({_NUMBER}) *({_UNIT})(?![a-z]),? *"
# Slurm's forms, less MM:SS, which people also read as hours and minutes.
_CLOCK = "([0-9]{1,6})-([0-9]{1,2})(?::([0-5]?[0-9])(?::([0-5]?[0-9]))?)?|()([0-9]{1,6}):([0-5]?[0-9]):([0-5]?[0-9])"
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("i", 1024), ("", 1024))
}


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `300ms`, `1h30m`, `2 hours`, or Slurm's `01:30:00` and `1-12:00:00`."""
    typed = text.strip().lower()
    if re.fullmatch(_NUMBER, typed):
        return float(typed)
    if clock := re.fullmatch(_CLOCK, typed):
        fields = clock.groups()[:4] if clock[1] else clock.groups()[4:]
        return float(sum(int(part or 0) * _SECONDS[unit] for part, unit in zip(fields, "dhms", strict=True)))
    if re.fullmatch("[0-9]{1,2}:[0-5][0-9]", typed):
        raise ConfigError(f"{text!r} is not a duration: write {typed}:00 for hours, or 0:{typed} for minutes")
    if not re.fullmatch(f"(?:{_DURATION_PART})+", typed):
        raise ConfigError(f"{text!r} is not a duration such as 90, 300ms, 90s, 1h30m or 2d")
    parts = re.findall(_DURATION_PART, typed)
    return sum(float(number) * _SECONDS[unit if unit == "ms" else unit[0]] for number, unit in parts)


def as_seconds(name: str, value: Duration) -> float:
    """An argument of the Python API."""
    if isinstance(value, str):
        return parse_duration(value)
    seconds = value.total_seconds() if hasattr(value, "total_seconds") else value
    if not isinstance(seconds, int | float) or not 0 <= seconds < float("inf"):
        raise ConfigError(f"{name}: {value!r} is not a finite duration from 0 up")
    return float(seconds)


def parse_capability(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,2})(?:\.([0-9]))?", text.strip())) or int(match[1]) > 29:
        raise ConfigError(f"{text!r} is not a compute capability such as 8.0")
    return int(match[1]), int(match[2] or 0)


def parse_size(text: str) -> int:
    """Bytes, from `10GiB`, `10GB` or `512MiB`. A bare `G` is binary, as in Slurm and Grid Engine."""
    match = re.fullmatch(rf"({_NUMBER}) *([a-z]*)", text.strip().lower())
    if not match or match[2] not in _BYTES:
        raise ConfigError(f"{text!r} is not a size such as 10GiB, 10GB or 512MiB")
    return round(float(match[1]) * _BYTES[match[2]])


def parse_memory(text: str) -> int:
    """A size of GPU memory. Whoever writes 20000 means MiB, as nvidia-smi shows, and nobody means so few bytes."""
    size = parse_size(text)
    if not text.strip()[-1].isalpha() and float(text) and size < MIB:
        raise ConfigError(f"{text!r} needs a unit, as in {text.strip()}{'GiB' if size < 100 else 'MiB'}")
    return size


def format_time(unix_time: float) -> str:
    """Local time, with the date unless it is today's."""
    then = time.localtime(unix_time)
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%b %d %H:%M", then)


def format_duration(seconds: float) -> str:
    """The two largest units, as `3d4h` or `12m`."""
    if seconds < 60:
        return f"{seconds:.3g}s" if seconds < 10 else f"{int(seconds)}s"
    large, small = ("d", "h") if seconds >= 86400 else ("h", "m") if seconds >= 3600 else ("m", "s")
    count, rest = divmod(seconds, _SECONDS[large])
    remainder = int(rest // _SECONDS[small])
    return f"{int(count)}{large}" + (f"{remainder}{small}" if remainder else "")


def format_size(size: float) -> str:
    return f"{size / GIB:.1f}GiB" if size >= GIB else f"{size / MIB:.0f}MiB"
