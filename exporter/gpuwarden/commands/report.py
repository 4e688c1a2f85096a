"""`gpuwarden report`."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from gpuwarden.cluster.period import choose_period, find_zone
from gpuwarden.cluster.usage import Progress
from gpuwarden.commands import arguments, prometheus_options
from gpuwarden.streams import say, set_stdout_encoding, write_notice
from gpuwarden.views.as_json import as_json
from gpuwarden.views.report import GROUPINGS, view_report
from gpuwarden.views.report_html import as_html
from gpuwarden.views.report_table import as_csv, coverage_warning, draw_report
from gpuwarden.views.screen import Screen

EXAMPLES = """
gpuwarden report --window 7d
gpuwarden report --month last --by account --format csv > bill.csv
gpuwarden report --from 2026-01-01 --to 2026-04-01 --timezone Europe/Paris --format html > quarter.html
"""
_PATIENCE = 2  # seconds before progress is shown


def configure(parser: ArgumentParser) -> None:
    add, period = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--by", type=str.lower, choices=GROUPINGS, default="user", help="what a row is (default: user)")
    period("--window", type=arguments.duration, metavar="DURATION", help="so long, up to now (default: 30d)")
    period("--month", metavar="MONTH", help="a calendar month: as 2026-03, this or last")
    period("--from", dest="start", metavar="TIME", help="the start: as 2026-03-01 or 2026-03-01T14:00")
    add("--to", dest="end", metavar="TIME", help="the end; a date means the midnight that begins it (default: now)")
    add("--timezone", metavar="ZONE", help="as UTC or Europe/Paris (default: this host's)")
    add("--format", type=str.lower, choices=("table", "csv", "json", "html"), default="table", help="(default: table)")
    add("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    prometheus_options.add_source(parser)


def main(options: Namespace) -> int:
    zone = find_zone(options.timezone)
    period = choose_period(options.window, options.month, options.start, options.end, zone)
    prometheus, form = prometheus_options.connect(options), options.format
    with _progress() as progress:
        report = view_report(prometheus, period, options.by, zone, options.cluster, progress, history=form == "html")
    if form == "table":
        print("\n".join(draw_report(report, Screen.of_stdout())))
        return 0
    set_stdout_encoding("utf-8")  # it is a file, whatever the locale
    print({"csv": as_csv, "json": as_json, "html": as_html}[form](report))
    if form == "csv" and (warning := coverage_warning(report)):  # which has no place for it
        say(warning)
    return 0


@contextmanager
def _progress() -> Iterator[Progress]:
    """A terminal gets one line, which is wiped at the end. A log gets a line now and then."""
    terminal = sys.stderr.isatty()
    due = time.monotonic() + (_PATIENCE if terminal else 5 * _PATIENCE)

    def show(answered: int, asked: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + (0.1 if terminal else 5 * _PATIENCE)
            line = f"gpuwarden: reading from Prometheus, {answered} of {asked} queries"
            write_notice(f"\r{line}" if terminal else f"{line}\n")

    try:
        yield show
    finally:
        if terminal:
            write_notice("\r\x1b[K")
