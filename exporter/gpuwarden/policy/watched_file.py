"""Keeps the policy current. Parsing it for every report would cost half as much as reading a GPU."""

from contextlib import suppress

from gpuwarden.configfile import MAX_BYTES
from gpuwarden.policy.file import load_policy
from gpuwarden.policy.limits import Policy


class PolicyFile:
    def __init__(self, file: str | None) -> None:
        self._file = file
        self._policy = Policy()
        self._content: bytes | None = None

    def current(self) -> Policy:
        """Raises ConfigError for as long as the file is bad."""
        content = None
        if self._policy.file:
            with suppress(OSError), open(self._policy.file, "rb") as stream:
                content = stream.read(MAX_BYTES + 1)
        if content is None or content != self._content:
            self._policy, self._content = load_policy(self._file), content
        return self._policy
