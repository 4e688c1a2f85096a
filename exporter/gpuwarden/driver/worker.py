"""What runs in a child process: the sampling loop, or one probe."""

import os
import pickle
import signal
import sys
from contextlib import closing
from typing import BinaryIO

from gpuwarden.driver import CRASHED, Needs, now, runner, scenario_file
from gpuwarden.errors import ConfigError
from gpuwarden.linux import die_with
from gpuwarden.model import Fault, Snapshot


def main(job: str, parent: str) -> None:
    die_with(int(parent))
    # Terminals and service managers signal the whole group, but these are meant for the parent.
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    # SIGTERM only ends the requests, after the next, so it never cuts a driver call short.
    signal.signal(signal.SIGTERM, lambda *_: os.dup2(os.open(os.devnull, os.O_RDONLY), 0))
    # A library that prints must not garble the replies.
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)
        try:
            _sample(replies) if job == "sample" else _send(replies, _probe(job))
        except (BrokenPipeError, EOFError):  # the parent has stopped listening
            os._exit(0)


def _sample(replies: BinaryIO) -> None:
    from gpuwarden.driver.backend import open_backend

    needs: Needs = pickle.load(sys.stdin.buffer)
    try:
        backend = open_backend()  # first, since it starts the driver while the imports run
    except ConfigError as error:
        return _send(replies, Snapshot(now(), fault=Fault(CRASHED, str(error))))
    from gpuwarden.driver.sampler import Sampler

    def answer_requests() -> runner.Job[None]:
        while request := sys.stdin.buffer.read(1):
            _send(replies, (yield from sampler.sampling(brief=bool(request[0]))))

    with closing(Sampler(needs, backend)) as sampler:
        runner.run(answer_requests())


def _probe(job: str) -> object:
    """The result, or a string that says why there is none."""
    try:
        if job == "opencl":
            from gpuwarden.driver.opencl import read_devices

            return read_devices()
        if file := scenario_file():
            from gpuwarden.simulator import Simulator

            return Simulator(file).cuda_properties()
        from gpuwarden.driver.cuda import read_properties

        return read_properties()
    except Exception as error:
        return str(error)


def _send(replies: BinaryIO, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    replies.write(len(data).to_bytes(4) + data)
    replies.flush()
