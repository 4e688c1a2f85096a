"""A report as tables for a terminal, and as CSV. The sentences and cells serve the HTML too."""

import csv
import io
from collections.abc import Iterator, Sequence
from datetime import datetime

from gpuwarden.cluster.usage import Usage
from gpuwarden.units import format_duration
from gpuwarden.views.report import JobRow, Report, Row
from gpuwarden.views.screen import BOLD, DIM, UNKNOWN, YELLOW, Column, Screen, Styled, percent

MAX_ROWS = 50
FIGURES = "Held", "Busy", "Wasted", "Efficiency", "kWh"
_NAMELESS = {"account": "(no account)", "job": "(outside any job)"}
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def draw_report(report: Report, screen: Screen) -> Iterator[str]:
    yield screen.paragraph(f"{title(report)}, {dates(report)}", BOLD)
    if warning := coverage_warning(report):
        yield screen.paragraph(warning, YELLOW)
    else:
        yield screen.paragraph("Prometheus has data for the whole period.")
    if capacity := capacity_sentence(report):
        yield screen.paragraph(capacity)
    yield ""
    if report.rows:
        yield from _table(screen, report.by, report.rows[:MAX_ROWS], report.total)
    else:
        yield screen.paragraph("No use was recorded.")
    if len(report.rows) > MAX_ROWS:
        yield screen.paragraph(f"The total has {len(report.rows) - MAX_ROWS:,} more, which --format csv lists.", DIM)
    for heading, by, rows in side_tables(report):
        yield from ("", screen.paragraph(heading, BOLD), *_table(screen, by, rows[:MAX_ROWS]))


def as_csv(report: Report) -> str:
    def cell(value: object) -> object:
        if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
            return f"'{value}"  # which a spreadsheet would run
        return round(value, 6) if isinstance(value, float) else value

    text = io.StringIO()
    text.write(",".join((JobRow if report.by == "job" else Row)._fields) + "\n")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(cell, row) for row in report.rows)
    return text.getvalue().removesuffix("\n")


def title(report: Report) -> str:
    return f"GPU-hours by {report.by}" + (f" in {report.cluster}" if report.cluster else "")


def dates(report: Report) -> str:
    return f"{_minute(report.start)} to {_minute(report.end)} ({report.timezone})"


def coverage_warning(report: Report) -> str | None:
    if report.first_data is None:
        return "Prometheus has no data from gpuwarden for this period."
    if report.coverage_ratio >= 0.999:
        return None
    start, first, end = map(datetime.fromisoformat, (report.start, report.first_data, report.end))
    covered = format_duration(report.coverage_ratio * (end - start).total_seconds())
    late = f", and none before {_minute(report.first_data)}" if first - start > (end - start) / 100 else ""
    return f"Prometheus has data for only {report.coverage_ratio:.1%} of this period ({covered}){late}."


def capacity_sentence(report: Report) -> str | None:
    if not report.capacity_gpu_hours or report.full_hours is None:
        return None
    full = f"No GPU was free for {format_duration(3600 * report.full_hours)} ({percent(report.full_ratio)} of the time)"
    return (
        f"Capacity {amount(report.capacity_gpu_hours)} GPU-hours, {percent(held_ratio(report))} of it held. "
        f"{full if report.full_hours else 'The cluster was never full'}."
    )


def held_ratio(report: Report) -> float | None:
    """Services count, since they hold GPUs too."""
    rows = [*report.services, *([] if report.by == "service" else [report.total])]
    held = sum(row.held_gpu_hours for row in rows)
    return min(1.0, held / report.capacity_gpu_hours) if report.capacity_gpu_hours else None


def side_tables(report: Report) -> list[tuple[str, str, Sequence[Row | JobRow]]]:
    """Each one's heading, grouping and rows."""
    tables: list[tuple[str, str, Sequence[Row | JobRow]]] = [
        ("Users who wasted most", "user", report.worst_users),
        ("Jobs that wasted most", "job", report.worst_jobs),
        ("Services, whose waiting is no waste", "service", [] if report.by == "service" else report.services),
    ]
    return [table for table in tables if table[2]]


def name_of(row: Row | JobRow, by: str) -> str:
    return row.name or _NAMELESS.get(by, "(unknown)")


def owner_of(row: Row | JobRow) -> str:
    return ", ".join(filter(None, (row.user, row.account))) if isinstance(row, JobRow) else ""


def figures(row: Row | JobRow) -> list[str]:
    usage = Usage(*row[1:5])
    return [*map(amount, usage[:3]), percent(usage.efficiency), amount(usage.energy)]


def amount(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.2f}"


def _minute(moment: str) -> str:
    return moment[:16].replace("T", " ")


def _table(screen: Screen, by: str, rows: Sequence[Row | JobRow], total: Row | None = None) -> list[str]:
    numbers = [Column(name.upper(), right=True, spare=place > 2) for place, name in enumerate(FIGURES)]
    cells: list[Sequence[str | Styled]] = [[name_of(row, by), *figures(row), owner_of(row)] for row in rows]
    if total:
        cells.append([Styled(text, BOLD) for text in ("Total", *figures(total), "")])
    return screen.table([Column(by.upper()), *numbers, Column("OWNER" if by == "job" else "")], cells)
