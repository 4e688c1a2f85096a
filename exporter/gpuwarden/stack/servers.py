"""Starts Prometheus, Alertmanager and exporters from a site's folder, on loopback, and joins them up."""

import math
import signal
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from gpuwarden import files
from gpuwarden.cluster.prometheus import PrometheusClient
from gpuwarden.errors import ConfigError
from gpuwarden.stack import channels, config_text, targets
from gpuwarden.stack.options import flag
from gpuwarden.stack.programs import Programs, answers
from gpuwarden.stack.site import Site
from gpuwarden.stack.webhook import Receiver
from gpuwarden.text import printable
from gpuwarden.units import MIB, parse_duration, parse_size

_GRACE = 45  # seconds to save their data


class Stack:
    """What `up` and the demo share. Each of them adds its exporters."""

    def __init__(self, site: Site) -> None:
        self.site, self.folder = site, site.folder.absolute()
        self.data = self.folder / "data"
        self.programs = Programs(self.folder, _GRACE)
        self.exporters: dict[str, str] = {}  # the address of each that we started, by its name
        self.channels: list[str] = []
        self.prometheus_url = f"http://{self.address('prometheus')}"
        self.alertmanager_url = f"http://{self.address('alertmanager')}"
        self.prometheus = PrometheusClient(self.prometheus_url, direct=True)

    @contextmanager
    def running(self, prometheus: str, alertmanager: str) -> Iterator[None]:
        for name in "prometheus", "alertmanager":
            self.require_port(name)
        with Receiver() as self.receiver, self.programs:
            self.start(prometheus, alertmanager)
            yield

    def start(self, prometheus: str, alertmanager: str, *prometheus_flags: str) -> None:
        self._write_configs()
        options = self.site.options
        flags = (
            *self._flags("prometheus", targets.FILE),
            f"--storage.tsdb.path={self.data / 'prometheus'}",
            f"--storage.tsdb.retention.time={round(parse_duration(options.retention_time))}s",
            f"--storage.tsdb.retention.size={parse_size(options.retention_size) // MIB}MB",  # its MB is binary
        )
        self.programs.start("prometheus", [prometheus, *flags, *prometheus_flags])
        flags = *self._flags("alertmanager", channels.FILE), f"--storage.path={self.data / 'alertmanager'}"
        self.programs.start("alertmanager", [alertmanager, *flags, "--cluster.listen-address="])
        for name in "prometheus", "alertmanager":
            self.wait_for(name, self.address(name))

    def start_exporter(self, name: str, address: str, flags: Sequence[str], env: Mapping[str, str]) -> None:
        self.exporters[name] = address
        command = sys.executable, "-m", "gpuwarden", "serve", f"--web.listen-address={address}"
        self.programs.start(name, [*command, "--log.level=warn", *flags], env)

    def reload(self) -> None:
        """Have every part read its files again."""
        self._write_configs()
        for name in "prometheus", "alertmanager", *self.exporters:
            self.programs.signal(name, signal.SIGHUP)

    def prometheus_config(self) -> dict[str, Any]:
        return targets.read(self.folder, self.address("alertmanager"), self.site.additions(targets.FILE).targets)

    def address(self, name: str) -> str:
        return f"127.0.0.1:{getattr(self.site.options, f'{name}_port')}"

    def require_port(self, name: str) -> None:
        """Otherwise, whatever has the port would pass for our server."""
        host, _, port = self.address(name).partition(":")
        try:
            socket.create_server((host, int(port))).close()
        except OSError as error:
            cause = (error.strerror or "").partition(" (")[0]
            raise ConfigError(f"cannot listen on {host}:{port}: {cause}; set {flag(f'{name}_port')}") from None

    def wait_for(self, name: str, address: str) -> None:
        # A large store takes Prometheus minutes to open.
        self.programs.wait_until(partial(answers, f"http://{address}/-/ready"), name, patience=math.inf)

    def _flags(self, name: str, file: str) -> tuple[str, ...]:
        address = self.address(name)
        places = f"--config.file={self._in_use(file)}", f"--web.listen-address={address}"
        return *places, f"--web.external-url=http://{address}", "--log.level=warn"

    def _write_configs(self) -> None:
        with understanding(self.folder / targets.FILE):
            prometheus = self.prometheus_config()
        with understanding(self.folder / channels.FILE):
            usable = channels.usable(self.folder, self.site.additions(channels.FILE))
            alertmanager = channels.with_terminal(usable, self.receiver.url)
        self.channels = channels.names(usable)
        for file, config in (targets.FILE, prometheus), (channels.FILE, alertmanager):
            note = f"# Made from {file} at each start and reload. Edit that file, not this one.\n"
            files.replace(self._in_use(file), note + config_text.dump(config), mode=0o600)  # it may hold secrets

    def _in_use(self, file: str) -> Path:
        return self.folder / f".running-{file}"  # beside the original, so that relative paths lead to the same files


@contextmanager
def understanding(file: Path) -> Iterator[None]:
    """Around code that takes an edited configuration apart."""
    try:
        yield
    except (AttributeError, KeyError, TypeError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else "a list or section is out of place"
        checker = "amtool check-config" if file.name == channels.FILE else "promtool check config"
        raise ConfigError(printable(f"{file}: {cause}; `{checker}` tells where")) from None
