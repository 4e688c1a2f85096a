"""Samples on a timer, publishes the result, and obeys signals in between."""

import signal
import time
from queue import Empty, SimpleQueue

from gpuwarden.driver import Needs, now
from gpuwarden.driver.supervisor import Supervisor
from gpuwarden.errors import ConfigError
from gpuwarden.model import Fault, Snapshot
from gpuwarden.policy import Policy, load_policy
from gpuwarden.serve.exposition import Exposition
from gpuwarden.serve.journal import Journal, log
from gpuwarden.serve.pages import pages
from gpuwarden.web import Server

LONGEST_RELEASE = 1800  # so that a forgotten release cannot silence a host for good
_RELEASED = Fault(0, "the exporter was told to let go of the GPUs")
_SECOND_SAMPLE_AFTER = 1.0  # constants, costly readings and the first means arrive with the second sample


class Loop:
    def __init__(
        self, needs: Needs, driver: Supervisor, server: Server, policy: Policy, policy_file: str | None
    ) -> None:
        self._needs, self._driver, self._server, self._policy_file = needs, driver, server, policy_file
        self._exposition = Exposition(policy, names="names" in needs.collectors)
        self._history = self._exposition.history
        self._journal = Journal()
        self._released_until = 0.0

    def run(self, signals: SimpleQueue[int]) -> None:
        self._publish(None)
        self._server.start()
        pause = min(self._needs.interval, _SECOND_SAMPLE_AFTER)
        due = time.monotonic()
        while True:
            self._sample()
            # After an overrun the schedule starts afresh, so that a slow driver is not called without a break.
            due = max(due + pause, time.monotonic() + pause / 10)
            pause = self._needs.interval
            try:
                self._obey(signals.get(timeout=max(0.0, due - time.monotonic())))
                due = time.monotonic()
            except Empty:
                pass

    def _sample(self) -> None:
        released = time.monotonic() < self._released_until
        if self._history.released and not released:
            log.info("taking up the GPUs again")
        snapshot = Snapshot(now(), fault=_RELEASED) if released else self._driver.sample()
        self._history.released, self._history.restarts = released, self._driver.restarts
        self._publish(snapshot)
        if not released:
            self._journal.note(snapshot, [record.gpu for record in self._history.gpus.values()])

    def _publish(self, snapshot: Snapshot | None) -> None:
        self._server.publish(pages(self._exposition.render(snapshot), self._history))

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
            self._exposition.policy = load_policy(self._policy_file)
        except ConfigError as error:
            self._history.policy_loaded = False
            log.error("keeping the old policy: %s", error)
        else:
            self._history.policy_loaded = True
            log.info("reloaded the policy from %s", self._exposition.policy.file or "the built-in defaults")
