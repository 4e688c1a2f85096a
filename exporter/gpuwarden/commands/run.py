"""`gpuwarden run`."""

import os
import signal
from argparse import REMAINDER, ArgumentParser, Namespace

from gpuwarden.commands import arguments, pick
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.launch.relay import NOT_STARTED, end_like, run_command
from gpuwarden.launch.tree import Member, TimeLimit
from gpuwarden.sharing.picking import Pick, Terms
from gpuwarden.streams import say

EXAMPLES = """
gpuwarden run -- python train.py
gpuwarden run --free --wait --time-limit 8h -- python train.py
gpuwarden run -n 4 --model h100 --wait 2h -- torchrun --nproc-per-node 4 train.py
"""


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
        help="then end the command and all that it started, with SIGTERM first",
    )
    add("--kill-after", type=arguments.duration, metavar="DURATION", help="send SIGKILL this much later (default: 30s)")
    add("command", nargs=REMAINDER, metavar="COMMAND", help="the program and its arguments")


def main(options: Namespace) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise ConfigError("no command to run, as in `gpuwarden run -- python train.py`")
    limit = _time_limit(options.time_limit, options.kill_after)
    try:
        return end_like(_run(pick.pick_as_asked(options, Terms(take=True)), command, limit))
    except KeyboardInterrupt:  # while it waits, as later, Ctrl-C must also end a shell's loop of jobs
        return end_like(-signal.SIGINT)
    except ConfigError:
        raise
    except GpuwardenError as error:
        raise NotStarted(error) from None


def _run(picked: Pick, command: list[str], limit: TimeLimit | None) -> int:
    def leave(work: list[Member]) -> None:
        from gpuwarden.sharing.keepers import keep_for

        assert picked.hold
        keep_for(picked.hold, work)

    os.environ.update(picked.environment)
    if not os.isatty(2):
        return run_command(command, limit, leave)
    from gpuwarden.sharing.meter import Meter

    devices = [candidate.device for candidate in picked.chosen]
    say(f"running on {', '.join(f'{device.label} ({device.gpu.name})' for device in devices)}")
    meter = Meter([device.uuid for device in devices])
    status = run_command(command, limit, leave)
    alone = all(candidate.free for candidate in picked.chosen)
    say(meter.summary() + ("" if alone else " (with the GPU's other jobs)"))
    return status


def _time_limit(seconds: float | None, kill_after: float | None) -> TimeLimit | None:
    if seconds is None:
        if kill_after is not None:
            raise ConfigError("--kill-after needs --time-limit")
        return None
    if not seconds:
        raise ConfigError("a --time-limit of 0 would end the command at once; for no limit, leave the option out")
    return TimeLimit(seconds) if kill_after is None else TimeLimit(seconds, kill_after)
