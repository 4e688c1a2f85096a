"""`gpuwarden serve`: its options, and start-up."""

import argparse
from contextlib import closing

from gpuwarden import __version__
from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError
from gpuwarden.nvidia.plan import COLLECTORS, DEFAULT_COLLECTORS, EXPORTER_PLAN
from gpuwarden.policy.file import load_policy
from gpuwarden.sampling.source import open_machine
from gpuwarden.sampling.supervisor import Supervisor
from gpuwarden.stopping import catch_requests

_SHORTEST, _LONGEST = 0.05, 3600
_LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
_LEVELS = "debug", "info", "warn", "warning", "error"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--web.listen-address", dest="address", default="127.0.0.1:10400", help="default: %(default)s")
    add("--web.config.file", dest="web_file", metavar="FILE", help="TLS and passwords, in exporter-toolkit's format")
    add(
        "--collector.interval",
        dest="interval",
        type=arguments.duration,
        default=10,
        help="between samples (default: 10s)",
    )
    add("--collector.timeout", dest="timeout", type=arguments.duration, default=5, help="for one sample (default: 5s)")
    arguments.add_policy_option(parser)
    add(
        "--state.directory",
        dest="state_directory",
        metavar="DIR",
        help="keeps clocks and counters over a restart; '' for none (default: $STATE_DIRECTORY, else"
        " gpuwarden under $XDG_STATE_HOME or ~/.local/state)",
    )
    add("--log.level", dest="level", type=str.lower, choices=_LEVELS, default="info", help="default: info")
    group = parser.add_argument_group("collectors")
    for name, subject in COLLECTORS.items():
        on = name in DEFAULT_COLLECTORS
        about = f"{subject} ({'on' if on else 'off'} by default)"
        group.add_argument(f"--collector.{name}", action=argparse.BooleanOptionalAction, dest=name, help=about)
        parser.set_defaults(**{name: on})


def main(options: argparse.Namespace) -> int:
    for name in ("interval", "timeout"):
        if not _SHORTEST <= getattr(options, name) <= _LONGEST:
            raise ConfigError(f"--collector.{name}: must be between 50ms and 1h")
    collectors = frozenset(name for name in COLLECTORS if getattr(options, name))
    plan = EXPORTER_PLAN._replace(
        collectors=collectors, hand_overs=True, interval=options.interval, timeout=options.timeout
    )
    signals = catch_requests()
    with Supervisor(plan) as driver:
        # The driver process starts up while this one does, so the remaining imports come after it.
        driver.request(brief=True)
        import logging

        from gpuwarden.daemon.change_log import log
        from gpuwarden.daemon.log_handler import LogHandler
        from gpuwarden.daemon.loop import SamplingLoop
        from gpuwarden.daemon.state_keeper import StateKeeper
        from gpuwarden.web import Server

        logging.basicConfig(level=options.level.upper(), format=_LOG_FORMAT, handlers=[LogHandler()])
        policy = load_policy(options.policy_file)
        with closing(Server(options.address, options.web_file)) as server:
            port = server.url.rpartition(":")[2]
            hint = f"; only this host can connect (--web.listen-address=:{port} opens it to the network)"
            log.info("gpuwarden %s serves %s/metrics%s", __version__, server.url, hint if server.loopback_only else "")
            log.info("policy: %s", policy.file or "the built-in defaults")
            machine = open_machine()
            folder = machine.state_directory() if options.state_directory is None else options.state_directory
            with closing(StateKeeper(folder, machine.now)) as keeper:
                SamplingLoop(plan, driver, server, keeper, policy, options.policy_file).run(signals)
    return 0
