import random
from contextlib import suppress

import pytest

from gpuwarden.errors import ConfigError
from gpuwarden.units import GIB, MIB, format_duration, parse_duration, parse_memory, parse_size


@pytest.mark.parametrize(
    "text, seconds",
    sorted(
        {"90": 90, "300ms": 0.3, "90s": 90, "1h30m": 5400, "2d": 172800, " 1.5H ": 5400, "1h 30m": 5400}.items()
        | {"90min": 5400, "2 hours": 7200, "1 day, 3 hrs": 97200, "5 secs": 5, "1m30s": 90}.items()
        | {"01:30:00": 5400, "1-12:00:00": 129600, "2-0": 172800, "1-01:30": 91800}.items()
    ),
)
def test_durations(text, seconds):
    assert parse_duration(text) == pytest.approx(seconds)


@pytest.mark.parametrize(
    "text, size", {"10GiB": 10 * GIB, "10GB": 10**10, "512mib": 512 * MIB, "1.5 G": 1536 * MIB, "7": 7}.items()
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("parse", [parse_duration, parse_size])
@pytest.mark.parametrize(
    "text",
    ["", "-1", "inf", "nan", "1e9", "1h30", "1:61:00", "2 months", "1:30", "10 parsecs", "9" * 400, "1h" * 40 + "!"],
)
def test_nonsense_is_refused(parse, text):
    with pytest.raises(ConfigError):
        parse(text)


def test_a_small_size_of_memory_needs_a_unit():
    assert [parse_memory(text) for text in ("0", "500B", "1GiB", "20000000000")] == [0, 500, GIB, 2 * 10**10]
    for text in "20000", "1000", "0.2":
        with pytest.raises(ConfigError, match="needs a unit"):
            parse_memory(text)


def test_a_formatted_duration_reads_back_within_its_smaller_unit():
    chance = random.Random(4)
    for _ in range(2000):
        seconds = 10 ** chance.uniform(-1, 8)
        assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.1)


@pytest.mark.parametrize("parse", [parse_duration, parse_size])
def test_any_text_gives_a_finite_number_or_a_clear_error(parse):
    chance, values = random.Random(5), []
    for _ in range(5000):
        with suppress(ConfigError):
            values.append(parse("".join(chance.choices("0123456789.. -smhdgibe:\u0663", k=chance.randrange(7)))))
    assert values and all(0 <= value < 1e20 for value in values)
