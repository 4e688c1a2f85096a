"""Where Prometheus is, and the secrets that it wants, from arguments or else from the environment."""

import os
import re
from codecs import BOM_UTF8

from gpuwarden.cluster.prometheus import TIMEOUT, Credentials, PrometheusClient
from gpuwarden.errors import ConfigError
from gpuwarden.text import printable

_LONGEST_SECRET = 2**16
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
    token = _secret(token_file).strip().decode("latin-1").removeprefix("Bearer ")
    if not _HEADER.fullmatch(token):
        raise ConfigError(printable(f"{token_file}: a token is one word of ASCII characters"))
    if not _HEADER.fullmatch(tenant := tenant or _setting("TENANT")):
        raise ConfigError(f"the tenant {tenant!r} is not one word of ASCII characters")
    return PrometheusClient(url, timeout, credentials=Credentials(_secret(password_file), token, tenant))


def _setting(name: str) -> str:
    return os.environ.get(f"GPUWARDEN_PROMETHEUS_{name}", "").strip()


def _secret(path: str | None) -> bytes:
    if not path:
        return b""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            content = file.read(_LONGEST_SECRET + 1)
    except OSError as error:
        raise ConfigError(printable(f"{path}: {error.strerror}")) from None
    secret = content.removeprefix(BOM_UTF8).strip(b"\r\n")
    if not secret.strip() or len(content) > _LONGEST_SECRET or b"\n" in secret:
        raise ConfigError(printable(f"{path}: expected one line with the secret, of at most 64 KiB"))
    return secret
