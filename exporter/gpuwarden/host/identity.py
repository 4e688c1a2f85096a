"""What this host is called, and which boot this is."""

import os
from contextlib import suppress


def hostname() -> str:
    return os.environ.get("GPUWARDEN_HOSTNAME") or os.uname().nodename  # a pod has a name of its own


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id")


def machine_id() -> str:
    """Empty in most containers."""
    return _read("/etc/machine-id")


def _read(path: str) -> str:
    with suppress(OSError), open(path, encoding="ascii", errors="replace") as file:
        return file.read().strip()
    return ""
