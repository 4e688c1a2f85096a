"""`gpuwarden health`."""

import sys
import time
from argparse import ArgumentParser, Namespace

from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError, DriverError
from gpuwarden.model import Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.supervisor import Supervisor
from gpuwarden.state.fatal_xids import FatalXids
from gpuwarden.views.as_json import as_json
from gpuwarden.views.health import draw_health, view_health

_SHARE_OF_TIMEOUT = 0.9  # the rest is for starting, printing and ending


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--expect-gpus", type=arguments.count, default=1, metavar="N", help="fail with fewer GPUs (default: 1)")
    add("--json", action="store_true", help="print a JSON document instead of lines")
    about = "how long the whole check may take (default: 5s)"
    add("--timeout", "--collector.timeout", type=arguments.duration, default=5.0, metavar="DURATION", help=about)


def main(options: Namespace) -> int:
    if not 0 < options.timeout <= 3600:
        raise ConfigError("--timeout: must be above 0 and at most 1h")
    snapshot = _look(_SHARE_OF_TIMEOUT * options.timeout)
    view = view_health(snapshot, options.expect_gpus)
    print(as_json(view) if options.json else "\n".join(draw_health(view)))
    for subject in () if options.json else view.not_checked:
        print(f"gpuwarden: not checked: {subject}", file=sys.stderr)
    return DriverError.exit_status if snapshot.fault else 0 if view.healthy else 1


def _look(seconds: float) -> Snapshot:
    """Through a child: a process with a thread that is stuck in the kernel cannot end, and its caller would wait."""
    deadline = time.monotonic() + seconds
    with Supervisor(ReadingPlan(collectors=frozenset({"cuda"}), timeout=seconds)) as driver:
        snapshot = driver.sample(probe_deadline=deadline)
        driver.let_go(grace=min(1.5, max(0.0, deadline - time.monotonic())))
    return FatalXids().judged(snapshot)
