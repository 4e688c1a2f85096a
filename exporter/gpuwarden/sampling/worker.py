"""What runs in a child process: the sampling loop, or one probe."""

import os
import pickle
import signal
import sys
from contextlib import closing
from typing import BinaryIO

from gpuwarden.errors import ConfigError
from gpuwarden.host.clock import now
from gpuwarden.host.syscalls import die_with
from gpuwarden.model import CRASHED, Fault, Snapshot
from gpuwarden.nvidia.library import NvmlLibrary
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.requests import BRIEF, LAST_XIDS
from gpuwarden.sampling.source import open_machine


def main(task: str, parent: str) -> None:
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
            _sample(replies) if task == "sample" else _send(replies, _probe(task))
        except (BrokenPipeError, EOFError):  # the parent has stopped listening
            os._exit(0)


def _sample(replies: BinaryIO) -> None:
    plan: ReadingPlan = pickle.load(sys.stdin.buffer)
    try:
        library = NvmlLibrary(open_machine())  # first, since it starts the driver while the imports run
    except ConfigError as error:
        return _send(replies, Snapshot(now(), fault=Fault(CRASHED, str(error))))
    from gpuwarden.sampling.sampler import Sampler

    with closing(Sampler(plan, library)) as sampler:
        while request := sys.stdin.buffer.read(1):
            _send(replies, sampler.last_xids() if request == LAST_XIDS else sampler.sample(brief=request == BRIEF))


def _probe(task: str) -> object:
    """The result, or a Fault that says why there is none."""
    from gpuwarden.nvidia import cuda, opencl

    subject = pickle.load(sys.stdin.buffer)
    try:
        return opencl.read_devices() if task == "opencl" else cuda.read_properties(open_machine(), uuids=subject)
    except cuda.CudaError as error:
        return Fault(error.args[0], f"the CUDA driver gave error {error}")
    except Exception as error:
        return Fault(CRASHED, str(error))


def _send(replies: BinaryIO, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    replies.write(len(data).to_bytes(4, "big") + data)
    replies.flush()
