"""While the user directory is out of reach, people are bare numbers, and an override by name would miss them."""

import grp
import pwd
from collections.abc import Callable, Collection
from functools import cache

from gpuwarden.model import Allocation, Gpu, Owner
from gpuwarden.policy.limits import GROUPS, Policy

DOUBT = "an override may be meant for it, but the names of its user or groups are unknown"


def may_miss_an_override(policy: Policy, gpu: Gpu, owner: Owner, allocation: Allocation | None) -> bool:
    nameless = owner.user in ("", str(owner.uid))
    for rule in policy.overrides(gpu, owner, allocation, ignoring=("users", "groups")):
        if nameless and _may_name(rule.match.get("users", ()), [owner.uid], _uid):
            return True
        if "groups" in rule.match:
            unnamed = [gid for gid in owner.gids if GROUPS.get(gid) == str(gid)]
            if not owner.gids or (unnamed and _may_name(rule.match["groups"], unnamed, _gid)):
                return True
    return False


def _may_name(globs: Collection[str], ids: Collection[int | None], id_of: Callable[[str], int]) -> bool:
    """Many ids rightly have no name, as in containers. That is harmless if each name is known to be someone else's."""
    try:
        return any(id_of(glob) in ids for glob in globs if not glob.isdecimal() and glob != "*")
    except (KeyError, ValueError):
        return True


@cache
def _uid(name: str) -> int:
    return pwd.getpwnam(name).pw_uid


@cache
def _gid(name: str) -> int:
    return grp.getgrnam(name).gr_gid
