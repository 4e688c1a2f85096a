"""An ordinary GPU load, which knows by its own clock when it was busy.

It needs only the CUDA driver. Run as a program, it prints the start and end of each burst.
"""

import ctypes
import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time

_BYTES = 2**31
KINDS = {
    "bursty": "works and pauses at random",
    "steady": "works all the time",
    "idle": "holds the GPU and does nothing",
    "churn": "is a new process every few seconds",
}


class Load:
    def __init__(self, kind: str) -> None:
        self.bursty = kind == "bursty"
        command = [sys.executable, __file__, kind]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
        self._edges: list[float] = []
        self.running = bool(self._process.stdout.readline())
        threading.Thread(target=lambda: self._edges.extend(map(float, self._process.stdout)), daemon=True).start()

    def mean(self, start: float, end: float) -> float:
        """The share of that time, on the wall clock, in which the load ran."""
        edges = [*self._edges, time.time()]  # the extra edge ends a burst that is still running
        bursts = zip(edges[::2], edges[1::2], strict=False)
        return sum(max(0, min(off, end) - max(on, start)) for on, off in bursts) / (end - start)

    def close(self) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


def main(kind: str) -> None:
    if kind == "churn":
        print("ready", flush=True)
        while subprocess.run([sys.executable, __file__, "short"], stdout=subprocess.PIPE).stdout:
            time.sleep(1)
        return
    context, memory = ctypes.c_void_p(), ctypes.c_uint64()
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
        steps = cuda.cuDevicePrimaryCtxRetain, cuda.cuCtxSetCurrent, cuda.cuMemAlloc_v2
    except (OSError, AttributeError):
        return
    retain, enter, allocate = steps
    if cuda.cuInit(0) or retain(ctypes.byref(context), 0) or enter(context):
        return
    if allocate(ctypes.byref(memory), ctypes.c_size_t(_BYTES)):
        return
    print("ready", flush=True)
    if kind == "idle":
        signal.pause()
    for value in itertools.count():
        print(start := time.time(), flush=True)
        end = start + {"steady": 1e9, "short": 3}.get(kind, random.uniform(0.2, 2.5))
        while time.time() < end:
            for _ in range(20):
                cuda.cuMemsetD32_v2(memory, value, ctypes.c_size_t(_BYTES // 4))
            cuda.cuCtxSynchronize()
        print(time.time(), flush=True)
        if kind == "short":
            return
        time.sleep(random.uniform(0.2, 2.5))


if __name__ == "__main__":
    main(sys.argv[1])
