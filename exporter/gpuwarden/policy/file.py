"""Reads the policy file."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from gpuwarden.model import ComputeMode
from gpuwarden.policy.limits import GPU_MATCHES, OWNER_MATCHES, GpuLimits, Policy, Rule
from gpuwarden.policy.matching import is_pattern
from gpuwarden.units import parse_duration, parse_memory

if TYPE_CHECKING:
    from gpuwarden.configfile import Setting

DEFAULT_FILE = "/etc/gpuwarden/policy.yml"
COMMAND_LENGTH = 15  # the kernel cuts a process's short name here
MOST_PATTERNS = 1000  # each is tried on every new name, whereas plain names are looked up
LONGEST_NAME = 255
MOST_COUNTED = 10**9


def load_policy(file: str | None = None) -> Policy:
    """From `file`, $GPUWARDEN_POLICY_FILE or the default path, whichever comes first; else the built-in defaults."""
    file = file or os.environ.get("GPUWARDEN_POLICY_FILE") or (DEFAULT_FILE if os.path.lexists(DEFAULT_FILE) else None)
    if not file:
        return Policy()
    from gpuwarden import configfile  # PyYAML is slow to import, and most runs have no file

    sections = configfile.load(file).section(("defaults", "overrides"))
    rules = []
    if "defaults" in sections:
        rules.append(Rule({}, _read_values(sections["defaults"].section(_READERS))))
    if "overrides" in sections:
        rules += [_read_override(entry) for entry in sections["overrides"].items() if not entry.empty]
    patterns = {glob for rule in rules for globs in rule.match.values() for glob in globs if is_pattern(glob)}
    if len(patterns) > MOST_PATTERNS:
        sections["overrides"].fail(f"more than the limit of {MOST_PATTERNS} different names with *, ? or [ in them")
    return Policy(tuple(rules), file)


def _read_override(entry: "Setting") -> Rule:
    settings = entry.section(("match", *_READERS))
    if "match" not in settings:
        entry.fail("needs a `match`; settings for every GPU and process go under `defaults`")
    subjects = settings.pop("match").section(GPU_MATCHES + OWNER_MATCHES)
    match = {name: tuple(_read_glob(name, item) for item in globs.items()) for name, globs in subjects.items()}
    for key in settings.keys() & GpuLimits._fields:
        for subject in match.keys() & OWNER_MATCHES:
            settings[key].fail(f"describes a GPU, so it cannot be set under a `{subject}` match")
    if "max_gpus" in settings and match.keys() - {"hosts", "users", "groups"}:
        settings["max_gpus"].fail("describes a user of a host, so it can be matched only by host, user and group")
    return Rule(match, _read_values(settings), override=True)


def _read_glob(subject: str, item: "Setting") -> str:
    glob = item.text().strip()
    wild = is_pattern(glob)
    if len(glob) > LONGEST_NAME:
        item.fail(f"longer than the limit of {LONGEST_NAME} characters")
    if "," in glob:
        item.fail(f"{glob!r} is one name; write several as a list, in [brackets]")
    if subject == "gpus" and not (wild or glob.isdecimal() or glob.upper().startswith("GPU-")):
        item.fail(f"{glob!r} is not a GPU index, a UUID or a glob")
    if subject == "schedulers" and not wild:
        return item.choice(("slurm", "gridengine", "kubernetes"))
    if subject == "commands" and not is_pattern(glob[:COMMAND_LENGTH]):
        return glob[:COMMAND_LENGTH]
    return glob.lower() if subject in ("hosts", "gpus", "schedulers") else glob


def _read_values(settings: Mapping[str, "Setting"]) -> dict[str, Any]:
    values = {
        key: None if setting.null or setting.text().strip().lower() == "none" else _READERS[key](setting)
        for key, setting in settings.items()
        if setting.null or not setting.empty
    }
    if "grace" in values and not values["grace"]:
        settings["grace"].fail("owners need time to answer a warning; to end nothing, write `on_runaway: alert`")
    return values


def _parse_count(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= float(text) <= MOST_COUNTED:
        raise ValueError(f"{text!r} is not a whole number from 1 to {MOST_COUNTED}, or `none`")
    return int(float(text))


def _parse_limit(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise ValueError("a limit of 0 would flag every process; for no limit, write `none`")
    return seconds


_READERS: dict[str, Callable[["Setting"], Any]] = {
    "compute_mode": lambda setting: ComputeMode(setting.choice(list(ComputeMode))),
    "max_users": lambda setting: setting.parse(_parse_count),
    "max_gpus": lambda setting: setting.parse(_parse_count),
    "time_limit": lambda setting: setting.parse(_parse_limit),
    "idle_limit": lambda setting: setting.parse(_parse_limit),
    "idle_memory": lambda setting: setting.parse(parse_memory),
    "on_runaway": lambda setting: setting.choice(("alert", "end")),
    "grace": lambda setting: setting.parse(parse_duration),
}
