"""Short ways to describe simulated GPUs, and to ask the commands about them."""

import itertools
import json
import subprocess

from support.tools import tool, unavailable

_PIDS = itertools.count(5_000_000)  # above any real pid

# Trains until SIGTERM, then needs its workers for a last few batches before it saves. It calls `started()` once.
TRAINER = """
import itertools, signal, torch
device = "cuda" if torch.cuda.is_available() else "cpu"
model, stopping = torch.nn.Linear(8, 1).to(device), []
signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
loader = torch.utils.data.DataLoader(torch.randn(64, 8), 8, num_workers=2, persistent_workers=True)
for epoch in itertools.count():
    last = bool(stopping)
    for batch in loader:
        model(batch.to(device)).sum().backward()
    if epoch == 0:
        started()
    if last:
        break
torch.save(model.state_dict(), "checkpoint.pt")
print("saved", flush=True)
"""


def held(user="ada", temperature=40, compute_mode="default", **process):
    """A GPU with one made-up holder."""
    processes = [{"pid": next(_PIDS), "user": user} | process]
    return {"temperature": temperature, "compute_mode": compute_mode, "processes": processes}


def status(host, **options):
    done = host.run("status", "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def uuids(host):
    return [gpu["uuid"] for gpu in status(host)["gpus"]]


def picked(host, *flags, env=None):
    """The indices of the GPUs that `pick` gives."""
    done = host.run("pick", "--format=json", *flags, env=env)
    assert done.returncode == 0, done.stderr
    return [gpu["index"] for gpu in json.loads(done.stdout)["gpus"]]


def refusal(host, *flags, env=None):
    done = host.run("pick", *flags, env=env)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


def unshare(*namespaces):
    """The start of a command that runs as if in a container."""
    command = tool("unshare"), "--map-root-user", *namespaces
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        unavailable("namespaces cannot be made here")
    return command
