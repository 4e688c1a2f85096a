"""The enforcer's own code over simulated GPUs, on a clock that the test moves, and the command itself."""

import json
import subprocess
import sys

from gpuwarden.enforce.cases import Outcome
from gpuwarden.enforce.enforcer import Enforcer
from gpuwarden.enforce.events import EventLog
from gpuwarden.enforce.local.arrivals import Arrivals
from gpuwarden.enforce.local.host import PLAN, LocalHost
from gpuwarden.host.enforcer_reports import Notice, Report, Subject
from gpuwarden.policy.watched_file import PolicyFile
from support.rig import Rig
from support.tools import eventually

POLICY = "defaults: {idle_limit: 1m, time_limit: 1d, on_runaway: end, grace: 2m}\n"


class HarmlessHost(LocalHost):
    """Made-up pids could be real ones, so it only notes what it is asked to do."""

    def __init__(self, bench, *arguments):
        super().__init__(*arguments)
        self._bench = bench

    def tell(self, case, message):
        self._bench.told.append((case.key, message))
        return 1

    def end(self, case):
        self._bench.ended.append(case.key[0])

    def outcome(self, case):
        return Outcome.ENDED, ""

    def _may_signal(self, case):
        return True


class Bench:
    def __init__(self, folder, gpus, policy=POLICY, dry_run=False, most=3):
        self.folder, self._dry_run, self._most = folder, dry_run, most
        self.rig = Rig(folder, gpus, collectors=PLAN.collectors, interval=PLAN.interval)
        self.events, self.told, self.ended, self._arrivals = [], [], [], None
        self.set_policy(policy)
        self.restart()

    def set_policy(self, text):
        (self.folder / "enforced.yml").write_text(text)

    def relate(self, pid, parent, command="python", group=None, uid=1000):
        """Give a made-up process its place in a made-up /proc."""
        (folder := self.folder / "proc" / str(pid)).mkdir(parents=True)
        (folder / "stat").write_text(f"{pid} ({command}) S {parent} {group or pid}" + " 1" * 20)
        (folder / "status").write_text(f"\nUid:\t{uid}\n")

    def restart(self):
        if self._arrivals:
            self._arrivals.close()
        self._arrivals, now = Arrivals(str(self.folder / "state"), print), self.rig.machine.now
        log = EventLog(lambda line: self.events.append(json.loads(line)), now, self._dry_run)
        policy = PolicyFile(str(self.folder / "enforced.yml"))
        self.enforcer = Enforcer(self.make_host(), policy.current, now, log, self._most)

    def make_host(self):
        return HarmlessHost(self, self.rig.sample, self._arrivals, self._dry_run, str(self.folder))

    def run(self, seconds, step=10):
        for _ in range(int(seconds // step)):
            self.rig.advance(step)
            self.report = self.enforcer.run_round()
        return self

    def logged(self, event, key="pid"):
        return [one[key] for one in self.events if one["event"] == event]

    def close(self):
        self._arrivals.close()
        self.rig.close()


class EnforceCommand:
    def __init__(self, folder, env, policy, *flags):
        (file := folder / "enforced.yml").write_text(policy)
        file.chmod(0o644)
        self._log = folder / "enforce.log"
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "gpuwarden", "enforce", f"--policy.file={file}", *flags]
            self.process = subprocess.Popen(command, env=env, stdout=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def events(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def expect(self, event, seconds=30):
        return eventually(lambda: [one for one in self.events() if one["event"] == event], seconds)[0]


def sample_report():
    """One with something for every metric."""
    notice = Notice(Subject("5000000", "", "ada", "python", "GPU 0"), "idle", 1_900_000_000)
    ended = notice._replace(subject=Subject(job_id="7", user="bob", place="node[1-2]"), outcome="ended")
    return Report(False, 1_899_999_000.0, "limit", {"idle": 2}, {"idle": 0}, {"ended": 1}, [notice], [ended])
