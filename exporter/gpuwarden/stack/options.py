"""The options of `init` and `up`, which a folder remembers. Each is text, and empty when it is not set."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from gpuwarden.cluster.exporters import MOST_HOSTS, PORT
from gpuwarden.errors import ConfigError
from gpuwarden.files import read_secret
from gpuwarden.units import MIB, parse_duration, parse_size

PLACEHOLDER = re.compile(r"\bexample\.invalid\b", re.IGNORECASE)
LOOPBACK_NAMES = "127.0.0.1", "localhost", "[::1]"

_NAME = r"[a-z0-9_][a-z0-9_.-]{0,252}"
_SERVER = rf"({_NAME}|\[[0-9a-f:.]*:[0-9a-f:.]*\])(?::([0-9]+))?"


class Options(NamedTuple):
    hosts: str = ""
    policy_file: str = ""
    runbook_url: str = ""
    slack_webhook_file: str = ""
    smtp_server: str = ""
    smtp_user: str = ""
    smtp_password_file: str = ""
    smtp_tls: str = ""
    mail_to: str = ""
    mail_domain: str = ""
    mail_from: str = ""
    exporter: str = "auto"
    retention_time: str = "400d"
    retention_size: str = "20GiB"
    exporter_port: str = str(PORT)
    prometheus_port: str = "9090"
    alertmanager_port: str = "9093"
    grafana_port: str = "3000"

    @property
    def targets(self) -> list[str]:
        return self.hosts.split(",") if self.hosts else []

    def check(self) -> None:
        """Refuse options that are of no use without another."""
        for name, needed in _NEEDS.items():
            if getattr(self, name) and not any(getattr(self, other) for other in needed):
                raise ConfigError(f"{flag(name)} needs {' or '.join(map(flag, needed))}")


def flag(name: str) -> str:
    dotted = name.startswith(("policy_", "retention_")) or name.endswith("_port")
    return "--" + name.replace("_", "." if dotted else "-")


def read_webhook(file: str) -> str:
    url = read_secret(file).strip()
    if not re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE) or PLACEHOLDER.search(url):
        raise ConfigError(f"{file}: must hold the webhook's address, which starts with https://")
    return url


def _parse_file(text: str) -> str:
    if "://" in text:  # it is probably the secret itself, so it is not repeated
        raise ConfigError("takes the name of a file, not an address")
    return os.path.abspath(os.path.expanduser(text))


def _parse_url(text: str) -> str:
    # It goes into YAML and then into a Go template, so quotes, braces and spaces have to be percent-encoded.
    if not re.fullmatch(r"(https?://(?!/)|file:///)[\w.~:/@%+=,;!$&()\[\]-]+", text, re.IGNORECASE):
        raise ConfigError(f"{text!r} is not an http, https or file URL of a folder, without spaces, `?` or `#`")
    return text


def _parse_port(text: str) -> str:
    if not re.fullmatch("[0-9]{1,5}", text) or not 0 < int(text) < 2**16:
        raise ConfigError(f"{text!r} is not a port from 1 to 65535")
    return str(int(text))


def _parse_server(text: str) -> str:
    if "@" in text or text.lower().startswith("https://"):
        raise ConfigError("takes NAME or NAME:PORT; TLS and passwords are set elsewhere")
    if not (match := re.fullmatch(_SERVER, text.strip().lower())) or PLACEHOLDER.search(text):
        raise ConfigError(f"{text!r} is not a host's NAME or NAME:PORT")
    return f"{match[1]}:{_parse_port(match[2])}" if match[2] else match[1]


def with_port(server: str, default: int) -> str:
    return server if re.search(":[0-9]+$", server) else f"{server}:{default}"


def _parse_hosts(text: str) -> str:
    names = [re.sub(r"^http://|/(metrics)?$", "", name) for name in _split(text.lower())]
    targets = dict.fromkeys(with_port(_parse_server(name), PORT) for name in names)
    if len(targets) > MOST_HOSTS:
        raise ConfigError(f"more than the limit of {MOST_HOSTS} hosts; list them in a file_sd_configs file instead")
    return ",".join(targets)


def _parse_address(text: str) -> str:
    if not re.fullmatch(rf"[\w.+'=-]+@{_NAME}", text.strip(), re.IGNORECASE | re.ASCII) or PLACEHOLDER.search(text):
        raise ConfigError(f"{text!r} is not an e-mail address")
    return text.strip()


def _parse_domain(text: str) -> str:
    domain = text.strip().lower().removeprefix("@")
    if not re.fullmatch(_NAME, domain) or PLACEHOLDER.search(domain):
        raise ConfigError(f"{text!r} is not a domain such as example.org")
    return domain


def _parse_time(text: str) -> str:
    # A shorter time is more likely 400 seconds or 12 minutes typed for days or months, and would delete the history.
    if not 86400 <= parse_duration(text) <= 36500 * 86400:
        raise ConfigError(f"{text!r} is not from 1d to 36500d")
    return text


def _parse_size(text: str) -> str:
    if not 512 * MIB <= parse_size(text) <= 2**50:
        raise ConfigError(f"{text!r} is not from 512MiB to 1024TiB")
    return text


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ConfigError(f"{text!r} is not one of {', '.join(choices)}")
        return text.lower()

    return parse


def _split(text: str) -> list[str]:
    return re.findall(r"[^,;\s]+", text)


# Each gives the form that is remembered, and accepts that form again.
PARSERS: dict[str, Callable[[str], str]] = {
    "hosts": _parse_hosts,
    "runbook_url": _parse_url,
    "smtp_server": _parse_server,
    "smtp_user": str.strip,
    "smtp_tls": _one_of("yes", "no"),
    "mail_to": lambda text: ", ".join(map(_parse_address, _split(text))),
    "mail_domain": _parse_domain,
    "mail_from": _parse_address,
    "exporter": _one_of("auto", "yes", "no"),
    "retention_time": _parse_time,
    "retention_size": _parse_size,
    **{name: _parse_file for name in Options._fields if name.endswith("_file")},
    **{name: _parse_port for name in Options._fields if name.endswith("_port")},
}
_NEEDS = {
    "smtp_server": ["mail_to", "mail_domain"],
    "smtp_password_file": ["smtp_user"],
    "smtp_user": ["smtp_password_file"],
    "mail_to": ["smtp_server"],
    "mail_domain": ["smtp_server"],
}
