"""`gpuwarden status`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial

from gpuwarden.commands import arguments, prometheus_options
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.text import printable
from gpuwarden.views.screen import RED, Screen

DEFAULT_WINDOW, MIN_WINDOW, MAX_WINDOW = 86400.0, 1.0, 366 * 86400.0
EXAMPLES = """
gpuwarden status --watch
gpuwarden status --hosts node1,node2,node3
gpuwarden status --prometheus http://localhost:9090 --window 7d
"""

Draw = Callable[[Screen], Iterable[str]]
# Look after look: the view and what draws it, or a failure that may pass.
Views = Generator[tuple[object, Draw] | GpuwardenError, None, None]


def configure(parser: ArgumentParser) -> None:
    add, form = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    form("--json", action="store_true", help="print a JSON document instead of tables")
    form("--watch", action="store_true", help="keep the view up to date, until q is pressed")
    add(
        "--interval",
        type=arguments.duration,
        metavar="DURATION",
        help="for --watch (default: 2s, or 10s for many hosts)",
    )
    source = parser.add_mutually_exclusive_group().add_argument
    source("--hosts", metavar="A,B", help="show these hosts, from their exporters, instead of this one")
    about = "show the cluster that this Prometheus watches, instead of this host (default: $GPUWARDEN_PROMETHEUS_URL)"
    source("--prometheus", metavar="URL", nargs="?", const="", help=about)
    prometheus_options.add_access(parser)
    add("--window", type=arguments.duration, metavar="DURATION", help="how far back to count GPU-hours (default: 1d)")
    arguments.add_policy_option(parser)


def main(options: Namespace) -> int:
    if options.window is not None and options.prometheus is None:
        raise ConfigError("--window needs --prometheus")
    if options.interval is not None and not (options.watch and 0.1 <= options.interval <= 3600):
        raise ConfigError("--interval needs --watch, and must be from 100ms to 1h")
    if options.watch and (not sys.stdout.isatty() or os.environ.get("TERM") == "dumb"):
        raise ConfigError("--watch needs a terminal")
    source = _clusters if options.prometheus is not None else _lab if options.hosts is not None else _host
    options.interval = options.interval or (2.0 if source is _host else 10.0)
    with closing(source(options)) as views:
        if options.watch:
            from gpuwarden.views.live import show_live

            show_live(lambda: _drawing(next(views)), options.interval)
        elif isinstance(found := next(views), GpuwardenError):
            raise found
        elif options.json:
            from gpuwarden.views.as_json import as_json  # the table need not wait for it

            print(as_json(found[0]))
        else:
            print("\n".join(found[1](Screen.of_stdout())))
    return 0


def _drawing(found: tuple[object, Draw] | GpuwardenError) -> Draw:
    if isinstance(found, GpuwardenError):
        return lambda screen: [screen.paragraph(printable(str(found)), RED)]
    return found[1]


# Each view imports its own source: a login node has no use for the driver, nor a GPU host for an HTTP client.


def _host(options: Namespace) -> Views:
    from gpuwarden.nvidia.plan import ReadingPlan
    from gpuwarden.policy.file import load_policy
    from gpuwarden.sampling.look import keep_looking, look, working
    from gpuwarden.sharing import board
    from gpuwarden.sharing.reservations import reservations_in
    from gpuwarden.sharing.tickets import tickets_in
    from gpuwarden.views.history import History
    from gpuwarden.views.host import HostView, view_host
    from gpuwarden.views.host_table import draw_host

    def draw_with_history(view: HostView, screen: Screen) -> Iterator[str]:
        yield from (*draw_host(view, screen), "", *history.draw(screen))

    policy, history = load_policy(options.policy_file), History()
    plan = ReadingPlan(utilization="all", process_detail=True, spot=options.watch, exiting=not options.watch)
    with closing(keep_looking(plan) if options.watch else (look(plan) for _ in range(1))) as snapshots:
        for snapshot in snapshots:
            posts = board.glance()
            try:
                view = view_host(working(snapshot), policy, reservations_in(posts), tickets_in(posts), scripts=True)
            except GpuwardenError as error:
                yield error
            else:
                history.add(view)
                yield view, partial(draw_with_history if options.watch else draw_host, view)


def _lab(options: Namespace) -> Views:
    from gpuwarden.cluster.exporters import read_exporters
    from gpuwarden.views.lab import METRICS, LabView, draw_lab, view_remote

    hosts = list(dict.fromkeys(options.hosts.replace(",", " ").split()))
    while True:
        view = LabView([view_remote(*answer) for answer in read_exporters(hosts, METRICS)])
        yield view, partial(draw_lab, view)


def _clusters(options: Namespace) -> Views:
    from gpuwarden.cluster.prometheus import PrometheusError
    from gpuwarden.views.cluster import view_clusters
    from gpuwarden.views.cluster_table import draw_clusters

    window = DEFAULT_WINDOW if options.window is None else options.window
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        raise ConfigError("--window must be from 1s to 366d")
    prometheus = prometheus_options.connect(options)
    while True:
        try:
            view = view_clusters(prometheus, window)
        except PrometheusError as error:
            yield error
        else:
            yield view, partial(draw_clusters, view)
