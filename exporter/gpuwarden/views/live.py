"""Shows frame after frame on the terminal, until q or Ctrl-C. Only this module imports rich."""

import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.control import Control
from rich.segment import ControlType

from gpuwarden.views.screen import DIM, Screen

_CLEAR_LINE = str(Control((ControlType.ERASE_IN_LINE, 2)))


def show_live(refresh: Callable[[], Callable[[Screen], Iterable[str]]], interval: float) -> None:
    """`refresh` takes a new look, and returns what draws it."""
    console, top = Console(), 0
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))  # so that the terminal is put back
    with _whole_screen(console) as keys:
        due = 0.0
        while True:
            if time.monotonic() >= due:
                draw, due = refresh(), time.monotonic() + interval
            screen, height = Screen.of_stdout(), max(1, console.height - 1)
            lines = "\n".join(draw(screen)).split("\n")
            top = max(0, min(top, len(lines) - height))
            hint = "q quits" + (f"; j and k scroll {len(lines) - height} more lines" if len(lines) > height else "")
            shown = [*lines[top : top + height], *[""] * (height - len(lines))]
            shown.append(screen.paragraph(hint, DIM).partition("\n")[0])
            # The lines are laid out already, and having rich measure them again would triple the CPU.
            console.file.write(str(Control.home()) + "\n".join(_CLEAR_LINE + line for line in shown))
            console.file.flush()
            if select.select(keys, [], [], max(0.0, due - time.monotonic()))[0]:
                if not (typed := os.read(0, 64).lower()) or b"q" in typed:
                    return
                top += typed.count(b"j") + typed.count(b"[b") - typed.count(b"k") - typed.count(b"[a")


@contextmanager
def _whole_screen(console: Console) -> Iterator[list[int]]:
    """Gives the descriptors that keys come from."""
    modes = termios.tcgetattr(0) if os.isatty(0) else None

    def enter() -> None:
        if modes:
            tty.setcbreak(0, termios.TCSANOW)
        console.set_alt_screen(True)
        console.show_cursor(False)

    def leave() -> None:
        console.show_cursor(True)
        console.set_alt_screen(False)
        if modes and os.isatty(0):
            termios.tcsetattr(0, termios.TCSANOW, modes)

    def suspend(*_: object) -> None:
        leave()
        signal.raise_signal(signal.SIGSTOP)
        enter()

    signal.signal(signal.SIGTSTP, suspend)
    enter()
    try:
        yield [0] if modes else []
    finally:
        leave()
