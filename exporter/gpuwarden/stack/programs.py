"""Starts servers, starts them again when they end, and stops them. None outlives this process, even if it is killed."""

import os
import shutil
import socket
import subprocess
import threading
import time
import urllib.request
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import IO

from gpuwarden.backoff import Backoff
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.host.syscalls import die_with
from gpuwarden.text import printable

PATIENCE = 120  # seconds for a server to start, on a loaded machine
_STEADY = 60  # seconds after which a program's earlier endings are forgotten

# A proxy from the environment could not reach our loopback.
open_url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def find(*names: str) -> str:
    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise ConfigError(f"{names[0]} is not on PATH: install it, or use `make up` or `make demo`, which fetch it")


def find_alertmanager() -> str:
    return find("alertmanager", "prometheus-alertmanager")


def free_addresses(count: int) -> list[str]:
    with ExitStack() as held:  # all at once, so that no port is given twice
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]


def answers(url: str) -> bool:
    try:
        with open_url(url, timeout=5):
            return True
    except (OSError, HTTPException):
        return False


class _Program:
    def __init__(self, name: str, launch: Callable[[], subprocess.Popen[str]], log: deque[tuple[str, str]]) -> None:
        self.name, self._launch, self._log = name, launch, log
        self.backoff = Backoff(first=1, longest=60)
        self.start()

    def start(self) -> None:
        self.process = self._launch()
        self.started, self.down, self._last_words = time.monotonic(), False, ""
        self._reader = threading.Thread(target=self._read, args=[self.process.stdout], daemon=True)
        self._reader.start()

    def ending(self) -> str:
        self._reader.join(1)
        return printable(f"{self.name} ended with status {self.process.returncode}: {self._last_words}").rstrip(": ")

    def _read(self, output: IO[str]) -> None:
        with output:
            for raw in output:
                if line := raw.strip():
                    self._last_words = line
                    self._log.append((self.name, line))


class Programs:
    """Start them from a thread that outlives them: the kernel kills a child when the thread that started it ends.

    On leaving, each has `grace` seconds to save its data.
    """

    def __init__(self, folder: Path, grace: float = 0) -> None:
        self._folder, self._grace = folder, grace
        self._running: dict[str, _Program] = {}
        self._log: deque[tuple[str, str]] = deque(maxlen=1000)  # so that a paused terminal never holds a server up

    def __enter__(self) -> "Programs":
        return self

    def __exit__(self, *_: object) -> None:
        processes = [program.process for program in self._running.values()]
        deadline = time.monotonic() + self._grace
        for process in processes:
            process.terminate()
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(deadline - time.monotonic())
            process.kill()
            process.wait()

    def start(self, name: str, command: Sequence[str], env: Mapping[str, str] = {}) -> None:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("GPUWARDEN_", "GF_"))}
        launch = partial(
            subprocess.Popen,
            command,
            cwd=self._folder,
            env={**inherited, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,  # Ctrl-C is for us alone
            preexec_fn=partial(die_with, os.getpid()),
        )
        try:
            self._running[name] = _Program(name, launch, self._log)
        except OSError as error:
            raise GpuwardenError(f"cannot start {command[0]}: {error.strerror}") from None

    def signal(self, name: str, number: int) -> None:
        self._running[name].process.send_signal(number)

    def log(self) -> Iterator[tuple[str, str]]:
        """Each line that a program has written since the last call, after the program's name."""
        for _ in range(len(self._log)):
            yield self._log.popleft()

    def revive(self) -> Iterator[str]:
        """Start those that have ended, after a wait that grows while they keep ending, and say what happens."""
        for program in self._running.values():
            if program.process.poll() is None:
                if time.monotonic() > program.started + _STEADY:
                    program.backoff.reset()
                continue
            program.backoff.note()
            if not program.down:
                program.down = True
                yield program.ending()
            if program.backoff.due():
                try:
                    program.start()
                    yield f"started {program.name} again"
                except OSError as error:  # as while its package is being upgraded
                    yield f"cannot start {program.name} again: {error.strerror}"

    def wait_until(self, condition: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
        """Raise if a program ends first."""
        deadline = time.monotonic() + patience
        while not condition():
            for program in self._running.values():
                if program.process.poll() is not None:
                    raise GpuwardenError(program.ending())
            if time.monotonic() > deadline:
                raise GpuwardenError(f"gave up waiting for {what} after {patience}s")
            time.sleep(0.1)
