"""Standard streams that may be closed, full or paused."""

import io
import os
import sys
from contextlib import suppress


def fill_closed() -> None:
    """Keep our own files off a closed stream's descriptor. A program that we execute still finds it closed."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def set_stdout_encoding(encoding: str | None = None) -> None:
    """By default it keeps the locale's. A name may hold characters that it lacks, which must be no error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors="replace")


def say(message: str) -> None:
    write_notice(f"gpuwarden: {message}\n")


def write_notice(text: str) -> None:
    """To stderr, or nowhere: a notice is not worth stopping a job for."""
    import select  # most commands have nothing to say

    with suppress(OSError, ValueError):
        if sys.stderr is not sys.__stderr__ and sys.stderr is not None:  # as in a notebook
            print(text, end="", file=sys.stderr, flush=True)
        elif sys.stderr is not None:
            data, stream = text.encode(sys.stderr.encoding, "replace"), select.poll()
            stream.register(2, select.POLLOUT)
            while data and stream.poll(100):
                data = data[os.write(2, data[: select.PIPE_BUF]) :]
