"""Whoever can change the policy can have anyone's process ended, so only we and root may be able to."""

import os
import stat
from pathlib import Path

from gpuwarden.errors import ConfigError
from gpuwarden.policy.limits import Policy

_MOST_LINKS = 40


def trusted(policy: Policy) -> Policy:
    """Raises ConfigError if someone else could change its file, or put another in its place."""
    if policy.file:
        try:
            _check(Path(policy.file).absolute(), _MOST_LINKS)
        except OSError as error:
            raise ConfigError(f"{policy.file}: {error.strerror}") from None
        except ValueError as error:
            raise ConfigError(f"{policy.file}: others could change this policy, since {error}") from None
    return policy


def _check(path: Path, links_left: int) -> None:
    for step in (path, *path.parents):
        status = step.lstat()
        if status.st_uid not in (0, os.geteuid()):
            raise ValueError(f"{step} belongs to uid {status.st_uid}; give it to root")
        if stat.S_ISLNK(status.st_mode):
            if not links_left:
                raise ValueError("it lies behind too many links")
            _check(step.parent / step.readlink(), links_left - 1)
        # In a sticky folder, such as /tmp, nobody can replace what is another's. An ACL shows in the group's bits.
        elif status.st_mode & 0o022 and not (stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX):
            raise ValueError(f"they can write to {step}; run `chmod go-w` on it")
