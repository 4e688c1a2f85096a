"""Where Prometheus is, and the secrets that it wants, from arguments or else from the environment."""

import os
import re

from gpuwarden.cluster.prometheus import TIMEOUT, Credentials, PrometheusClient
from gpuwarden.errors import ConfigError
from gpuwarden.files import read_secret
from gpuwarden.text import printable

_HEADER = re.compile(r"[!-~]*")


def connect(
    url: str | None = None,
    password_file: str | None = None,
    token_file: str | None = None,
    tenant: str | None = None,
    timeout: float = TIMEOUT,
) -> PrometheusClient:
    if not (url := url or _setting("URL")):
        raise ConfigError("say where Prometheus is, with --prometheus URL or $GPUWARDEN_PROMETHEUS_URL")
    if not 0 < timeout <= 86400:
        raise ConfigError("--prometheus.timeout must be above 0, and at most 1d")
    if not password_file and not token_file:
        password_file, token_file = _setting("PASSWORD_FILE"), _setting("TOKEN_FILE")
    token = read_secret(token_file).strip().removeprefix("Bearer ") if token_file else ""
    if not _HEADER.fullmatch(token):
        raise ConfigError(printable(f"{token_file}: a token is one word of ASCII characters"))
    if not _HEADER.fullmatch(tenant := tenant or _setting("TENANT")):
        raise ConfigError(f"the tenant {tenant!r} is not one word of ASCII characters")
    password = read_secret(password_file).encode() if password_file else b""
    return PrometheusClient(url, timeout, credentials=Credentials(password, token, tenant))


def _setting(name: str) -> str:
    return os.environ.get(f"GPUWARDEN_PROMETHEUS_{name}", "").strip()
