"""Finds the rules that match, at a cost that does not grow with the number of names in a policy."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

_REMEMBERED = 16384  # more than the names on the fullest host


def is_pattern(glob: str) -> bool:
    return "*" in glob or "?" in glob or "[" in glob


class Matcher:
    """A set of rules is a number, with one bit for each rule."""

    def __init__(self, matches: Sequence[Mapping[str, Collection[str]]]) -> None:
        self._all = (1 << len(matches)) - 1
        self.parts: dict[str, _Part] = {}
        for position, match in enumerate(matches):
            for key, globs in match.items():
                if key not in self.parts:
                    self.parts[key] = _Part()
                self.parts[key].add(1 << position, globs)

    def find(self, names: Callable[[str], Iterable[str]], ignoring: Collection[str] = ()) -> int:
        """`names` gives what a key of `match` is held against."""
        found = self._all
        for key, part in self.parts.items():
            if key not in ignoring:
                passed = ~part.rules
                for name in filter(None, names(key)):
                    passed |= part.matching(name)
                found &= passed
        return found


class _Part:
    """All that the rules say under one key of `match`."""

    def __init__(self) -> None:
        self.rules = 0
        self._names: dict[str, int] = {}
        self._patterns: dict[str, int] = {}
        self.matching = lru_cache(_REMEMBERED)(self._matching)

    def add(self, rule: int, globs: Collection[str]) -> None:
        self.rules |= rule
        for glob in globs:
            table = self._patterns if is_pattern(glob) else self._names
            table[glob] = table.get(glob, 0) | rule

    def _matching(self, name: str) -> int:
        found = self._names.get(name, 0)
        for pattern, rules in self._patterns.items():
            if fnmatchcase(name, pattern):
                found |= rules
        return found
