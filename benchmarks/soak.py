"""Takes 100,000 samples amid churn and faults, and checks that memory, descriptors and threads stay flat.

This process plays the serving one, with the real driver process, state, encoder and server, over the simulator.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import subprocess
import tempfile
import time
from collections import deque
from contextlib import closing
from pathlib import Path

from usage import entries, family, memory_mib

from gpuwarden.daemon.pages import pages
from gpuwarden.metrics.exposition import Exposition
from gpuwarden.nvidia.plan import EXPORTER_PLAN
from gpuwarden.policy.limits import Policy
from gpuwarden.sampling.supervisor import Supervisor
from gpuwarden.state.host_state import HostState
from gpuwarden.web import Server

CHANGE_EVERY = 10
FAULTS = [{"fail": 15}, {"fail": 999}, {"fail": {"nvmlDeviceGetFieldValues": 999}}, {"mig": [{}, {}]}, {"mig": [{}]}]


class Churn:
    """Rewrites the scenario. Each change brings a new made-up process and user, and a new real process."""

    def __init__(self, file: Path) -> None:
        self._file, self._chance, self._numbers = file, random.Random(0), itertools.count(2**22)
        self._made_up: deque[dict[str, object]] = deque(maxlen=6)
        self._real: deque[subprocess.Popen[bytes]] = deque()
        self._xids: list[int] = []

    def change(self, **host: object) -> None:
        number, chance = next(self._numbers), self._chance
        self._made_up.append({"pid": number, "user": f"u{number}", "utilization": chance.randrange(30)})
        self._real.append(subprocess.Popen(["sleep", "600"], user=None if os.geteuid() else number))
        self.close(keep=3)
        self._xids += [chance.choice([13, 31, 48])] * (chance.random() < 0.01)
        first = {"processes": [*self._made_up, *({"pid": child.pid} for child in self._real)], "xids": self._xids}
        second = chance.choice(FAULTS) if chance.random() < 0.2 else {"hang": chance.random() < 0.005}
        self._file.with_suffix(".next").write_text(json.dumps({"gpus": [first, second]} | host))
        self._file.with_suffix(".next").replace(self._file)

    def close(self, keep: int = 0) -> None:
        while len(self._real) > keep:
            self._real[0].kill()
            self._real.popleft().wait()


def footprint() -> list[float]:
    [driver] = [pid for pid in family(os.getpid())[1:] if b"sample" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    return [measure for pid in (os.getpid(), driver) for measure in (memory_mib([pid], "Rss"), *entries(pid))]


def soak(samples: int, churn: Churn, driver: Supervisor, server: Server) -> list[list[float]]:
    state, exposition, footprints = HostState(), Exposition(), []
    client = http.client.HTTPConnection(server.url.removeprefix("http://"))
    for count in range(1, samples + 1):
        checkpoint = count % (samples // 10) == 0
        # Crashes and hangs of the whole driver end half-way, so that one process lives long enough to show a leak.
        if count <= samples // 2 and count % (samples // 20) == 5:
            churn.change(**{("crash", "hang")[count // (samples // 20) % 2]: True})
            while driver.restarts == state.restarts:
                state.advance(driver.sample(), Policy())
            churn.change()
            while not driver.sample(probe_deadline=time.monotonic() + 5).up:
                pass
            state.restarts = driver.restarts
        elif count % CHANGE_EVERY == 0:
            churn.change()
        state.advance(driver.sample(), Policy())
        server.publish(pages(exposition.render(state), state))
        if count % 100 == 0:
            client.close()
            client.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
            client.getresponse().read()
        if checkpoint:
            footprints.append(footprint())
            print(f"{count:8}{driver.restarts:10}", *(f"{value:10.4g}" for value in footprints[-1]), flush=True)
    return footprints


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000)
    samples = parser.parse_args().samples
    print(f"{'':18}{'serving process':>33}{'driver process':>33}")
    print(f"{'samples':>8}{'restarts':>10}", *(f"{name:>10}" for name in ("RSS, MiB", "files", "threads") * 2))
    with tempfile.TemporaryDirectory() as folder, closing(Churn(scenario := Path(folder, "host.yml"))) as churn:
        os.environ["GPUWARDEN_SIMULATE"] = str(scenario)
        churn.change()
        plan = EXPORTER_PLAN._replace(timeout=0.5)
        with Supervisor(plan) as driver, closing(Server("127.0.0.1:0")) as server:
            server.start()
            footprints = soak(samples, churn, driver, server)
    # Allowances: 2 MiB, and what a probe or a name look-up holds for a moment.
    growth = [last - middle for middle, last in zip(footprints[5], footprints[-1], strict=True)]
    if max(growth) > 2:
        raise SystemExit(f"not flat: {growth}")
    print("flat")


if __name__ == "__main__":
    main()
