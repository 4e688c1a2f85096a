"""`gpuwarden enforce`: its options, and start-up."""

import os
import shutil
import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from gpuwarden import __version__
from gpuwarden.commands import arguments, prometheus_options
from gpuwarden.enforce import loop
from gpuwarden.enforce.cases import Domain
from gpuwarden.enforce.enforcer import Enforcer
from gpuwarden.enforce.events import EventLog
from gpuwarden.enforce.local.arrivals import Arrivals
from gpuwarden.enforce.local.host import PLAN, LocalHost, require_real_processes
from gpuwarden.enforce.slurm.cluster import SlurmCluster
from gpuwarden.enforce.slurm.commands import PROGRAMS
from gpuwarden.enforce.slurm.readings import read_jobs
from gpuwarden.enforce.trusted_policy import trusted
from gpuwarden.errors import ConfigError
from gpuwarden.host.enforcer_reports import Report
from gpuwarden.host.machine import Machine
from gpuwarden.policy.limits import Policy
from gpuwarden.policy.watched_file import PolicyFile
from gpuwarden.sampling.source import open_machine
from gpuwarden.sampling.supervisor import Supervisor
from gpuwarden.stopping import stop_at_signals

EXAMPLES = """
gpuwarden enforce --dry-run
gpuwarden enforce --prometheus http://localhost:9090
"""
_SHORTEST = 0.05
_LONGEST_LOCAL = 10  # the driver remembers a process's work for 14 seconds
_LONGEST_SLURM = 60


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--dry-run", action="store_true", help="log what would be done, and warn and end no one")
    arguments.add_policy_option(parser)
    about = "between rounds (default: 10s, or 30s for Slurm)"
    add("--collector.interval", dest="interval", type=arguments.duration, metavar="DURATION", help=about)
    add("--max-endings", type=arguments.count, default=3, metavar="N", help="in any hour (default: 3)")
    add = parser.add_argument_group("Slurm").add_argument
    add(
        "--prometheus",
        metavar="URL",
        help="cancel the idle jobs that it shows, instead of ending this host's processes",
    )
    add("--cluster", metavar="NAME", help="the `cluster` label of this Slurm's nodes, if Prometheus has several")
    add("--web.listen-address", dest="address", help="for the enforcer's metrics (default: 127.0.0.1:10401)")
    add("--web.config.file", dest="web_file", metavar="FILE", help="TLS and passwords, as for `serve`")
    prometheus_options.add_access(parser)


def main(options: Namespace) -> int:
    slurm = options.prometheus is not None
    if not slurm and (options.cluster is not None or options.address or options.web_file):
        raise ConfigError("--cluster and --web.* need --prometheus; on a GPU host, the exporter serves the metrics")
    interval = (30 if slurm else 10) if options.interval is None else options.interval
    if not _SHORTEST <= interval <= (longest := _LONGEST_SLURM if slurm else _LONGEST_LOCAL):
        raise ConfigError(f"--collector.interval: must be between 50ms and {longest}s, so that no work goes unseen")
    file = PolicyFile(options.policy_file)
    policy: Callable[[], Policy] = file.current if options.dry_run else lambda: trusted(file.current())
    first_policy = policy()
    machine = Machine() if slurm else open_machine()
    log = EventLog(partial(print, flush=True), machine.now, options.dry_run)
    stop_at_signals()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the policy is read again in every round
    with ExitStack() as stack:
        domain, publish = _slurm(options, machine, stack) if slurm else _local(log, machine, interval, stack)
        _log_start(log, first_policy, "slurm" if slurm else "local")
        loop.run(Enforcer(domain, policy, machine.now, log, options.max_endings), interval, publish)
    return 0


def _local(
    log: EventLog, machine: Machine, interval: float, stack: ExitStack
) -> tuple[Domain, Callable[[Report], None]]:
    if not log.dry_run:
        require_real_processes(machine)
    folder = machine.state_directory()
    arrivals = Arrivals(folder and os.path.join(folder, "enforce"), lambda why: log.write("trouble", why=why))
    stack.callback(arrivals.close)
    driver = stack.enter_context(Supervisor(PLAN))
    report = stack.enter_context(closing(loop.ReportFile(log, interval)))
    return LocalHost(driver.sample, arrivals, log.dry_run), report.publish


def _slurm(options: Namespace, machine: Machine, stack: ExitStack) -> tuple[Domain, Callable[[Report], None]]:
    prometheus = prometheus_options.connect(options)
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        raise ConfigError(f"--prometheus needs Slurm's commands, and {missing[0]} is not on the PATH")
    page = stack.enter_context(closing(loop.MetricsPage(options.address or "127.0.0.1:10401", options.web_file)))
    return SlurmCluster(partial(read_jobs, prometheus, options.cluster), machine.now), page.publish


def _log_start(log: EventLog, policy: Policy, mode: str) -> None:
    log.write("started", version=__version__, mode=mode, policy=policy.file)
    if not policy.ends_any:
        log.write("trouble", why="the policy nowhere says `on_runaway: end`, so nothing will be warned or ended")
    try:
        trusted(policy)
    except ConfigError as error:
        log.write("trouble", why=f"only a dry run accepts {error}")
