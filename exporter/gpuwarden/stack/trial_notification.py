"""Sends a test notification to each of a site's addresses, through an Alertmanager of its own."""

import json
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuwarden import files
from gpuwarden.errors import GpuwardenError
from gpuwarden.host.identity import hostname
from gpuwarden.stack import channels, config_text, terminal
from gpuwarden.stack.options import Options
from gpuwarden.stack.programs import Programs, answers, find_alertmanager, free_addresses, open_url
from gpuwarden.stack.servers import understanding
from gpuwarden.stack.site import Site
from gpuwarden.text import printable

_TIMEOUT = 30


def send(site: Site, additions: Options) -> None:
    """Raise unless every channel took it. The owners of processes get none."""
    folder = site.folder
    with understanding(folder / channels.FILE):
        config = channels.usable(folder, additions)
        receiver = _one_of_each(config)
    if not (count := sum(map(len, receiver.values()))):
        raise GpuwardenError("no test notification was sent: set --slack-webhook-file or --mail-to")
    config = {key: value for key, value in config.items() if key in ("global", "templates")}
    config |= {"route": {"receiver": "test", "group_wait": "0s"}, "receivers": [{"name": "test", **receiver}]}
    program, (address,) = find_alertmanager(), free_addresses(1)
    with (
        tempfile.TemporaryDirectory() as storage,
        # It is for its owner alone, and in the folder so that relative paths lead to the same files.
        tempfile.NamedTemporaryFile(prefix=".test-", dir=folder.absolute()) as file,
        Programs(folder) as programs,
    ):
        Path(file.name).write_bytes(files.encode(config_text.dump(config)))
        places = f"--config.file={file.name}", f"--storage.path={storage}", f"--web.listen-address={address}"
        links = f"--web.external-url=http://127.0.0.1:{site.options.alertmanager_port}"  # this one is about to end
        flags = links, "--cluster.listen-address=", "--log.level=debug", "--log.format=json"
        programs.start("alertmanager", [program, *places, *flags])
        programs.wait_until(lambda: answers(f"http://{address}/-/ready"), "alertmanager")
        post_alert(address)
        _await_deliveries(programs, count)
    terminal.say(f"Sent a test notification by {' and '.join(channels.names(config))}.")


def _one_of_each(config: dict[str, Any]) -> dict[str, list[Any]]:
    """The channels of every receiver, without those that only repeat another."""
    found: dict[str, dict[str, Any]] = {}
    for receiver in config["receivers"]:
        for kind in channels.kinds(receiver):
            for channel in receiver[kind]:
                if not channels.is_for_owner(channel):
                    channel = channel | {"send_resolved": "false"}
                    found.setdefault(kind, {})[json.dumps(channel, sort_keys=True)] = channel
    return {kind: list(distinct.values()) for kind, distinct in found.items()}


def post_alert(address: str) -> None:
    alert = {
        "labels": {"alertname": "GPUTestNotification", "severity": "info", "instance": printable(hostname())},
        "annotations": {"summary": "A test from gpuwarden", "description": "Notifications work. Nothing is wrong."},
    }
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://{address}/api/v2/alerts", json.dumps([alert]).encode(), headers)
    open_url(request, timeout=_TIMEOUT).close()


def _await_deliveries(programs: Programs, count: int) -> None:
    """Only Alertmanager's log tells why a delivery failed."""
    delivered: set[str] = set()

    def all_delivered() -> bool:
        for _, line in programs.log():
            entry = {}
            with suppress(ValueError):
                entry = json.loads(line)
            if entry.get("msg") == "Notify success":
                delivered.add(entry["integration"])
            elif entry.get("msg", "").startswith("Notify") and "err" in entry:
                cause = ": ".join(filter(None, (entry.get("integration"), str(entry["err"]))))
                raise GpuwardenError(printable(f"the test notification failed: {cause}"))
        return len(delivered) == count

    programs.wait_until(all_delivered, "the test notification to be taken", _TIMEOUT)
