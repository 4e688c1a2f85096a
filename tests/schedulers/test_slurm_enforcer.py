"""`enforce --prometheus` over a real Slurm, Prometheus and exporter."""

import json

from schedulers.cluster import DAEMON, NOBODY, start_node
from support.hosts import Scrape
from support.tools import ROOT, eventually, tool

HOOK = ROOT / "deploy/slurm/gpuwarden-hook"
SETTINGS = {
    "TRACKING": "linuxproc",
    "GRES": "gpu:8",
    "GRES_CONF": "Name=gpu File=/dev/nvidia[0-7]",
    "SLURM_EXTRA": f"Prolog={HOOK}\nEpilog={HOOK}\nPrologFlags=Alloc\nPartitionName=debug Nodes=ALL",
}
POLICY = """
defaults: {idle_limit: 2s, on_runaway: end, grace: 4s}
overrides:
  - {match: {accounts: [demo]}, on_runaway: alert}
  - {match: {partitions: [debug], hosts: [node1]}, on_runaway: alert}
"""
TARGET = {"targets": ["127.0.0.1:10400"], "labels": {"cluster": "lab"}}
PROMETHEUS = {"scrape_configs": [{"job_name": "gpuwarden", "scrape_interval": "500ms", "static_configs": [TARGET]}]}
JOB = "#!/bin/sh\nsleep 600 &\necho $! $SLURM_JOB_ID $SLURM_JOB_GPUS >jobNAME$SLURM_ARRAY_TASK_ID\nwait\n"
ASK = """
from gpuwarden.enforce.slurm.commands import count_gpus, find_job, hosts_of
assert find_job("999") is None
for job in map(find_job, "14"):
    print(job.name, count_gpus(job), *hosts_of(job))
"""
ENFORCE = "gpuwarden enforce --prometheus=127.0.0.1:9090 --policy.file=../policy.yml --collector.interval=500ms"


def test_only_wholly_idle_jobs_are_cancelled_and_an_array_task_goes_alone():
    with start_node("slurm", [{"minor": minor} for minor in range(8)], **SETTINGS) as node:

        def start(name, flags):
            node.run(f"sbatch {flags} --output=out{name}%a", NOBODY, input=JOB.replace("NAME", name))

        def set_to_work(name):
            pid, _, gpus = node.output(f"job{name}")[0].split()
            node.gpus.set(int(gpus.split(",")[0]), processes=[{"pid": int(pid), "utilization": 80}])

        def background(name, command, user=0):
            node.run(f"({command} >{name}.log 2>{name}.err &)", user)

        def events(name, kind):
            found = map(json.loads, (node.folder / f"jobs/{name}.log").read_text().split("\n")[:-1])
            return sorted(event.get("slurm_id") for event in found if event["event"] == kind)

        def running():
            return sorted(node.run("squeue --noheader --states=running --format=%i").split())

        start("array", "--array=0-2 --gres=gpu:1")
        # The last task to start keeps the array's own id, and scancel of that id would end all three.
        assert node.output("jobarray2")[0].split()[1] == "1"
        start("half", "--gres=gpu:2")
        start("account", "--gres=gpu:1 --account=demo")
        start("partition", "--gres=gpu:1 --partition=debug")
        node.run("salloc --no-shell --gres=gpu:1", DAEMON)
        set_to_work("array0")
        set_to_work("half")
        everything = ["1_0", "1_1", "1_2", "4", "5", "6", "7"]
        eventually(lambda: running() == everything)
        assert node.run("python -", DAEMON, input=ASK).split() == ["1_2", "1", "node1", "4", "2", "node1"]

        (node.folder / "policy.yml").write_text(POLICY)
        (node.folder / "policy.yml").chmod(0o644)
        (node.folder / "prometheus.yml").write_text(json.dumps(PROMETHEUS))
        background("serve", "gpuwarden serve --policy.file=../policy.yml --collector.interval=500ms")
        files = "--config.file=../prometheus.yml --storage.tsdb.path=../data --web.listen-address=127.0.0.1:9090"
        background("prometheus", f"{tool('prometheus')} {files}")
        background("dry", f"{ENFORCE} --dry-run --web.listen-address=127.0.0.1:10402", DAEMON)
        eventually(lambda: events("dry", "outcome") == ["1_1", "1_2", "7"], 90)
        assert running() == everything
        assert (node.folder / "jobs/outarray2").read_text() == ""

        background("enforce", f"SCANCEL_PARTITION=debug {ENFORCE} --cluster=lab")
        eventually(lambda: "1_1" in events("enforce", "warning"))
        set_to_work("array1")
        eventually(lambda: events("enforce", "outcome") == ["1_2", "7"], 60)
        assert running() == ["1_0", "1_1", "4", "5", "6"]
        assert (events("enforce", "warning"), events("enforce", "reprieve")) == (["1_1", "1_2", "7"], ["1_1"])
        assert "will be ended at" in node.output("outarray2")[0]
        assert (node.folder / "jobs/outarray0").read_text() == ""
        fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:10401/metrics').read().decode())"
        scrape = lambda: Scrape(node.run(f'python -c "{fetch}"').encode())  # noqa: E731
        eventually(
            lambda: scrape().by("enforcer_ended_timestamp_seconds", "job_id", outcome="ended").keys() == {"1", "7"}
        )
