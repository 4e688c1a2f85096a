import random
from datetime import datetime
from itertools import pairwise

import pytest

from gpuwarden.cluster.period import HOUR, choose_period, divisions, find_zone, local
from gpuwarden.errors import ConfigError

PARIS = find_zone("Europe/Paris")


def test_a_month_follows_its_zone_and_its_clock_change():
    march = choose_period(month="2024-03", zone=PARIS)
    assert march.seconds == (31 * 24 - 1) * HOUR
    assert march == choose_period(start="2024-03-01", end="2024-04-01", zone=PARIS)
    assert march == choose_period(start="2024-02-29t23:00z", end=datetime(2024, 4, 1), zone=PARIS)
    assert [local(day.start, PARIS).hour for day in divisions(march, PARIS)] == [0] * 31


def test_months_are_adjacent():
    assert choose_period(month="2023-12").end == choose_period(month="2024-1").start
    assert choose_period(month="LAST").end == choose_period(month="this").start


def test_any_text_gives_a_period_or_a_clear_error():
    chance, periods = random.Random(1), 0
    for _ in range(3000):
        text = list(chance.choice(["2024-03-01T14:00+01:00", "2024-03-01", "2024-03", "0001-01-01", "9999-12-31"]))
        for _ in range(chance.randrange(3)):
            text[chance.randrange(len(text))] = chance.choice("0123456789-:T \0\u0663")
        try:
            period = choose_period(**{chance.choice(["month", "start", "end"]): "".join(text)}, zone=PARIS)
        except ConfigError:
            continue
        parts, periods = divisions(period, PARIS), periods + 1
        assert (parts[0].start, parts[-1].end) == period and all(a.end == b.start for a, b in pairwise(parts))
    assert periods > 100


@pytest.mark.parametrize("name", ["Mars/Olympus", "Europe", "/etc/passwd", "\0"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(ConfigError):
        find_zone(name)
