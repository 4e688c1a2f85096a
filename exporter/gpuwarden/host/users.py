"""The names of users and groups, without waiting for a slow directory."""

import grp
import os
import pwd
import threading
import time
from queue import SimpleQueue

from gpuwarden.text import printable

_PATIENCE = 0.25  # how long one sample waits for the user directory, in all
_NAME_LIFETIME = 3600
_RETRY_UNNAMED_AFTER = 60
_MOST_NAMES = 1024


class UserNames:
    """Looks names up on a thread of its own, because a network directory can stall. Until then a user is a number."""

    def __init__(self) -> None:
        self._names: dict[int, tuple[str, float]] = {}  # with the time to ask again
        self._asked: dict[int, int] = {}  # the unanswered, with the sample in which each was asked for
        self._sample = 0
        self._requests: SimpleQueue[int] = SimpleQueue()
        self._changed = threading.Condition()
        self._working = False
        self._patience = _PATIENCE

    def start_sample(self) -> None:
        self._sample += 1
        self._patience = _PATIENCE

    def get(self, uid: int) -> str:
        asked_at, patience = time.monotonic(), self._patience
        name, expiry = self._names.get(uid, ("", 0))
        if asked_at < expiry:
            return name
        with self._changed:
            if uid not in self._asked:
                self._ask(uid)
            # Other GPUs' threads may be waiting for the same name, and time that they share counts once.
            if not name and self._asked[uid] == self._sample:
                self._changed.wait_for(lambda: uid in self._names, patience)
                self._patience = min(self._patience, patience - (time.monotonic() - asked_at))
            return self._names.get(uid, (str(uid), 0))[0]

    def _fetch(self, uid: int) -> str:
        return pwd.getpwuid(uid).pw_name

    def _ask(self, uid: int) -> None:
        self._asked[uid] = self._sample
        self._requests.put(uid)
        if not self._working:
            self._working = True
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while self._look_up(self._requests.get()):
            pass

    def _look_up(self, uid: int) -> bool:
        """Returns whether more requests wait."""
        try:
            name, lifetime = printable(self._fetch(uid)), _NAME_LIFETIME
        except KeyError:  # an outage of the directory looks the same, so a known name stays
            name, lifetime = self._names.get(uid, (str(uid), 0))[0], _RETRY_UNNAMED_AFTER
        with self._changed:
            self._names[uid] = name, time.monotonic() + lifetime
            if len(self._names) > _MOST_NAMES:
                del self._names[next(iter(self._names))]
            del self._asked[uid]
            self._changed.notify_all()
            self._working = not self._requests.empty()
            return self._working


class GroupNames(UserNames):
    def _fetch(self, gid: int) -> str:
        return grp.getgrgid(gid).gr_name


class Memberships(UserNames):
    """A user's groups, where no process shows them."""

    def gids(self, uid: int) -> tuple[int, ...]:
        return tuple(map(int, self.get(uid).split()[1:]))

    def _fetch(self, uid: int) -> str:
        user = pwd.getpwuid(uid)
        return " ".join(map(str, [uid, *os.getgrouplist(user.pw_name, user.pw_gid)]))
