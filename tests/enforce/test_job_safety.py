"""The rules for jobs on several nodes, over random histories. tests/schedulers has the real Slurm, on one node."""

import json
import random
from collections import Counter

import pytest

from gpuwarden.cluster.prometheus import Sample
from gpuwarden.enforce.cases import NoEvidence
from gpuwarden.enforce.enforcer import Enforcer
from gpuwarden.enforce.events import EventLog
from gpuwarden.enforce.slurm import commands
from gpuwarden.enforce.slurm.cluster import SlurmCluster
from gpuwarden.enforce.slurm.readings import JobGpu, read_jobs
from gpuwarden.model import Moment
from gpuwarden.policy.limits import Policy, Rule

LIMIT, GRACE, STEP = 120, 180, 30
POLICY = Policy((Rule({}, {"idle_limit": LIMIT, "on_runaway": "end", "grace": GRACE}),))
JOB = commands.Job("7", "7", "RUNNING", "0", "1000", "ada", "n[1-2]", "all", "lab")
GPUS = [(node, index) for node in ("n1", "n2") for index in (0, 1)]
TROUBLES = "work", "unknown", "node_down", "gpu_absent", "node_absent", "suspended", "requeued", "outage", "restart"


class History:
    """One job, on two GPUs of each of two nodes."""

    def __init__(self, monkeypatch, **job):
        self.now, self.trouble, self.gpu, self.events, self.cancelled = 10_000, None, GPUS[0], [], []
        self.job = JOB._replace(**job)
        self.last_active = dict.fromkeys(GPUS, self.now)
        monkeypatch.setattr(commands, "find_job", lambda _: self.job)
        monkeypatch.setattr(commands, "hosts_of", lambda _: {"n1", "n2"})
        monkeypatch.setattr(commands, "count_gpus", lambda _: len(GPUS))
        monkeypatch.setattr(commands, "notify", lambda *_: None)
        monkeypatch.setattr(commands, "cancel", self.cancelled.append)
        self.restart()

    def restart(self):
        now = lambda: Moment(self.now, self.now, self.now)  # noqa: E731
        log = EventLog(lambda line: self.events.append(json.loads(line)), now, dry_run=False)
        self.enforcer = Enforcer(SlurmCluster(self.read, now), lambda: POLICY, now, log, 1000)

    def step(self, trouble=None, gpu=GPUS[0]):
        self.now, self.trouble, self.gpu = self.now + STEP, trouble, gpu
        start = str(self.now) if trouble == "requeued" else self.job.start
        self.job = self.job._replace(state="SUSPENDED" if trouble == "suspended" else "RUNNING", start=start)
        if trouble in ("work", "unknown"):
            self.last_active[gpu] = self.now if trouble == "work" else self.last_active[gpu] + STEP
        if trouble == "restart":
            self.restart()
        self.enforcer.run_round()

    def read(self):
        if self.trouble == "outage":
            raise NoEvidence("no answer")
        readings = []
        for node, index in GPUS:
            trouble = self.trouble if node == self.gpu[0] else None
            if trouble != "node_absent" and (trouble, index) != ("gpu_absent", self.gpu[1]):
                host, active = None if trouble == "node_down" else f"{node}.lab", self.last_active[node, index]
                readings.append(JobGpu(host, self.now, active, LIMIT, str(index), f"{node}-{index}", "ada", []))
        return {"7": readings}, True


def test_a_job_is_cancelled_only_after_a_grace_with_every_gpu_seen_idle(monkeypatch):
    seen = Counter()
    for seed in range(200):
        chance, history = random.Random(seed), History(monkeypatch)
        troubled = worked = history.now
        while not history.cancelled:
            history.step(trouble := chance.choice(TROUBLES) if chance.random() < 0.15 else None, chance.choice(GPUS))
            troubled, worked = history.now if trouble else troubled, history.now if trouble == "work" else worked
            if any(event["event"] == "warning" for event in history.events):
                warned = history.now
            seen.update(event["event"] for event in history.events)
            history.events.clear()
        assert troubled < warned <= history.now - GRACE and warned - worked >= LIMIT, seed
    assert seen["reprieve"] > 100


@pytest.mark.parametrize("job, why", [({"name": "7+0"}, "heterogeneous"), ({"user": "bob"}, "another user")])
def test_is_spared(monkeypatch, job, why):
    history = History(monkeypatch, **job)
    for _ in range(30):
        history.step()
    [event] = history.events
    assert (event["event"], why in event["why"], history.cancelled) == ("spared", True, [])


def test_data_that_has_stopped_coming_cancels_nothing(monkeypatch):
    history = History(monkeypatch)
    while not history.events:
        history.step()
    frozen = history.read()
    history.enforcer._domain._read = lambda: frozen
    for _ in range(30):
        history.step()
    assert ([event["event"] for event in history.events], history.cancelled) == (["warning", "reprieve"], [])


def test_gpus_are_counted_on_every_node(monkeypatch):
    details = """JobId=7 JobName=x
   JOB_GRES=gpu:h100:7
     Nodes=n[1-3] CPU_IDs=0-1 Mem=0 GRES=gpu:h100:2(IDX:0,2),nic:1(IDX:0)
     Nodes=n4 CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:3)
"""
    monkeypatch.setattr(commands, "_run", lambda *command: "n1\nn2\nn3\n" if "hostnames" in command else details)
    assert commands.count_gpus.__wrapped__(JOB) == 7


def test_a_job_is_found_only_by_one_row_of_its_own(monkeypatch):
    row = "7|7|RUNNING|0|1000|nobody|n[1-2]|all|a|b\n"
    for listing, expected in (row, JOB._replace(user="1000", account="a|b")), (row * 2, None), ("1" + row, None):
        monkeypatch.setattr(commands, "_run", lambda *_, listing=listing: listing)
        assert commands.find_job("7") == expected


def test_several_clusters_need_naming():
    class Prometheus:
        url = "there"

        def query(self, _):
            return [Sample({"cluster": name, "hostname": "n1"}, 0) for name in "ab"]

    with pytest.raises(NoEvidence, match="--cluster"):
        read_jobs(Prometheus(), None)
