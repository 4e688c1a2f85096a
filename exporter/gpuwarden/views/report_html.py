"""A report as one HTML page, with no scripts and nothing to fetch."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from html import escape

from gpuwarden.cluster.usage import Usage
from gpuwarden.views import report_table as words
from gpuwarden.views.report import Interval, JobRow, Report, Row
from gpuwarden.views.screen import UNKNOWN, percent

MAX_ROWS = 200
_WIDTH, _HEIGHT, _LEFT, _TOP, _BELOW = 960, 260, 56, 10, 26
_KINDS = {"busy": "Busy", "wasted": "Wasted", "unknown": "Held, use unknown", "service": "Services", "free": "Not held"}
_STYLE = """
:root { --busy: #2f6fde; --wasted: #f0a030; --unknown: #8e96a8; --service: #2a9d9a; --free: #e6e9ef; }
* { box-sizing: border-box; print-color-adjust: exact; }
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 1020px; margin: 0 auto;
  padding: 32px 24px; }
h1 { font-size: 28px; margin: 0; } h2 { font-size: 18px; margin: 36px 0 8px; break-after: avoid; }
p { margin: 4px 0; } .quiet, th, dt, footer { color: #5b6577; } footer { margin-top: 36px; font-size: 13px; }
.warning { background: #fff4e0; border-left: 4px solid var(--wasted); padding: 10px 14px; margin: 16px 0; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 12px; margin: 20px 0 12px; }
dl div { border: 1px solid var(--free); border-radius: 8px; padding: 12px 14px; }
dt { font-size: 13px; } dd { margin: 0; font-size: 26px; font-weight: 600; }
svg { display: block; width: 100%; } svg text { font-size: 12px; fill: #5b6577; } svg line { stroke: #cfd4de; }
.scroll { overflow-x: auto; } table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: right; padding: 6px 10px; border-bottom: 1px solid var(--free); width: 10%; }
th { font-size: 13px; font-weight: 500; } tfoot td { font-weight: 600; border: 0; } tr { break-inside: avoid; }
tr > :first-child { text-align: left; padding-left: 0; width: 26%; min-width: 120px; overflow-wrap: anywhere; }
tr > :nth-child(2) { width: 24%; } small { color: #5b6577; margin-left: 6px; }
.legend span { margin-right: 18px; font-size: 13px; white-space: nowrap; }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; }
""" + "".join(f".{kind} {{ fill: var(--{kind}); background: var(--{kind}); }}" for kind in _KINDS)
_FOOTER = (
    "A GPU-hour is one GPU for one hour. Held: allocated, reserved or in use. Busy: computing. Wasted: held, and known "
    "not to be computing. Efficiency: busy over busy and wasted. Energy is that of the GPUs while they were held. "
    "Capacity counts the GPUs that answered. Full: no GPU was free. Made by gpuwarden."
)


def as_html(report: Report) -> str:
    return "\n".join(_page(report))


def _page(report: Report) -> Iterator[str]:
    title, dates = escape(words.title(report)), escape(words.dates(report))
    yield '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    yield f"<title>{title}, {dates}</title><style>{_STYLE}</style></head><body>"
    yield f'<h1>{title}</h1><p class="quiet">{dates}</p>'
    if warning := words.coverage_warning(report):
        yield f'<p class="warning">{escape(warning)}</p>'
    total = Usage(*report.total[1:])
    headlines = {
        "GPU-hours held": _round(total.held),
        "Busy": _round(total.busy),
        "Wasted": _round(total.wasted),
        "Efficiency": percent(total.efficiency),
        "Energy, kWh": _round(total.energy),
        "Cluster full": percent(report.full_ratio),
    }
    yield f"<dl>{''.join(f'<div><dt>{name}</dt><dd>{text}</dd></div>' for name, text in headlines.items())}</dl>"
    yield f"<p>{escape(words.capacity_sentence(report) or '')}</p><h2>GPUs in use over time</h2>"
    yield from _chart(report.history)
    yield f"<h2>By {report.by}</h2>"
    yield from _table(report.by, report.rows, report.total)
    for heading, by, rows in words.side_tables(report):
        yield f"<h2>{heading}</h2>"
        yield from _table(by, rows)
    yield f"<footer>{_FOOTER}</footer></body></html>"


def _round(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def _split(held: float, busy: float | None, wasted: float | None) -> dict[str, float]:
    return {"busy": busy or 0, "wasted": wasted or 0, "unknown": max(0.0, held - (busy or 0) - (wasted or 0))}


def _gpus(part: Interval) -> dict[str, float]:
    """On average, so that a short first or last interval does not look like a quiet one."""
    seconds = (datetime.fromisoformat(part.end) - datetime.fromisoformat(part.start)).total_seconds()
    hours = _split(part.held_gpu_hours, part.busy_gpu_hours, part.wasted_gpu_hours)
    hours["service"] = part.service_gpu_hours
    hours["free"] = max(0.0, part.capacity_gpu_hours - sum(hours.values()))
    return {kind: 3600 * value / seconds for kind, value in hours.items()}


def _chart(history: Sequence[Interval]) -> Iterator[str]:
    columns = [_gpus(part) for part in history]
    highest = max([1.0, *(sum(column.values()) for column in columns)])
    power = 10 ** math.floor(math.log10(highest / 5))
    tick = next(power * factor for factor in (1, 2, 5, 10) if 6 * power * factor >= highest)
    floor, pitch = _HEIGHT - _BELOW, (_WIDTH - _LEFT) / max(1, len(columns))
    scale = (floor - _TOP) / highest
    yield f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="GPUs in use over time">'
    for number in range(int(highest / tick + 0.01) + 1):
        y = floor - number * tick * scale
        yield f'<line x1="{_LEFT}" x2="{_WIDTH}" y1="{y:.1f}" y2="{y:.1f}"/>'
        yield f'<text x="{_LEFT - 8}" y="{y + 4:.1f}" text-anchor="end">{number * tick:,g}</text>'
    daily = all(part.start[11:16] == "00:00" for part in history[1:])
    one_day = len({part.start[:10] for part in history}) == 1
    for number, (part, column) in enumerate(zip(history, columns, strict=True)):
        x, y = _LEFT + number * pitch, float(floor)
        label = datetime.fromisoformat(part.start).strftime("%H:%M" if one_day else "%b %d" if daily else "%b %d %H:%M")
        for kind, gpus in column.items():
            y -= gpus * scale
            box = f'x="{x + pitch * 0.1:.1f}" y="{y:.1f}" width="{pitch * 0.8:.1f}" height="{gpus * scale:.1f}"'
            yield f'<rect class="{kind}" {box}><title>{label}: {_KINDS[kind]}, {gpus:,.1f} GPUs</title></rect>'
        if number % math.ceil(len(columns) / 9) == 0 and x + 9 * len(label) < _WIDTH:
            yield f'<text x="{x + pitch * 0.1:.1f}" y="{_HEIGHT - 6}">{label}</text>'
    shown = [kind for kind in _KINDS if any(column[kind] > highest / 500 for column in columns)]
    legend = "".join(f'<span><i class="{kind}"></i>{_KINDS[kind]}</span>' for kind in shown)
    yield f'</svg><p class="legend">{legend}</p>'


def _table(by: str, rows: Sequence[Row | JobRow], total: Row | None = None) -> Iterator[str]:
    def line(name: str, bar: str, row: Row | JobRow) -> str:
        return f"<tr><td>{name}</td><td>{bar}</td>{''.join(f'<td>{text}</td>' for text in words.figures(row))}</tr>"

    longest = max((row.held_gpu_hours for row in rows), default=0)
    headings = "".join(f"<th>{name}</th>" for name in (by.title(), "", *words.FIGURES))
    yield f'<div class="scroll"><table><thead><tr>{headings}</tr></thead><tbody>'
    for row in rows[:MAX_ROWS]:
        name = f"{escape(words.name_of(row, by))}<small>{escape(words.owner_of(row))}</small>"
        yield line(name, _bar(row, by, longest), row)
    yield "</tbody>"
    if total:
        more = f"<small>with {len(rows) - MAX_ROWS:,} more</small>" if len(rows) > MAX_ROWS else ""
        yield f"<tfoot>{line(f'Total{more}', '', total)}</tfoot>"
    yield "</table></div>"


def _bar(row: Row | JobRow, by: str, longest: float) -> str:
    parts = {"service": row.held_gpu_hours} if by == "service" else _split(*row[1:4])
    boxes, x = "", 0.0
    for kind, hours in parts.items():
        width = 100 * hours / (longest or 1)
        boxes += f'<rect class="{kind}" x="{x:.2f}%" width="{width:.2f}%" height="12"/>'
        x += width
    return f'<svg height="12" aria-hidden="true">{boxes}</svg>'
