"""`--web.config.file`, in exporter-toolkit's format, read again whenever it or a file that it names changes."""

import logging
import os
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gpuwarden.errors import ConfigError
from gpuwarden.web.connection import Connection

# bcrypt and YAML take megabytes each, so they are imported only once a file asks for them.
if TYPE_CHECKING:
    from gpuwarden.configfile import Setting
    from gpuwarden.web.passwords import Checker
    from gpuwarden.web.tls import Tls

log = logging.getLogger(__name__)

_HEADERS = {  # with the values allowed, if not any
    "Content-Security-Policy": (),
    "Strict-Transport-Security": (),
    "X-Content-Type-Options": ("nosniff",),
    "X-Frame-Options": ("deny", "sameorigin"),
    "X-XSS-Protection": (),
}


class Settings(NamedTuple):
    tls: "Tls | None" = None
    admits: Callable[[str, Connection], bool] | None = None  # judges an Authorization header
    headers: Mapping[str, str] = {}

    def protections(self) -> set[str]:
        present = {
            "TLS": self.tls,
            "client certificates": self.tls and self.tls.requires_certificate,
            "passwords": self.admits,
        }
        return {name for name, value in present.items() if value}


class Config:
    def __init__(self, file: str | None) -> None:
        if file == "":
            raise ConfigError("the web configuration file's name is empty")
        self._file = file or ""
        self._lock = threading.Lock()
        self._checker: Checker | None = None  # one for good, so that a reload forgets no verdict
        self._stamps: dict[str, object] = {}
        self._settings = self._read() if file else Settings()
        if file and not self._settings.protections():
            log.warning("%s sets neither TLS nor passwords", file)

    def current(self) -> Settings:
        with self._lock:
            if any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
                self._reload()
            return self._settings

    def _reload(self) -> None:
        try:
            settings = self._read()
            # A file caught half written is valid YAML too, and must not open the port to everyone.
            if lost := self._settings.protections() - settings.protections():
                raise ConfigError(f"{self._file}: turning off {' and '.join(sorted(lost))} takes a restart")
        except (ConfigError, OSError) as error:
            log.error("keeping the previous web configuration: %s", error)
        else:
            log.info("reloaded the web configuration from %s", self._file)
            self._settings = settings

    def _read(self) -> Settings:
        from gpuwarden import configfile

        self._stamps = {self._file: _stamp(self._file)}
        sections = configfile.load(self._file).section(("tls_server_config", "basic_auth_users", "http_server_config"))
        tls = admits = None
        if section := sections.get("tls_server_config"):
            from gpuwarden.web.tls import Tls

            tls = Tls(section, self._locate)
        if section := sections.get("basic_auth_users"):
            from gpuwarden.web.passwords import Checker, read_users

            self._checker = self._checker or Checker()
            admits = partial(self._checker.admits, read_users(section))
        section = sections.get("http_server_config")
        return Settings(tls, admits, _read_headers(section) if section else {})

    def _locate(self, setting: "Setting") -> str:
        """The file that a setting names, which is watched from now on."""
        name = setting.text()
        if not name.isprintable():
            setting.fail("expected a file's name")  # and not, say, the key itself, which must stay out of the log
        path = os.path.join(os.path.dirname(self._file), name)
        self._stamps.setdefault(path, _stamp(path))
        try:
            open(path, "rb").close()
        except OSError as error:
            setting.fail(f"{path}: {error.strerror}")
        return path


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def _read_headers(section: "Setting") -> dict[str, str]:
    entries = section.section(("http2", "headers"))
    if "http2" in entries and entries["http2"].flag():
        entries["http2"].fail("only HTTP/1.1 is spoken; set this to false or leave it out")
    names = {name.lower().replace("-", "_"): name for name in _HEADERS}
    headers = {}
    for key, entry in entries["headers"].section(names).items() if "headers" in entries else ():
        if entry.empty or not (value := entry.text().strip()):
            continue
        if not (value.isascii() and value.isprintable()):
            entry.fail("expected one line of ASCII text")
        allowed = _HEADERS[names[key]]
        headers[names[key]] = entry.choice(allowed) if allowed else value
    return headers
