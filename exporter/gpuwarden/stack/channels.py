"""Works out where Alertmanager sends notifications: fills in the options, and drops what is still a placeholder."""

import re
from pathlib import Path
from typing import Any

from gpuwarden import shipped
from gpuwarden.files import read_secret
from gpuwarden.stack import config_text
from gpuwarden.stack.options import LOOPBACK_NAMES, PLACEHOLDER, Options, read_webhook, with_port

FILE = "alertmanager.yml"

_HEADER = "# Alertmanager for gpuwarden. `global` and `receivers` come from the options of `gpuwarden init` or `up`.\n"
# A kind of channel needs a server: its own, or else a global one.
_SERVERS = {
    "email_configs": ("smarthost", "smtp_smarthost"),
    "slack_configs": ("api_url", "api_url_file", "slack_api_url", "slack_api_url_file"),
}


def file_text(shipped_text: str, options: Options) -> str:
    """The shipped file with the options filled in. Its other sections keep their comments."""
    if not _globals(options):
        return shipped_text
    config, (_, *sections) = _offered(options), re.split(r"(?m)^(?=\w+:)", shipped_text)
    for number, section in enumerate(sections):
        if (key := section.partition(":")[0]) in ("global", "receivers"):
            sections[number] = config_text.dump({key: config[key]}) + "\n"
    return f"{_HEADER}\n{''.join(sections).rstrip()}\n"


def usable(folder: Path, options: Options) -> dict[str, Any]:
    """The folder's configuration without placeholders. The options supply the kinds of channel that it lacks."""
    config = _without_placeholders(config_text.read(folder / FILE))
    present = {kind for receiver in config["receivers"] for kind in kinds(receiver)}
    offered = _offered(options)
    by_name = {receiver["name"]: receiver for receiver in offered["receivers"]}
    for kind, prefix in ("slack_configs", "slack_"), ("email_configs", "smtp_"):
        settings = {key: value for key, value in offered["global"].items() if key.startswith(prefix)}
        if settings and kind not in present:
            others = {key: value for key, value in config["global"].items() if not key.startswith(prefix)}
            config["global"] = others | settings
            for receiver in config["receivers"]:
                if kind in by_name.get(receiver["name"], ()):
                    receiver[kind] = by_name[receiver["name"]][kind]
    # Alertmanager would take a byte order mark, or the line end after a password, for part of the secret.
    for key, read in ("slack_api_url", read_webhook), ("smtp_auth_password", read_secret):
        if file := config["global"].pop(f"{key}_file", None):
            config["global"][key] = read(str(folder / file))
    return config


def with_terminal(config: dict[str, Any], url: str) -> dict[str, Any]:
    """Every receiver that is meant to reach somebody also posts to `url`."""
    audible = {one["name"] for one in (*config["receivers"], *_shipped()["receivers"]) if kinds(one)}

    def with_hook(receiver: dict[str, Any]) -> dict[str, Any]:
        # After an enforcer's notice, "resolved" would read as a reprieve.
        hook = {"url": url, "send_resolved": "false" if receiver["name"].endswith("-notice") else "true"}
        return receiver | {"webhook_configs": [*receiver.get("webhook_configs", ()), hook]}

    receivers = [with_hook(one) if one["name"] in audible else one for one in config["receivers"]]
    return config | {"receivers": receivers}


def kinds(receiver: dict[str, Any]) -> list[str]:
    return [key for key in receiver if key.endswith("_configs") and receiver[key]]


def names(config: dict[str, Any]) -> list[str]:
    """Such as `email` and `slack`."""
    return sorted({kind.removesuffix("_configs") for receiver in config["receivers"] for kind in kinds(receiver)})


def _shipped() -> dict[str, Any]:
    return config_text.read(shipped.ASSETS / FILE)


def _offered(options: Options) -> dict[str, Any]:
    """The shipped configuration, with only the channels that the options make work."""
    config = _shipped()
    config["global"] |= _globals(options)
    receivers = {receiver["name"]: receiver for receiver in config["receivers"]}
    for mail in (mail for receiver in receivers.values() for mail in receiver.get("email_configs", ())):
        mailbox = mail["to"].partition("@")[0]
        owners = options.mail_domain and f"{mailbox}@{options.mail_domain}"
        mail["to"] = (owners if is_for_owner(mail) else options.mail_to) or mail["to"]
    # There is no pager, and a site with mail alone must still hear of what is critical.
    receivers["on-call"].setdefault("email_configs", receivers["admins"]["email_configs"])
    return _without_placeholders(config)


def is_for_owner(channel: dict[str, Any]) -> bool:
    return "{{" in channel.get("to", "")


def _globals(options: Options) -> dict[str, str]:
    settings = {"slack_api_url_file": options.slack_webhook_file}
    if options.smtp_server:
        server = with_port(options.smtp_server, 587 if options.smtp_user else 25)
        host, _, port = server.rpartition(":")
        tls = options.smtp_tls or ("no" if host in LOOPBACK_NAMES else "yes")
        domain = options.mail_domain or options.mail_to.rpartition("@")[2]
        settings |= {
            "smtp_smarthost": server,
            "smtp_from": options.mail_from or f"gpuwarden@{domain}",
            "smtp_auth_username": options.smtp_user,
            "smtp_auth_password_file": options.smtp_password_file,
            # It means STARTTLS. On port 465 Alertmanager speaks TLS from the start.
            "smtp_require_tls": "true" if tls == "yes" and port != "465" else "false",
        }
    return {key: value for key, value in settings.items() if value}


def _without_placeholders(config: dict[str, Any]) -> dict[str, Any]:
    given = config.get("global", {})
    settings = {key: value for key, value in given.items() if not PLACEHOLDER.search(str(value))}
    if "smtp_smarthost" in settings and "smtp_from" in given:  # a sender is not contacted
        settings["smtp_from"] = given["smtp_from"]

    def works(kind: str, channel: dict[str, Any]) -> bool:
        addresses = " ".join(channel.get(key, "") for key in ("url", "api_url", "smarthost", "to"))
        has_server = kind not in _SERVERS or any(key in channel or key in settings for key in _SERVERS[kind])
        return has_server and not PLACEHOLDER.search(addresses)

    def cleaned(receiver: dict[str, Any]) -> dict[str, Any]:
        working = {kind: [one for one in receiver[kind] if works(kind, one)] for kind in kinds(receiver)}
        return {key: value for key, value in (receiver | working).items() if value}

    return config | {"global": settings, "receivers": [cleaned(one) for one in config.get("receivers", ())]}
