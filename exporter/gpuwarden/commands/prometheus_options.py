"""The options of the commands that ask Prometheus."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from gpuwarden.commands import arguments

if TYPE_CHECKING:
    from gpuwarden.cluster.prometheus import PrometheusClient


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument("--cluster", metavar="NAME", help="only hosts with this `cluster` label (default: all)")
    parser.add_argument("--prometheus", metavar="URL", help="where to ask (default: $GPUWARDEN_PROMETHEUS_URL)")
    add_access(parser)


def add_access(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("access to Prometheus").add_argument
    for name, metavar, about in (
        ("password_file", "FILE", "the password of the user in the URL"),
        ("token_file", "FILE", "a bearer token"),
        ("tenant", "NAME", "the X-Scope-OrgID header of Mimir and Cortex"),
    ):
        about += f" (default: $GPUWARDEN_PROMETHEUS_{name.upper()})"
        add(f"--prometheus.{name.replace('_', '-')}", dest=name, metavar=metavar, help=about)
    about = "the longest wait for one query (default: %(default)s)"
    add("--prometheus.timeout", dest="deadline", type=arguments.duration, default="1m", metavar="DURATION", help=about)


def connect(options: Namespace) -> "PrometheusClient":
    from gpuwarden.cluster.connection import connect  # `status` on a GPU host has no use for an HTTP client

    return connect(options.prometheus, options.password_file, options.token_file, options.tenant, options.deadline)
