"""The floor for any exporter of this design in Python: PORT, with the page to serve on standard input.

A child process makes gpuwarden's driver calls at gpuwarden's pace, and looks at none of the answers. The parent renders
nothing, and sends the same page, gzipped, whatever it is asked.
"""

import itertools
import os
import select
import socket
import sys
import time
import zlib

import pynvml
from floor import NEEDS

from gpuwarden.driver.backend import open_backend
from gpuwarden.driver.sampler import Sampler

_LOOKING_BACK = pynvml.nvmlDeviceGetSamples, pynvml.nvmlDeviceGetProcessUtilization  # to a time, their last argument


class Recorder:
    def __init__(self):
        self.calls = []

    def __getattr__(self, name):
        function = getattr(pynvml, name)
        return lambda *arguments: self.calls.append((function, arguments)) or function(*arguments)


def record(count):
    """The calls of that many samples, once start-up is over."""
    backend = open_backend()
    backend.start()
    backend.nvml = recorder = Recorder()
    sampler, samples = Sampler(NEEDS, backend), []
    for _ in range(2 + count):
        recorder.calls = []
        sampler.sample()
        samples.append(recorder.calls)
        time.sleep(0.2)
    return samples[2:]


def replay(parent):
    for calls in itertools.cycle(record(NEEDS.slow_every)):
        if not parent.recv(1):
            return
        since = round(1e6 * (time.time() - NEEDS.interval))
        for function, arguments in calls:
            try:  # noqa: SIM105 (suppress() would add to the floor)
                function(*arguments[:-1], since) if function in _LOOKING_BACK else function(*arguments)
            except pynvml.NVMLError:
                pass
        parent.send(b"!")


def serve(port, page, child):
    client, _ = socket.create_server(("127.0.0.1", port)).accept()
    due = time.monotonic() + 1
    while True:
        if not select.select([client], [], [], max(0, due - time.monotonic()))[0]:
            child.send(b"?")
            child.recv(1)
            due += NEEDS.interval
        elif client.recv(4096):
            body = zlib.compress(page, level=1, wbits=31)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        else:
            return


if __name__ == "__main__":
    one_end, other_end = socket.socketpair()
    if os.fork():
        serve(int(sys.argv[1]), sys.stdin.buffer.read(), one_end)
    else:
        one_end.close()
        replay(other_end)
