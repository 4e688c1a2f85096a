"""Reads YAML configuration into settings that know where they came from, so every error names file, key and cause.

Scalars stay text until their reader says what they are: YAML's own guesses turn the user `no` into False.
"""

from collections.abc import Callable, Collection
from typing import NoReturn, TypeVar

import yaml

from gpuwarden.errors import ConfigError
from gpuwarden.text import printable

T = TypeVar("T")

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 50_000  # with aliases expanded
MAX_TEXT = 2**20  # characters, likewise

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times as fast, but a build of PyYAML may lack it
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_LONGEST_PART = 300  # of an error, which may quote a key or a value
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class Setting:
    """One value in a file. An empty value reads as an empty section or list."""

    def __init__(self, file: str, key: str, node: yaml.Node | None) -> None:
        self.file, self.key, self._node = file, key, node

    def fail(self, cause: str) -> NoReturn:
        line = f":{self._node.start_mark.line + 1}" if self._node else ""
        raise ConfigError(
            printable(": ".join(filter(None, (self.file + line, _shortened(self.key), _shortened(cause)))))
        )

    @property
    def empty(self) -> bool:
        return self._node is None or self._node.tag == _NULL

    @property
    def null(self) -> bool:
        """Whether it is spelt `null` or `~`, and not just left blank."""
        return self._node is not None and self.empty and bool(self._node.value)

    def section(self, known: Collection[str] | None = None) -> dict[str, "Setting"]:
        """The entries of a mapping. Given the `known` keys, letter case is ignored and any other key is an error."""
        if self.empty:
            return {}
        if not isinstance(self._node, yaml.MappingNode):
            self.fail("expected `key: value` pairs")
        merged: dict[str, Setting] = {}
        entries: dict[str, Setting] = {}
        for key_node, node in self._node.value:
            if key_node.tag == _MERGE:
                for source in Setting(self.file, self.key, node).items():
                    merged = source.section(known) | merged
                continue
            typed = Setting(self.file, self.key, key_node).text()
            name = typed if known is None else typed.lower().replace("-", "_")
            path = f"{self.key}.{typed}" if self.key else typed
            if known is not None and name not in known:
                Setting(self.file, path, key_node).fail(f"unknown key; expected one of {', '.join(known)}")
            if name in entries:
                Setting(self.file, path, key_node).fail("given twice")
            entries[name] = Setting(self.file, path, node)
        return merged | entries

    def items(self) -> list["Setting"]:
        """The entries of a list. A single value is a list of one."""
        if isinstance(self._node, yaml.SequenceNode):
            return [Setting(self.file, f"{self.key}[{n}]", node) for n, node in enumerate(self._node.value)]
        return [] if self.empty else [self]

    def text(self) -> str:
        if not isinstance(self._node, yaml.ScalarNode):
            self.fail("expected a single value")
        if self.empty:
            self.fail("has no value")
        return str(self._node.value)

    def parse(self, convert: Callable[[str], T]) -> T:
        """The text, through a function that raises ValueError with the cause."""
        text = self.text()
        try:
            return convert(text)
        except ValueError as error:
            self.fail(str(error))

    def choice(self, choices: Collection[str]) -> str:
        """One of `choices`, in any letter case."""
        typed = self.text()
        for choice in choices:
            if choice.lower() == typed.strip().lower().replace("-", "_"):
                return choice
        self.fail(f"{typed!r} is not one of {', '.join(choices)}")

    def flag(self) -> bool:
        return self.choice(("true", "false", "yes", "no", "on", "off")) in ("true", "yes", "on")


def load(file: str) -> Setting:
    try:
        with open(file, "rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{file}: larger than the limit of {MAX_BYTES // 1024} KiB")
        _check_shape(file, content)
        return Setting(file, "", yaml.compose(content, _LOADER))
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and can meet its own limit first
            raise ConfigError(f"{file}: {_TOO_DEEP}") from None
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        cause += ", such as a tab" if "cannot start any token" in cause else ""
        raise ConfigError(printable(f"{file}{line}: not valid YAML: {cause}")) from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"{file}: not UTF-8 text at position {error.position}: {error.reason}") from None


def _shortened(text: str) -> str:
    half = _LONGEST_PART // 2
    return text if len(text) <= _LONGEST_PART else f"{text[:half]}...{text[-half:]}"


def _check_shape(file: str, content: bytes) -> None:
    """Refuse deep nesting and alias bombs from the event stream, before anything recurses over them."""
    values = text = 0
    unfinished: list[tuple[str | None, int, int]] = []  # each open collection's anchor, and the totals before it
    sizes: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(content, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, values, text))
            sizes[event.anchor] = MAX_VALUES, 0  # an alias to a collection from inside it expands for ever
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, text_before = unfinished.pop()
            sizes[anchor] = values - values_before, text - text_before
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.ScalarEvent):
                sizes[event.anchor] = 1, len(event.value)
            more_values, more_text = sizes.get(event.anchor, (1, 0))
            values, text = values + more_values, text + more_text
        if len(unfinished) > MAX_DEPTH:
            raise ConfigError(f"{file}: {_TOO_DEEP}")
        if values > MAX_VALUES:
            raise ConfigError(f"{file}: more than the limit of {MAX_VALUES} values, with aliases expanded")
        if text > MAX_TEXT:
            raise ConfigError(f"{file}: more than the limit of {MAX_TEXT // 2**20} MiB of text, with aliases expanded")
