"""A real Prometheus and Alertmanager over the demo's simulated cluster."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from gpuwarden.commands.demo import missing
from gpuwarden.stack.simulated_hosts import DemoStack
from support.tools import eventually, tool


@contextmanager
def demo_cluster(folder, prometheus="prometheus", cluster="demo"):
    """Six hours of history, then live data, once the demo's alerts have been delivered. Start it in the main thread.

    It has prometheus_url, alertmanager_url, exporters (addresses by host), prometheus.query() and
    receiver.notifications. With cluster=None the targets have no such label. History has a sample a minute, so
    a rate over it needs a window of at least 2m. Host gpu-01 has something for every panel.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stack = DemoStack(folder, {"cluster": cluster} if cluster else {})
    with stack.running(tool(prometheus), tool("alertmanager", "prometheus-alertmanager")):
        stack.programs.wait_until(lambda: not missing(stack.receiver.notifications), "the notifications")
        yield stack


class DemoCommand:
    """A running `gpuwarden demo`, which keeps its files under `folder`. Its PATH has only what is in folder/bin."""

    def __init__(self, program, folder, *flags, env=()):
        self.temporary, programs, self._log = folder / "tmp", folder / "bin", folder / "demo.log"
        self.temporary.mkdir()
        programs.mkdir(exist_ok=True)
        (programs / "prometheus").symlink_to(tool("prometheus"))
        (programs / "alertmanager").symlink_to(tool("alertmanager", "prometheus-alertmanager"))
        env = {"PATH": str(programs), "TMPDIR": str(self.temporary), **dict(env)}
        with self._log.open("w") as log:
            self.process = subprocess.Popen([program, "demo", *flags], cwd=folder, env=env, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def output(self):
        return self._log.read_text()

    def shows(self, *texts):
        """The output, once it has all of these."""
        eventually(lambda: self.process.poll() is not None or all(text in self.output() for text in texts), 240)
        assert all(text in self.output() for text in texts), self.output()
        return self.output()

    def descendants(self):
        """Command lines by pid. They are known by their working folder, which an orphan keeps."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(process / "cwd").startswith(str(self.temporary)):
                    found[int(process.name)] = (process / "cmdline").read_text()
        return found
