"""`gpuwarden status`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError
from gpuwarden.views.screen import Screen

DEFAULT_WINDOW, MIN_WINDOW, MAX_WINDOW = 86400.0, 1.0, 366 * 86400.0


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print a JSON document instead of tables")
    add("--prometheus", metavar="URL", help="show the cluster that this Prometheus watches, instead of this host")
    add("--window", type=arguments.duration, metavar="DURATION", help="how far back to count GPU-hours (default: 1d)")
    arguments.add_policy_option(parser)


def main(options: Namespace) -> int:
    view, lines = (_host if options.prometheus is None else _clusters)(options, Screen.of_stdout())
    if options.json:
        from gpuwarden.views.as_json import as_json  # the table need not wait for it

        lines = iter([as_json(view)])
    text = "\n".join(lines)
    # A name may hold characters that the locale lacks.
    sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding, "replace"))
    return 0


# Each view imports its own source: a login node has no use for the driver, nor a GPU host for an HTTP client.


def _host(options: Namespace, screen: Screen) -> tuple[object, Iterator[str]]:
    from gpuwarden.nvidia.plan import ReadingPlan
    from gpuwarden.policy.file import load_policy
    from gpuwarden.sampling.look import look
    from gpuwarden.sharing.reservations import list_reservations
    from gpuwarden.views.host import view_host
    from gpuwarden.views.host_table import draw_host

    if options.window is not None:
        raise ConfigError("--window needs --prometheus")
    policy = load_policy(options.policy_file)
    snapshot = look(ReadingPlan(utilization="all", process_detail=True, exiting=True))
    view = view_host(snapshot, policy, list_reservations(own=True))
    return view, draw_host(view, screen)


def _clusters(options: Namespace, screen: Screen) -> tuple[object, Iterator[str]]:
    from gpuwarden.cluster.prometheus import PrometheusClient
    from gpuwarden.views.cluster import view_clusters
    from gpuwarden.views.cluster_table import draw_clusters

    window = DEFAULT_WINDOW if options.window is None else options.window
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        raise ConfigError("--window must be from 1s to 366d")
    view = view_clusters(PrometheusClient(options.prometheus), window)
    return view, draw_clusters(view, screen)
