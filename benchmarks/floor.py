"""The CPU time that passes inside the driver's own library, for the calls that the exporter makes at its defaults."""

import time
from collections import Counter

import pynvml

from gpuwarden.host.machine import Machine
from gpuwarden.nvidia.library import NvmlLibrary
from gpuwarden.nvidia.plan import EXPORTER_PLAN
from gpuwarden.sampling.sampler import Sampler

_SAMPLES = 2 * EXPORTER_PLAN.slow_every
_PAUSE = 2.5  # long enough for the driver's own caches to expire


def driver_time() -> Counter[str]:
    """Seconds per 15 s, by function."""
    spent: Counter[str] = Counter()
    find = pynvml._nvmlGetFunctionPointer

    def find_timed(name):
        function = find(name)

        def timed(*arguments):
            started = time.thread_time()
            code = function(*arguments)
            spent[name] += (time.thread_time() - started) * 15 / (_SAMPLES * EXPORTER_PLAN.interval)
            return code

        return timed

    pynvml._nvmlGetFunctionPointer = find_timed
    sampler = Sampler(EXPORTER_PLAN, NvmlLibrary(Machine()))
    for _ in range(2):
        sampler.sample()
        time.sleep(1)
    spent.clear()
    for _ in range(_SAMPLES):
        time.sleep(_PAUSE)
        sampler.sample()
    measured = spent.copy()
    sampler.close()
    return measured
