"""What the commands' options have in common."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from gpuwarden import units
from gpuwarden.errors import ConfigError

T = TypeVar("T")


class Parser(argparse.ArgumentParser):
    examples = ""

    def __init__(self, **options: Any) -> None:
        self._help_formatter = options.pop("formatter_class", argparse.HelpFormatter)
        # Each option is tried on a formatter. With no width, that asks the terminal, and imports shutil to do so.
        super().__init__(**options, formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80))

    def format_help(self) -> str:
        self.formatter_class = self._help_formatter
        lines = "".join(f"  {line}\n" for line in self.examples.strip().splitlines())
        return super().format_help() + (lines and f"\nexamples:\n{lines}")

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message} (see `{self.prog} --help`)")


def option_type(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Let argparse show the reason that `parse` gives, which it hides for a plain ValueError."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except ConfigError as error:
            raise argparse.ArgumentTypeError(error) from None

    return convert


def _parse_count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9 or int(text) < 1:
        raise ConfigError(f"{text!r} is not a whole number from 1 up")
    return int(text)


count = option_type(_parse_count)
duration, size = option_type(units.parse_duration), option_type(units.parse_memory)
capability = option_type(units.parse_capability)


def add_policy_option(parser: argparse.ArgumentParser) -> None:
    about = "the policy (default: $GPUWARDEN_POLICY_FILE, or /etc/gpuwarden/policy.yml if it exists)"
    parser.add_argument("--policy.file", dest="policy_file", metavar="FILE", help=about)
