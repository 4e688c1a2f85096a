"""The two programs' entry points: they find the subcommand, and turn failures into a line and a status.

A subcommand is a module with `configure(parser)` and `main(options) -> int`. Only the one that runs is imported.
"""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from gpuwarden import __version__
from gpuwarden.commands.arguments import Parser
from gpuwarden.errors import ConfigError, GpuwardenError

COMMANDS = {
    "serve": "run the Prometheus exporter",
    "status": "show the GPUs and who holds them",
    "pick": "print the best GPU to take, for CUDA_VISIBLE_DEVICES",
    "run": "pick and reserve GPUs, and run a command on them",
    "check": "check that the compute mode is what a program needs",
    "health": "check that every GPU is fit for work, and say what to do if not",
    "init": "write out the rules, dashboards and example configuration",
    "demo": "run a simulated cluster under a real Prometheus and Alertmanager",
}


def main() -> NoReturn:
    # Collecting garbage during the imports, and taking the interpreter down, would be a sixth of the time of `pick`.
    gc.set_threshold(30_000)
    os._exit(_exit_status("gpuwarden", lambda: _dispatch(sys.argv[1:])))


def sensor() -> int:
    from gpuwarden.commands import sensor

    return _exit_status(sensor.PROGRAM, sensor.main)


def _exit_status(program: str, command: Callable[[], int]) -> int:
    try:
        try:
            return command()
        finally:
            print(end="", flush=True)  # unlike sys.stdout.flush(), this allows for a closed stream
    except GpuwardenError as error:
        print(f"{program}: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        _explain_usage(arguments)
    summary = COMMANDS[arguments[0]]
    command = importlib.import_module(f"gpuwarden.commands.{arguments[0]}")
    parser = Parser(prog=f"gpuwarden {arguments[0]}", description=f"{summary[0].upper()}{summary[1:]}.")
    parser.allow_abbrev = False
    command.configure(parser)
    status: int = command.main(parser.parse_args(arguments[1:]))
    return status


def _explain_usage(arguments: Sequence[str]) -> NoReturn:
    parser = Parser(prog="gpuwarden", description="Watch, pick and share NVIDIA GPUs.")
    parser.add_argument("--version", action="version", version=f"gpuwarden {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(arguments)
    parser.exit(ConfigError.exit_status, parser.format_help())
