"""`gpuwarden run`."""

import os
from argparse import REMAINDER, ArgumentParser, Namespace

from gpuwarden.commands import arguments, pick
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.launch.relay import NOT_STARTED, run_command
from gpuwarden.launch.tree import TimeLimit


class NotStarted(GpuwardenError):
    exit_status = NOT_STARTED  # 1 and 3 could be taken for the command's own


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND..."
    pick.configure(parser, formats=("uuid", "index"))
    add = parser.add_argument
    add(
        "--time-limit",
        type=arguments.duration,
        metavar="DURATION",
        help="then send SIGTERM to all that the command started",
    )
    add("--kill-after", type=arguments.duration, metavar="DURATION", help="send SIGKILL this much later (default: 2s)")
    add("command", nargs=REMAINDER, metavar="COMMAND", help="the program and its arguments")


def main(options: Namespace) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise ConfigError("no command to run, as in `gpuwarden run -- python train.py`")
    limit = _time_limit(options.time_limit, options.kill_after)
    try:
        os.environ.update(pick.pick_as_asked(options, take=True).environment)
        return run_command(command, limit)
    except ConfigError:
        raise
    except GpuwardenError as error:
        raise NotStarted(error) from None


def _time_limit(seconds: float | None, kill_after: float | None) -> TimeLimit | None:
    if seconds is None:
        if kill_after is not None:
            raise ConfigError("--kill-after needs --time-limit")
        return None
    if not seconds:
        raise ConfigError("a --time-limit of 0 would end the command at once; for no limit, leave the option out")
    return TimeLimit(seconds) if kill_after is None else TimeLimit(seconds, kill_after)
