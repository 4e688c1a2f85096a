"""Reads the policy file."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from gpuwarden.model import ComputeMode
from gpuwarden.policy.limits import GPU_MATCHES, OWNER_MATCHES, GpuLimits, Policy, Rule
from gpuwarden.units import parse_duration, parse_memory

if TYPE_CHECKING:
    from gpuwarden.configfile import Setting

DEFAULT_FILE = "/etc/gpuwarden/policy.yml"
COMMAND_LENGTH = 15  # the kernel cuts a process's short name here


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
    wild = any(character in glob for character in "*?[")
    if "," in glob:
        item.fail(f"{glob!r} is one name; write several as a list, in [brackets]")
    if subject == "gpus" and not (wild or glob.isdecimal() or glob.upper().startswith("GPU-")):
        item.fail(f"{glob!r} is not a GPU index, a UUID or a glob")
    if subject == "schedulers" and not wild:
        return item.choice(("slurm", "gridengine", "kubernetes"))
    if subject == "commands" and not any(character in glob[:COMMAND_LENGTH] for character in "*?["):
        return glob[:COMMAND_LENGTH]
    return glob.lower() if subject in ("hosts", "gpus", "schedulers") else glob


def _read_values(settings: Mapping[str, "Setting"]) -> dict[str, Any]:
    return {
        key: None if setting.null or setting.text().strip().lower() == "none" else _READERS[key](setting)
        for key, setting in settings.items()
        if setting.null or not setting.empty
    }


def _parse_count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ValueError(f"{text!r} is not a whole number from 1 up, or `none`")
    return int(text)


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
}
