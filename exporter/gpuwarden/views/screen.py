"""Tables that fit the terminal, in colour where that is wanted."""

import os
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

BOLD, DIM, RED, GREEN, YELLOW = "1", "2", "31", "32", "33"
UNKNOWN = "-"
GAP = "  "


class Styled(NamedTuple):
    text: str
    style: str = ""


class Column(NamedTuple):
    title: str
    right: bool = False
    spare: int = 0  # on a narrow screen the highest goes first; 0 stays


class Screen(NamedTuple):
    width: int = sys.maxsize
    colour: bool = False
    unicode: bool = True

    @classmethod
    def of_stdout(cls) -> "Screen":
        """A pipe gets whole lines and no colour."""
        width = 0
        with suppress(OSError):
            width = os.get_terminal_size().columns
        if (columns := os.environ.get("COLUMNS", "")).isdecimal():
            width = int(columns)
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return cls(width or sys.maxsize, colour, unicode=sys.stdout.encoding.lower() == "utf-8")

    def bars(self, ratios: Iterable[float | None]) -> str:
        """A small graph, in which unknown is a gap."""
        bars = "▁▂▃▄▅▆▇█" if self.unicode else "_.:-=+*#"
        return "".join(" " if ratio is None else bars[min(len(bars) - 1, int(ratio * len(bars)))] for ratio in ratios)

    def paragraph(self, text: str, style: str = "", indent: str = "") -> str:
        lines = textwrap.wrap(text, max(1, self.width - len(indent)))
        return "\n".join(indent + self._line([Styled(line, style)], self.width - len(indent)) for line in lines)

    def table(self, columns: Sequence[Column], rows: Sequence[Sequence[str | Styled]], indent: str = "") -> list[str]:
        """The heading, then each row. The last column is a remark, which moves below its row if it has to."""
        cells = [[Styled(column.title, DIM) for column in columns]]
        cells += [[Styled(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        room = self.width - len(indent)
        widths = _fit(columns, [max(_width(cell.text) for cell in column) for column in zip(*cells, strict=True)], room)
        left = room - _span(widths) - len(GAP)
        texts = []
        for *row, remark in cells:
            shown = [_pad(row[number], width, columns[number].right) for number, width in widths.items()]
            if _width(remark.text) <= left:
                texts.append(indent + self._line([*shown, remark], room))
            else:
                below = self.paragraph(*remark, indent=indent + GAP) if texts else ""
                texts.append(f"{indent}{self._line(shown, room)}\n{below}".rstrip())
        return texts

    def _line(self, cells: Sequence[Styled], room: int) -> str:
        parts = []
        for text, style in cells:
            if room > 0:
                text = _cut(text, room)
                parts.append(f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text)
            room -= _width(text) + len(GAP)
        return GAP.join(parts).rstrip()


def percent(ratio: float | None) -> str:
    return UNKNOWN if ratio is None else f"{ratio:.0%}"


def celsius(degrees: float | None) -> str:
    return UNKNOWN if degrees is None else f"{degrees:.0f}C"


def _fit(columns: Sequence[Column], natural: list[int], room: int) -> dict[int, int]:
    """The width of each column that stays, by number, leaving out the remark."""
    widths = {number: width for number, width in enumerate(natural[:-1]) if width}
    for number in sorted(widths, key=lambda number: -columns[number].spare):
        if columns[number].spare and _span(widths) > room:
            del widths[number]
    while _span(widths) > room and max(widths.values()) > 1:
        widths[max(widths, key=widths.__getitem__)] -= 1
    return widths


def _span(widths: dict[int, int]) -> int:
    return sum(widths.values()) + len(GAP) * (len(widths) - 1)


def _pad(cell: Styled, width: int, right: bool) -> Styled:
    text = _cut(cell.text, width)
    padding = " " * (width - _width(text))
    return Styled(padding + text if right else text + padding, cell.style)


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[:width]
    while text and _width(text) >= width:
        text = text[:-1]
    return f"{text}~"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
