"""What `init` and `up` have in common: their options, and bringing the folder up to date."""

import argparse
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from gpuwarden.commands.arguments import option_type
from gpuwarden.errors import ConfigError
from gpuwarden.files import read_secret
from gpuwarden.policy.file import load_policy
from gpuwarden.stack.options import PARSERS, Options, flag, read_webhook
from gpuwarden.stack.site import Site, options_in
from gpuwarden.stack.terminal import say

_SHARED = {
    "what to watch": {
        "hosts": ("A,B", "GPU hosts that run the exporter, each as NAME or NAME:PORT"),
        "policy_file": ("FILE", "for the exporter of `up` (default: the host's policy, else DIR/policy.yml)"),
    },
    "notifications": {
        "slack_webhook_file": ("FILE", "holds the address of a Slack incoming webhook"),
        "smtp_server": ("HOST[:PORT]", "the mail server (default port: 25, or 587 with --smtp-user)"),
        "mail_to": ("ADDRESS", "the administrators' addresses, with commas between"),
        "mail_domain": ("DOMAIN", "also mail USER@DOMAIN about that user's own processes and jobs"),
        "mail_from": ("ADDRESS", "default: gpuwarden at the same domain"),
        "smtp_user": ("NAME", "the login at the mail server"),
        "smtp_password_file": ("FILE", "holds its password"),
        "smtp_tls": ("yes|no", "use STARTTLS (default: yes, unless the server is localhost)"),
        "runbook_url": ("URL", "where you publish DIR/runbooks, for messages to link to"),
    },
}
_FILE_CHECKS: dict[str, Callable[[str], object]] = {
    "policy_file": load_policy,
    "slack_webhook_file": read_webhook,
    "smtp_password_file": read_secret,
}
_OUTCOMES = {
    "written": "wrote {}",
    "updated": "updated {}",
    "removed": "removed {}, which is no longer shipped",
    "kept": "kept {}, which you have edited",
    "behind": "kept {}, which is your own and lacks the latest shipped changes",
}


def configure(parser: argparse.ArgumentParser, more: Mapping[str, Mapping[str, tuple[str, str]]] = {}) -> None:
    about = "created if it is missing. It remembers the options below; give one as '' to forget it"
    parser.add_argument("folder", metavar="DIR", type=option_type(_parse_folder), help=about)
    parser.add_argument("--test-notification", action="store_true", help="send one to chat and the administrators")
    for title, options in {**_SHARED, **more}.items():
        group = parser.add_argument_group(title)
        for name, (metavar, about) in options.items():
            if default := Options._field_defaults[name]:
                about = f"{about} (default: {default})".lstrip()
            group.add_argument(flag(name), dest=name, metavar=metavar, type=_type_of(name), help=about)


def open_site(arguments: argparse.Namespace) -> Site:
    given = {name: text for name, text in vars(arguments).items() if name in PARSERS and text is not None}
    return Site(arguments.folder, given)


def refresh(site: Site, if_edited: str) -> None:
    """`if_edited` tells what becomes of an option whose file the user has edited."""
    outcomes = site.refresh()
    for outcome, line in _OUTCOMES.items():
        if not (site.is_new and outcome == "written"):
            for name in outcomes[outcome]:
                say(line.format(name))
    written = len(outcomes["written"] + outcomes["updated"])
    say(f"{site.folder}: {written} written, {len(outcomes['current'])} up to date, {len(site.edited)} kept")
    if outcomes["behind"]:
        say("To compare, run `gpuwarden init` on a new folder. To take the shipped file, delete yours and rerun.")
    for file in outcomes["behind"]:
        if flags := [flag(name) for name in options_in(file) if name in site.given]:
            say(f"Not written into {file}: {', '.join(flags)}. {if_edited}")


def _type_of(name: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        value = text and PARSERS[name](text)
        if value and name in _FILE_CHECKS:
            _FILE_CHECKS[name](value)
        return value

    return option_type(parse)


def _parse_folder(text: str) -> Path:
    if not text:
        raise ConfigError("is empty; for the current folder, write `.`")
    if os.path.exists(text) and not os.path.isdir(text):
        raise ConfigError(f"{text!r} is not a folder")
    return Path(text)
