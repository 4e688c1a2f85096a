"""The two programs' entry points: they find the subcommand, and turn failures into a line and a status.

Only the subcommand that runs is imported.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from gpuwarden import __version__
from gpuwarden.commands.arguments import Parser
from gpuwarden.commands.catalog import COMMANDS, parser_of
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.streams import fill_closed, set_stdout_encoding, write_notice

EXAMPLES = """
gpuwarden status --watch
gpuwarden run --free --wait -- python train.py
gpuwarden reserve --for 4h --note "demo at five"
"""


def main() -> NoReturn:
    # Collecting garbage during the imports, and taking the interpreter down, would be a sixth of the time of `pick`.
    gc.set_threshold(30_000)
    os._exit(_exit_status("gpuwarden", lambda: _dispatch(sys.argv[1:])))


def sensor() -> int:
    from gpuwarden.commands import sensor

    return _exit_status(sensor.PROGRAM, sensor.main)


def _exit_status(program: str, command: Callable[[], int]) -> int:
    fill_closed()
    set_stdout_encoding()
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()
    except GpuwardenError as error:
        write_notice(f"{program}: {error}\n")
        return error.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:  # such as a full disk under stdout
        write_notice(f"{program}: {error}\n")
        return 1


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        _explain_usage(arguments)
    command, parser = parser_of(arguments[0])
    status: int = command.main(parser.parse_args(arguments[1:]))
    return status


def _explain_usage(arguments: Sequence[str]) -> NoReturn:
    parser = Parser(prog="gpuwarden", description="Watch, pick and share NVIDIA GPUs.")
    parser.examples = EXAMPLES
    parser.add_argument("--version", action="version", version=f"gpuwarden {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(arguments)
    parser.exit(ConfigError.exit_status, parser.format_help())
