"""The cached encoder writes what prometheus-client would."""

import random

from prometheus_client import generate_latest
from prometheus_client.metrics_core import Metric

from gpuwarden.metrics.declarations import SCOPES
from gpuwarden.metrics.exposition import Exposition
from support.rig import made_up

NAMES = "ada", 'a"b\\c', "\u6a21\u578b", "x y,z=}"


class Uncached:
    """Hands every family to the library afresh."""

    def __init__(self, state):
        self._subjects = Exposition().subjects(state)

    def collect(self):
        for scope in SCOPES:
            for metric in scope.metrics:
                name = f"gpuwarden_{metric.name}"
                family = Metric(name.removesuffix("_total"), metric.help, metric.type)
                for identity, subject in self._subjects[scope].items():
                    value = metric.read(subject)
                    for key, number in value.items() if isinstance(value, dict) else [((), value)]:
                        parts = *identity, *(key if isinstance(key, tuple) else [key])
                        if number is not None:
                            pairs = zip(scope.labels + metric.labels, parts, strict=True)
                            family.add_sample(name, {k: str(part) for k, part in pairs if part is not None}, number)
                if family.samples:
                    yield family


def families(page):
    """The library spells 1 as 1.0, and a family's series may come in any order. All else must match to the letter."""
    found = []
    for family in page.decode().split("# HELP ")[1:]:
        help, kind, *lines, end = family.split("\n")
        series = (line.rpartition(" ") for line in lines)
        found.append((help, kind, sorted((name, float(value)) for name, _, value in series), end))
    return found


def test_the_page_is_the_librarys_own_through_every_change(rig):
    chance, host = random.Random(3), rig({}, {"nvlinks": [1, 0]}, {"profile": "desktop"})
    for _ in range(40):
        index, mig = chance.randrange(3), chance.choice([None, None, [{}, {}]])
        processes = [
            made_up(pid, chance.choice(NAMES), command=chance.choice(NAMES), utilization=pid, gpu_instance=mig and 7)
            for pid in chance.sample(range(1, 9), chance.randrange(4))
        ]
        host.set(index, processes=processes, mig=mig, fail=chance.choice([None, None, None, 15]))
        host.advance(10)
        assert families(host.page()) == families(generate_latest(Uncached(host.state)))
