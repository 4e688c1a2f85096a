"""The servers that the demo starts. None outlives it, even if it is killed."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.host.syscalls import die_with
from gpuwarden.text import printable

PATIENCE = 120  # seconds for a server to start, on a loaded machine

# A proxy from the environment could not reach our loopback.
open_url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


class ProgramEnded(GpuwardenError):
    def __init__(self, name: str, status: int, last_words: str) -> None:
        super().__init__(printable(f"{name} ended with status {status}: {last_words}"))
        self.name = name


def find(*names: str) -> str:
    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise ConfigError(f"{names[0]} is not on PATH: install it, or run `make demo` in a checkout, which fetches it")


def free_addresses(count: int) -> list[str]:
    with ExitStack() as held:  # all at once, so that no port is given twice
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]


def answers(url: str) -> bool:
    try:
        with open_url(url, timeout=5):
            return True
    except OSError:
        return False


class Programs:
    """Start them from a thread that outlives them: the kernel kills a child when the thread that started it ends."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> "Programs":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._running.values():
            process.kill()  # their data is about to be thrown away, so there is nothing to wait for
        for process in self._running.values():
            process.wait()

    def start(self, name: str, command: Sequence[str], env: Mapping[str, str] = {}) -> None:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("GPUWARDEN_", "GF_"))}
        with self._log(name).open("wb") as log:
            try:
                self._running[name] = subprocess.Popen(
                    command,
                    cwd=self._folder,
                    env={**inherited, **env},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C is for us alone
                    preexec_fn=partial(die_with, os.getpid()),
                )
            except OSError as error:
                raise GpuwardenError(f"cannot start {command[0]}: {error.strerror}") from None

    def signal(self, name: str, number: int) -> None:
        self._running[name].send_signal(number)

    def check(self) -> None:
        """Raise if one has ended. That is reported once, so the caller may carry on without it."""
        for name, process in self._running.items():
            if process.poll() is not None:
                del self._running[name]
                last_words = self._log(name).read_text(errors="replace").strip().rpartition("\n")[2]
                raise ProgramEnded(name, process.returncode, last_words)

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.check()
            if time.monotonic() > deadline:
                raise GpuwardenError(f"gave up waiting for {what} after {PATIENCE}s")
            time.sleep(0.1)

    def _log(self, name: str) -> Path:
        return self._folder / f"{name}.log"
