"""How to run one of this package's functions in a new Python process."""

import os
import sys

_SOURCE_ROOT = os.path.abspath(f"{__file__}/../..")


def command_for(module: str, function: str, *arguments: str) -> list[str]:
    # -I keeps the working directory and PYTHON* variables out, and -S skips site set-up, so the path is passed on.
    path = [entry for entry in sys.path if isinstance(entry, str) and os.path.isabs(entry)]  # imports skip other types
    end = 1 + len(arguments)
    code = f"import sys; sys.path += sys.argv[{end}:]; from {module} import {function}; {function}(*sys.argv[1:{end}])"
    return [sys.executable, "-IS", "-c", code, *arguments, *path, _SOURCE_ROOT]
