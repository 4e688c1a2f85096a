"""Samples on a timer, publishes the result, and obeys signals in between."""

import signal
import time
from queue import Empty, SimpleQueue

from gpuwarden.daemon.change_log import ChangeLog, log
from gpuwarden.daemon.pages import pages
from gpuwarden.daemon.state_keeper import StateKeeper
from gpuwarden.errors import ConfigError
from gpuwarden.host.clock import now
from gpuwarden.host.enforcer_reports import read_reports
from gpuwarden.metrics.exposition import EnforcerExposition, Exposition
from gpuwarden.model import Fault, Snapshot
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.file import load_policy
from gpuwarden.policy.limits import Policy
from gpuwarden.sampling.supervisor import Supervisor
from gpuwarden.sharing import board
from gpuwarden.sharing.reservations import reservations_in, with_reservations
from gpuwarden.web import Server

LONGEST_RELEASE = 1800  # so that a forgotten release cannot silence a host for good
_RELEASED = Fault(0, "the exporter was told to let go of the GPUs")
_LEAST_PATIENCE = 10.0  # before a loop that publishes nothing counts as stalled
_SECOND_SAMPLE_AFTER = 1.0  # constants, costly readings and the first means arrive with the second sample


class SamplingLoop:
    def __init__(
        self,
        plan: ReadingPlan,
        driver: Supervisor,
        server: Server,
        keeper: StateKeeper,
        policy: Policy,
        policy_file: str | None,
    ) -> None:
        self._plan, self._driver, self._server, self._policy_file = plan, driver, server, policy_file
        self._exposition = Exposition(names="names" in plan.collectors)
        self._enforcer = EnforcerExposition(names="names" in plan.collectors)
        self._keeper, self._state, self._policy = keeper, keeper.state, policy
        self._earlier_restarts = self._state.restarts
        self._change_log = ChangeLog()
        self._released_until = 0.0

    def run(self, signals: SimpleQueue[int]) -> None:
        self._publish()
        self._server.start()
        pause = min(self._plan.interval, _SECOND_SAMPLE_AFTER)
        due = time.monotonic()
        while True:
            self._sample()
            # After an overrun the schedule starts afresh, so that a slow driver is not called without a break.
            due = max(due + pause, time.monotonic() + pause / 10)
            pause = self._plan.interval
            try:
                self._obey(signals.get(timeout=max(0.0, due - time.monotonic())))
                due = time.monotonic()
            except Empty:
                pass

    def _sample(self) -> None:
        released = time.monotonic() < self._released_until
        if self._state.released and not released:
            log.info("taking up the GPUs again")
        snapshot = Snapshot(now(), fault=_RELEASED) if released else self._driver.sample()
        self._state.released, self._state.restarts = released, self._earlier_restarts + self._driver.restarts
        claims = reservations_in(board.read())
        if "names" not in self._plan.collectors:
            claims = [claim._replace(user="") for claim in claims]
        self._state.advance(with_reservations(snapshot, claims), self._policy)
        self._keeper.save()
        self._publish()
        if not released:
            self._change_log.note(snapshot, [record.gpu for record in self._state.gpus.values()])

    def _publish(self) -> None:
        names = "names" in self._plan.collectors
        patience = max(_LEAST_PATIENCE, 3 * (self._plan.interval + self._plan.timeout))
        metrics = self._exposition.render(self._state) + self._enforcer.render(read_reports())
        self._server.publish(pages(metrics, self._state, self._policy, names, patience))

    def _obey(self, number: int) -> None:
        if number == signal.SIGHUP:
            self._reload_policy()
        elif number == signal.SIGUSR1:
            self._driver.let_go()
            self._released_until = time.monotonic() + LONGEST_RELEASE
            log.info("let go of the GPUs, until SIGUSR2 or for %d minutes", LONGEST_RELEASE // 60)
        else:
            self._released_until = 0.0

    def _reload_policy(self) -> None:
        try:
            self._policy = load_policy(self._policy_file)
        except ConfigError as error:
            self._state.policy_loaded = False
            log.error("keeping the old policy: %s", error)
        else:
            self._state.policy_loaded = True
            log.info("reloaded the policy from %s", self._policy.file or "the built-in defaults")
