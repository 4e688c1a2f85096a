"""A real scheduler on one node, in private namespaces, with simulated GPUs."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.hosts import Host, Scrape
from support.tools import ROOT, eventually, tool, unavailable

DAEMON, NOBODY = 1, 65534
NAMESPACES = ["--net", "--uts", "--mount", "--pid"]

_LOOK = """
import json
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.sampling.look import look
gpus = look(ReadingPlan(process_detail=True)).gpus
print(json.dumps([[one._asdict() for one in gpu.allocations] for gpu in gpus]))
"""


class Node:
    def __init__(self, folder, gpus, settings):
        self.folder = folder
        self.gpus = Host(folder / "gpus.yml", gpus)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
            "GPUWARDEN_SIMULATE": str(self.gpus.file),
            "SGE_ROOT": str(folder / "sge"),
            "SGE_CELL": "default",
            "SLURM_CONF": str(folder / "slurm.conf"),
        } | settings
        self.init = None
        self._ports = itertools.count(10400)  # the node has a network of its own

    def run(self, script, user=0, check=True, **options):
        """Run a shell script on the node, in the jobs' folder."""
        enter = [tool("nsenter"), f"--target={self.init}", *NAMESPACES, f"--setuid={user}", f"--setgid={user}"]
        command = [*enter, "bash", "-o", "pipefail", "-c", f"cd {self.folder}/jobs && {script}"]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120, **options)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout if check else done

    def output(self, name):
        """The whole lines of a file that a job writes."""
        file = self.folder / "jobs" / name
        return eventually(lambda: (text := file.read_text()).endswith("\n") and text.splitlines(), 60)

    def allocations(self, *fields):
        """These fields of each GPU's allocations, as an ordinary user sees them."""
        gpus = json.loads(self.run("python -", DAEMON, input=_LOOK))
        return [["/".join(str(one[field]) for field in fields) for one in allocations] for allocations in gpus]

    def wait_for_files(self, *names):
        script = "ls /run/gpuwarden-allocations 2>/dev/null || true"
        eventually(lambda: sorted(self.run(script).split()) == sorted(names), 60)

    def process_info(self, pid, user):
        """The labels that an exporter, run by this user, gives to a process of the node."""
        self.gpus.set(0, processes=[{"pid": pid, "memory": "2GiB"}])
        port = next(self._ports)
        self.run(f"(gpuwarden serve --web.listen-address=127.0.0.1:{port} &>serve-{port}.log &)", user)
        fetch = f"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{port}/metrics').read().decode())"
        scrape = lambda: Scrape(self.run(f'python -c "{fetch}"').encode())  # noqa: E731
        [series] = eventually(lambda: scrape().all("process_info", pid=pid), 60)
        return series.labels


@contextlib.contextmanager
def start_node(scheduler, gpus=(), also_open=(), **settings):
    """`settings` are the daemons' further environment. Every user there can reach the folders in `also_open`."""
    for program in ("ip", {"gridengine": "sge_execd", "slurm": "slurmd", "kubelet": "kubelet"}[scheduler]):
        tool(program)
    unshare = [tool("unshare"), *NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid() or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        unavailable("a scheduler needs root and private namespaces")
    with tempfile.TemporaryDirectory(prefix="gpuwarden-") as folder, tempfile.TemporaryFile("w+") as log:
        os.chmod(folder, 0o755)
        node = Node(Path(folder), gpus, settings)
        paths = sorted({sys.base_prefix, sys.prefix, str(ROOT), *also_open})
        command = [*unshare, "bash", Path(__file__).with_name("node.sh"), scheduler, folder, *paths]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=node.env, stderr=log, text=True, **pipes) as outer:
            ready = outer.stdout.readline()
            log.seek(0)
            assert ready == "ready\n", log.read()
            node.init = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
            yield node
