"""Finding real programs, and waiting for them."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

from gpuwarden import PrometheusError

ROOT = Path(__file__).parents[2]


def unavailable(reason):
    """A contributor may lack a tool; CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def tool(*names):
    """The path of the first of these programs that is installed."""
    folders = [Path(sys.executable).parent, ROOT / ".tools/bin", os.environ["PATH"], "/usr/sbin"]
    found = (shutil.which(name, path=os.pathsep.join(map(str, folders))) for name in names)
    return next(filter(None, found), None) or unavailable(f"{names[0]} is not installed")


def eventually(check, seconds=30):
    """What check() returns, once that is true and it no longer fails."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := check():
                return result
        except (AssertionError, OSError, PrometheusError):
            pass
        time.sleep(0.05)
    result = check()
    assert result, f"not true within {seconds} s"
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False
