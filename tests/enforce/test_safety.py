"""The rules of safety, over random histories. The test keeps its own account of what really happened."""

import random
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

from support.enforcement import Bench

IDLE_LIMIT, TIME_LIMIT, GRACE, STEP, MOST = 60, 900, 90, 10, 3
ENDING = f"defaults: {{idle_limit: {IDLE_LIMIT}, time_limit: {TIME_LIMIT}, on_runaway: end, grace: {GRACE}}}\n"
OVERRIDES = "overrides: [{match: {users: [cy]}, on_runaway: alert}, {match: {hosts: '*'}, idle_memory: 1GiB}]"
POLICIES = [ENDING + OVERRIDES] * 4 + [ENDING.replace("end", "alert"), ENDING + "overrides: [oops"]
ORDINARY = {"user": "ada", "uid": 1000}, {"user": "root", "uid": 0, "container_id": "c" * 64}
PROTECTED = (
    {"user": "root", "uid": 0},
    {"user": "vllm", "uid": 990, "unit": "vllm.service"},
    {"user": "ada", "uid": 1000, "scheduler": "slurm", "job_id": "7"},
    {"user": "ada", "uid": 1000, "scheduler": "kubernetes"},
    {"user": "ada", "uid": 1000, "kind": "mps_client"},
    {"user": "ada", "uid": 1000, "kind": "graphics"},
    {"user": "cy", "uid": 1001},
)
FAULTS = {"fail": 15}, {"fail": {"nvmlDeviceGetComputeRunningProcesses": 999}}


@dataclass
class Made:
    owner: dict
    gpus: list
    born: float
    last_work: float
    working_on: int | None = None
    warned: float | None = None
    protected: bool = field(default=False)


class History:
    def __init__(self, folder, seed):
        self.chance, self.now, self.processes = random.Random(seed), 0, {}
        self.policy, self.faulty, self.disturbed, self.endings = POLICIES[0], None, 0, []
        self.bench = Bench(folder, [{}, {}, {"profile": "a100"}], self.policy, most=MOST)
        self.seen = Counter()

    def step(self):
        self._change_processes()
        self._change_circumstances()
        self.now += STEP
        for made in self.processes.values():
            made.last_work = made.last_work if made.working_on is None else self.now
        if self.faulty is not None or self.policy != POLICIES[0]:
            self.disturbed = self.now
        self._show()
        self.bench.events.clear()
        self.bench.ended.clear()
        self.bench.run(STEP)
        for pid in self.bench.ended:
            self._check_ending(self.processes.pop(pid))
        for event in self.bench.events:
            self.seen[event["event"], event.get("reason")] += 1
            if event["event"] in ("warning", "reprieve") and (made := self.processes.get(int(event["pid"]))):
                made.warned = self.now if event["event"] == "warning" else None
                assert not (made.warned and made.protected)

    def _check_ending(self, made):
        assert not made.protected
        assert made.warned is not None and self.now - made.warned >= GRACE
        assert made.warned > self.disturbed, "a fault, a restart, a step or another policy came after the warning"
        idle = made.warned - made.last_work >= IDLE_LIMIT
        assert idle or made.warned - made.born > TIME_LIMIT
        self.endings.append(self.now)
        assert sum(self.now - time < 3600 for time in self.endings) <= MOST

    def _change_processes(self):
        chance = self.chance
        pid = 5_000_000 + chance.randrange(6)  # so few that they are reused
        if chance.random() < (0.02 if pid in self.processes else 0.3):
            self.processes.pop(pid, None)
            self._show()  # so that the newcomer gets a start of its own; the enforcer never sees the gap
            protected = chance.random() < 0.4
            owner, gpus = (
                chance.choice(PROTECTED if protected else ORDINARY),
                chance.sample(range(3), chance.choice([1, 2])),
            )
            self.processes[pid] = Made(
                owner, gpus, self.now, self.now, chance.choice([None, gpus[0]]), protected=protected
            )
        for pid, made in list(self.processes.items()):
            if chance.random() < 0.004:
                del self.processes[pid]
            elif chance.random() < 0.01:
                made.working_on = chance.choice(made.gpus) if made.working_on is None else None

    def _change_circumstances(self):
        roll, rig = self.chance.random(), self.bench.rig
        if self.faulty is not None and roll < 0.5:
            rig.set(self.faulty, fail=None)
            self.faulty = None
        elif self.policy != POLICIES[0] or roll < 0.01:
            self.policy = self.chance.choice(POLICIES)
            self.bench.set_policy(self.policy)
        elif roll < 0.02:
            self.faulty = self.chance.randrange(3)
            rig.set(self.faulty, **self.chance.choice(FAULTS))
        elif roll < 0.03:
            self.bench.restart()
            self.disturbed, self.endings = self.now, []
        elif roll < 0.04:
            rig.moment = rig.moment._replace(wall=rig.moment.wall + self.chance.choice([-86400, -5, 5, 86400]))
            self.disturbed = self.now

    def _show(self):
        for index, gpu in enumerate(self.bench.rig.scenario["gpus"]):
            gpu["processes"] = [
                {"pid": pid, "utilization": 10 * (made.working_on == index)} | made.owner
                for pid, made in self.processes.items()
                if index in made.gpus
            ]
        self.bench.rig.set(None)


def test_nothing_is_ended_against_the_rules(tmp_path):
    seen = Counter()
    for seed in range(12):
        (folder := tmp_path / str(seed)).mkdir()
        history = History(folder, seed)
        with closing(history.bench):
            for _ in range(400):
                history.step()
        seen += history.seen
    # An enforcer that did nothing would pass all of the above.
    for event in "warning", "reprieve", "ending", "spared":
        assert seen[event, "idle"] >= 10 and seen[event, "overtime"] >= 1, seen
