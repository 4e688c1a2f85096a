"""The `gpuwarden` command: finds the subcommand, and turns failures into a line and a status.

A subcommand is a module with `configure(parser)` and `main(options) -> int`. Only the one that runs is imported.
"""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from gpuwarden import __version__, units
from gpuwarden.errors import ConfigError, GpuwardenError

T = TypeVar("T")

COMMANDS = {
    "serve": ("serve.main", "run the Prometheus exporter"),
    "status": ("commands.status", "show the GPUs and who holds them"),
    "pick": ("commands.pick", "print the best GPU to take, for CUDA_VISIBLE_DEVICES"),
    "run": ("commands.run", "pick and reserve GPUs, and run a command on them"),
    "check": ("commands.check", "check that the compute mode is what a program needs"),
    "init": ("commands.init", "write out the rules, dashboards and example configuration"),
    "demo": ("demo.main", "run a simulated cluster under a real Prometheus and Alertmanager"),
}


class Parser(argparse.ArgumentParser):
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


duration, size = option_type(units.parse_duration), option_type(units.parse_size)


def add_policy_option(parser: argparse.ArgumentParser) -> None:
    about = "the policy (default: $GPUWARDEN_POLICY_FILE, or /etc/gpuwarden/policy.yml if it exists)"
    parser.add_argument("--policy.file", dest="policy_file", metavar="FILE", help=about)


def main() -> NoReturn:
    # Collecting garbage during the imports, and taking the interpreter down, would be a sixth of the time of `pick`.
    gc.set_threshold(30_000)
    os._exit(_run(sys.argv[1:]))


def _run(arguments: Sequence[str]) -> int:
    try:
        try:
            return _dispatch(arguments)
        finally:
            print(end="", flush=True)  # unlike sys.stdout.flush(), this allows for a closed stream
    except GpuwardenError as error:
        print(f"gpuwarden: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        _explain_usage(arguments)
    path, summary = COMMANDS[arguments[0]]
    command = importlib.import_module(f"gpuwarden.{path}")
    parser = Parser(prog=f"gpuwarden {arguments[0]}", description=f"{summary[0].upper()}{summary[1:]}.")
    parser.allow_abbrev = False
    command.configure(parser)
    status: int = command.main(parser.parse_args(arguments[1:]))
    return status


def _explain_usage(arguments: Sequence[str]) -> NoReturn:
    parser = Parser(prog="gpuwarden", description="Watch, pick and share NVIDIA GPUs.")
    parser.add_argument("--version", action="version", version=f"gpuwarden {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(arguments)
    parser.exit(ConfigError.exit_status, parser.format_help())
