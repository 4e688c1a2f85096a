"""`gpuwarden status`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from gpuwarden import cli
from gpuwarden.errors import ConfigError
from gpuwarden.status.screen import Screen

DEFAULT_WINDOW, MIN_WINDOW, MAX_WINDOW = 86400.0, 1.0, 366 * 86400.0


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print a JSON document instead of tables")
    add("--prometheus", metavar="URL", help="show the cluster that this Prometheus watches, instead of this host")
    add("--window", type=cli.duration, metavar="DURATION", help="how far back to count GPU-hours (default: 1d)")
    cli.add_policy_option(parser)


def main(options: Namespace) -> int:
    document, lines = (_host if options.prometheus is None else _clusters)(options, Screen.of_stdout())
    if options.json:
        import json  # the table need not wait for it

        lines = iter([json.dumps(document, indent=2)])
    text = "\n".join(lines)
    # A name may hold characters that the locale lacks.
    sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding, "replace"))
    return 0


# Each view imports its own source: a login node has no use for the driver, nor a GPU host for an HTTP client.


def _host(options: Namespace, screen: Screen) -> tuple[dict[str, Any], Iterator[str]]:
    from gpuwarden.allocation.look import look
    from gpuwarden.allocation.reservations import list_reservations
    from gpuwarden.driver import Needs
    from gpuwarden.policy import load_policy
    from gpuwarden.status.host import describe_host
    from gpuwarden.status.host_table import draw_host

    if options.window is not None:
        raise ConfigError("--window needs --prometheus")
    policy = load_policy(options.policy_file)
    snapshot = look(Needs(utilization="all", process_detail=True, exiting=True))
    document = describe_host(snapshot, policy, list_reservations(own=True))
    return document, draw_host(document, screen)


def _clusters(options: Namespace, screen: Screen) -> tuple[dict[str, Any], Iterator[str]]:
    from gpuwarden.status.cluster import describe_clusters
    from gpuwarden.status.cluster_table import draw_clusters
    from gpuwarden.status.prometheus import Prometheus

    window = DEFAULT_WINDOW if options.window is None else options.window
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        raise ConfigError("--window must be from 1s to 366d")
    document = describe_clusters(Prometheus(options.prometheus), window)
    return document, draw_clusters(document, screen)
