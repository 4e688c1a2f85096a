"""The parent's end of a process that `worker` runs in."""

import os
import pickle
import select
import signal
import subprocess
import time
from contextlib import suppress
from typing import Any

from gpuwarden.interpreter import command_for


class Child:
    """Start it from a thread that lives as long as it should: the kernel kills it when that thread ends."""

    def __init__(self, task: str) -> None:
        command = command_for("gpuwarden.sampling.worker", "main", task, str(os.getpid()))
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._poller = select.poll()
        self._poller.register(self._output, select.POLLIN)
        self._received = bytearray()
        self._kill_at: float | None = None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, data: bytes) -> None:
        with suppress(BrokenPipeError, ValueError):  # it has ended or been stopped, as `receive` will tell
            self._input.write(data)

    def receive(self, deadline: float) -> Any:
        """The next message. Raises TimeoutError, or EOFError with how the process ended."""
        if self._output.closed:
            raise EOFError("stopped")
        while len(self._received) < (end := 4 + int.from_bytes(self._received[:4], "big")):
            if not self._poller.poll(max(0.0, deadline - time.monotonic()) * 1000):
                raise TimeoutError
            if not (chunk := self._output.read(65536)):
                self.wait(1)
                status = self._process.returncode or 0
                raise EOFError(signal.strsignal(-status) if status < 0 else f"exit status {status}")
            self._received += chunk
        message, self._received = self._received[4:end], self._received[end:]
        return pickle.loads(message)

    def stop(self, grace: float) -> None:
        """Ask it to end, and on a later call, past the grace, kill it. A kill inside a driver call can freeze a GPU."""
        if self._kill_at is None:
            self._kill_at = time.monotonic() + grace
            self._input.close()
            self._output.close()
            self._process.terminate()
        elif time.monotonic() >= self._kill_at:
            self._process.kill()

    def end(self, grace: float) -> None:
        """Stop it, and wait."""
        self.stop(grace)
        self.wait(grace)
        self._process.kill()
        self.wait(0.5)

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
