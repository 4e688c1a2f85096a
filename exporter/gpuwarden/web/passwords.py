"""The `basic_auth_users` section, and checking passwords against it without holding up other clients."""

import base64
import hmac
import os
import re
import threading
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass

import bcrypt

from gpuwarden.configfile import Setting
from gpuwarden.web.connection import Connection

MAX_COST = 16  # a check then takes seconds
_HASH = r"\$2[aby]\$([0-9]{2})\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}"
_SIGNIFICANT_BYTES = 72  # the tools that make hashes ignore the rest; the library refuses it

Users = Mapping[bytes, bytes]


def read_users(section: Setting) -> Users:
    users = {}
    for name, entry in section.section().items():
        if ":" in name or not name.isprintable():
            entry.fail("a user's name cannot hold a colon or a control character")
        # The value is never quoted: it may be the password itself.
        match = re.fullmatch(_HASH, entry.text().strip()) or entry.fail("expected a bcrypt hash, such as $2y$10$...")
        if not 4 <= int(match[1]) <= MAX_COST:
            entry.fail(f"the hash's cost must be from 4 to {MAX_COST}")
        users[name.encode()] = match[0].encode()
    return users or section.fail("lists no user; to ask for no password, leave it out")


@dataclass(eq=False)
class _Attempt:
    connection: Connection
    fingerprint: bytes
    password: bytes
    hashed: bytes
    user_exists: bool


class Checker:
    """Remembers verdicts, and reaches new ones on a thread of its own, one at a time."""

    def __init__(self) -> None:
        self._secret = os.urandom(32)
        self._lock = threading.Lock()
        self._right: set[bytes] = set()  # apart from the wrong ones, which therefore cannot push them out
        self._wrong: deque[bytes] = deque(maxlen=256)
        self._waiting: list[_Attempt] = []
        self._working = False

    def admits(self, users: Users, authorization: str, connection: Connection) -> bool:
        try:
            scheme, encoded = authorization.split()
            user, password = base64.b64decode(encoded, validate=True).split(b":", 1)
        except ValueError:
            return False
        if scheme.lower() != "basic":
            return False
        # An unknown user costs a check too, so the time taken does not tell which names exist.
        hashed, password = users.get(user) or max(users.values()), password[:_SIGNIFICANT_BYTES]
        exists = user in users
        fingerprint = hmac.digest(self._secret, b"%d%b%b:%b" % (exists, hashed, user, password), "sha256")
        if not self._decided(fingerprint):
            self._queue(_Attempt(connection, fingerprint, password, hashed, exists))
        return fingerprint in self._right

    def _decided(self, fingerprint: bytes) -> bool:
        return fingerprint in self._right or fingerprint in self._wrong

    def _queue(self, attempt: _Attempt) -> None:
        with self._lock:
            if not self._working:
                # Not a daemon: an interpreter that exits under bcrypt's native code can abort.
                threading.Thread(target=self._work, name="passwords", daemon=False).start()
                self._working = True
            self._waiting.append(attempt)
        try:
            attempt.connection.wait_until(lambda: self._decided(attempt.fingerprint))
        finally:
            with self._lock:
                self._waiting.remove(attempt)

    def _work(self) -> None:
        while attempt := self._next():
            if bcrypt.checkpw(attempt.password, attempt.hashed) and attempt.user_exists:
                self._right.add(attempt.fingerprint)
            else:
                self._wrong.append(attempt.fingerprint)
            with self._lock:
                for waiting in self._waiting:
                    if waiting.fingerprint == attempt.fingerprint:
                        waiting.connection.woken.set()

    def _next(self) -> _Attempt | None:
        """The oldest attempt of the address that is trying the fewest passwords, so that guessers wait longest."""
        with self._lock:
            undecided = [attempt for attempt in self._waiting if not self._decided(attempt.fingerprint)]
            distinct = {(attempt.connection.peer, attempt.fingerprint) for attempt in undecided}
            guesses = Counter(peer for peer, _ in distinct)
            self._working = bool(undecided)
            return min(undecided, key=lambda attempt: guesses[attempt.connection.peer], default=None)
