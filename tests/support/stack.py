"""A real Prometheus and Alertmanager under `up` and the demo."""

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


class StackCommand:
    """A running command that starts servers, and keeps its files in `home`. Its PATH has only what is in folder/bin."""

    def __init__(self, command, folder, home, env=(), prometheus="prometheus"):
        self.home, programs, self._log = home, folder / "bin", folder / "stack.log"
        programs.mkdir(exist_ok=True)
        if not (programs / "prometheus").exists():
            (programs / "prometheus").symlink_to(tool(prometheus))
            (programs / "alertmanager").symlink_to(tool("alertmanager", "prometheus-alertmanager"))
        env = {**dict(env), "PATH": str(programs)}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)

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
                if os.readlink(process / "cwd").startswith(str(self.home)):
                    found[int(process.name)] = (process / "cmdline").read_text()
        return found

    def listening_addresses(self):
        sockets = set()
        for pid in self.process.pid, *self.descendants():
            with suppress(OSError):
                for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                    with suppress(OSError):
                        sockets.add(os.readlink(descriptor))
        tables = Path("/proc/net").glob("tcp*")
        rows = [line.split() for table in tables for line in table.read_text().splitlines()]
        return [row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


class DemoCommand(StackCommand):
    def __init__(self, program, folder, *flags, env=()):
        (folder / "tmp").mkdir()
        super().__init__([program, "demo", *flags], folder, folder / "tmp", {"TMPDIR": folder / "tmp", **dict(env)})
