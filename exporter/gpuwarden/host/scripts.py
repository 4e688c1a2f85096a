"""The script or module that an interpreter runs. Its arguments may be secrets, so nothing else is taken."""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice

from gpuwarden.host import procfs
from gpuwarden.text import printable

_PYTHON = re.compile(r"(python|pypy)[0-9.]*t?")
_OTHERS = {"julia": ".jl", "node": ".js", "Rscript": ".R", "lua": ".lua", "luajit": ".lua"}
_LONGEST = 60


def script_of(pid: int) -> str | None:
    """A worker that `multiprocessing` spawned has its parent's."""
    for ancestor in chain([pid], islice(procfs.ancestors(pid), 2)):
        words = procfs.read("/", ancestor, "cmdline").decode(errors="replace").split("\0")
        if not any(word.startswith("from multiprocessing.") for word in words):
            return script_in(words)
    return None


def script_in(words: list[str]) -> str | None:
    program, rest = os.path.basename(words[0]), iter(words[1:])
    if _PYTHON.fullmatch(program):
        name = _python_script(rest)
    else:  # their options are not known here, so only a first word can be trusted
        name = first if program in _OTHERS and (first := next(rest, "")).endswith(_OTHERS[program]) else ""
    return printable(os.path.basename(name.rstrip("/")))[:_LONGEST] or None


def _python_script(words: Iterator[str]) -> str:
    for word in words:
        if word == "--":
            return next(words, "")
        if word == "-":
            break
        if not word.startswith("-"):
            return word
        if word == "--check-hash-based-pycs":
            next(words, "")
        elif option := re.match(r"-[^-cmWX]*([cmWX])(.*)", word, re.S):
            value = option[2] or next(words, "")
            if option[1] in "cm":
                return value if option[1] == "m" else ""
    return ""
