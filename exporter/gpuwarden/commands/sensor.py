"""`gpuwarden-sensor`: answers each line from execd with a report, until it says `quit`."""

import argparse
import os
import signal
import sys
import time
from collections.abc import Iterator

from gpuwarden import __version__
from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError
from gpuwarden.gridengine.offer import Offer, make_offer, refuse
from gpuwarden.gridengine.setup import setup_script
from gpuwarden.gridengine.values import render
from gpuwarden.host.clock import now
from gpuwarden.model import CRASHED, Fault, Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.watched_file import PolicyFile
from gpuwarden.sampling.supervisor import Supervisor
from gpuwarden.sharing.reservations import list_reservations
from gpuwarden.state.fatal_xids import FatalXids

PROGRAM = "gpuwarden-sensor"
ABOUT = f"""\
Tell Grid Engine about this host's CUDA and OpenCL devices, as a load sensor.

Run by hand, it waits for you: press Return for a report, and type `quit` or
Ctrl-D to end it. Grid Engine's execd talks to it in the same way.

  echo | {PROGRAM}           print one report
  {PROGRAM} --setup | sh     register it, as a Grid Engine manager"""


def main() -> int:
    options = _parser().parse_args()
    if not 0 < options.timeout <= 300:
        raise ConfigError("--collector.timeout: must be above 0 and at most 5m")
    if options.setup is None:
        _serve(PolicyFile(options.policy_file), options.timeout)
    else:
        _write(setup_script(options.setup, options.policy_file, options.timeout))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = arguments.Parser(
        prog=PROGRAM, description=ABOUT, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    about = "print a script that defines the complexes, sets the host's capacity and registers this program, or PROGRAM"
    parser.add_argument("--setup", nargs="?", const=sys.argv[0], metavar="PROGRAM", help=about)
    arguments.add_policy_option(parser)
    about = "how long the driver has to answer before no GPU is offered (default: 5s)"
    parser.add_argument(
        "--collector.timeout", dest="timeout", type=arguments.duration, default=5.0, metavar="DURATION", help=about
    )
    return parser


def _serve(policy: PolicyFile, timeout: float) -> None:
    # execd sets HOST to its own name for the host, which may be an alias or have a domain.
    host = os.environ.get("HOST") or os.uname().nodename
    known_fault, xids = None, FatalXids()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # each report rereads the policy anyway
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the driver's process is stopped gently
    if sys.stdin.isatty():
        print("Press Return for a report; type quit to end.", file=sys.stderr)
    with Supervisor(
        ReadingPlan(collectors=frozenset({"cuda", "opencl", "xid"}), utilization="all", timeout=timeout)
    ) as driver:
        for count in _requests():
            offer = _look(driver, xids, policy, timeout)
            if offer.fault and offer.fault != known_fault:
                print(f"{PROGRAM}: offering no GPU: {offer.fault.message}", file=sys.stderr)
            known_fault, report = offer.fault, render(host, offer)
            for _ in range(count):
                _write(report)


def _requests() -> Iterator[int]:
    """How many are waiting. execd does not wait for answers, so one sample serves all that piled up behind the last."""
    unfinished = b""
    while received := os.read(sys.stdin.fileno(), 65536):
        *lines, unfinished = (unfinished[:80] + received).split(b"\n")
        words = [line.strip().lower() for line in lines]
        if count := [*words, b"quit"].index(b"quit"):
            yield count
        if b"quit" in words:
            return


def _look(driver: Supervisor, xids: FatalXids, policy: PolicyFile, timeout: float) -> Offer:
    """Never fails: Grid Engine would go on scheduling by the last report of a sensor that has died."""
    snapshot = Snapshot(now())
    try:
        snapshot = xids.judged(driver.sample(probe_deadline=time.monotonic() + 2 * timeout))
        reserved = {reservation.uuid for reservation in list_reservations(own=True)}
        return make_offer(snapshot, policy.current(), reserved)
    except Exception as error:
        return refuse(snapshot, Fault(CRASHED, str(error) or repr(error)))


def _write(text: str) -> None:
    """In one piece, since execd takes half a line for a whole one. Unbuffered, so nothing is left to flush at exit."""
    data = text.encode()
    while data:
        data = data[os.write(sys.stdout.fileno(), data) :]
