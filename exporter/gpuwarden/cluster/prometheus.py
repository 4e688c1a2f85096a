"""The client of Prometheus, or of anything with its HTTP API."""

import base64
import json
import re
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from concurrent.futures import TimeoutError as Late
from http.client import HTTPException
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes, urlencode, urlsplit

from gpuwarden.cluster.remote_write import HEADERS, Labels, Series, encode_series, request_body
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.text import printable

T = TypeVar("T")

TIMEOUT = 60
MAX_REPLY = 64 * 2**20
_LARGEST = 1e18  # no reading or total comes near this, so anything beyond it is unknown, as NaN is
_LONGEST_GET = 2000  # proxies refuse long addresses
# Thanos and VictoriaMetrics would otherwise answer with whatever they can reach.
_WHOLE = {"partial_response": "false", "deny_partial_response": "1"}


class PrometheusError(GpuwardenError):
    """Prometheus cannot be reached, or does not have the answer."""


class Sample(NamedTuple):
    labels: Labels
    value: float


class Credentials(NamedTuple):
    password: bytes = b""  # of the user in the URL
    token: str = ""
    tenant: str = ""


class PrometheusClient:
    def __init__(
        self, url: str, timeout: float = TIMEOUT, direct: bool = False, credentials: Credentials | None = None
    ) -> None:
        """The URL may hold `user:password@`, which no message repeats. `direct` ignores the environment's proxy."""
        self._timeout = timeout
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if direct else None))
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise ConfigError("the address of Prometheus must be a URL such as http://localhost:9090") from None
        login, _, host = parts.netloc.rpartition("@")
        self._headers = _headers(login, credentials or Credentials())
        self.url = printable(f"{parts.scheme}://{host}{parts.path.rstrip('/')}")

    def query(self, expression: str, at: float | None = None) -> list[Sample]:
        when = {} if at is None else {"time": at}
        found = self._results("query", lambda series: float(series["value"][1]), query=expression, **when)
        return [Sample(labels, value) for labels, value in found if abs(value) < _LARGEST]

    def query_range(self, expression: str, times: range) -> list[Series]:
        def values(series: Any) -> Mapping[int, float]:
            points = ((int(time), float(value)) for time, value in series["values"])
            return {time: value for time, value in points if time in times and abs(value) < _LARGEST}

        # With its cache on, VictoriaMetrics moves the times to multiples of the step.
        span = {"start": times[0], "end": times[-1], "step": times.step, "nocache": 1}
        return self._results("query_range", values, query=expression, **span)

    def write(self, series: list[Series], times: range) -> None:
        """Store series that have their values at some of `times`."""
        if series:
            self.write_encoded(encode_series(labels, values, times) for labels, values in series)

    def write_encoded(self, series: Iterable[bytes]) -> None:
        self._send(urllib.request.Request(f"{self.url}/api/v1/write", request_body(series), HEADERS))

    def get(self, path: str, **parameters: object) -> bytes:
        if len(form := urlencode(parameters)) > _LONGEST_GET:
            return self._send(urllib.request.Request(f"{self.url}{path}", form.encode()))
        return self._send(urllib.request.Request(f"{self.url}{path}?{form}"))

    def _results(self, endpoint: str, read: Callable[[Any], T], **parameters: object) -> list[tuple[Labels, T]]:
        reply = self.get(f"/api/v1/{endpoint}", **parameters, **_WHOLE)
        try:
            return [
                ({key: printable(text) for key, text in series["metric"].items()}, read(series))
                for series in json.loads(reply)["data"]["result"]
            ]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            raise PrometheusError(f"{self.url} does not answer like Prometheus") from None

    def _send(self, request: urllib.request.Request) -> bytes:
        for name, text in self._headers.items():
            request.add_unredirected_header(name, text)
        reply: Future[bytes] = Future()

        def exchange() -> None:
            try:
                reply.set_result(self._exchange(request))
            except Exception as error:
                reply.set_exception(error)

        # A socket's timeout covers neither a name lookup nor a reply that trickles.
        threading.Thread(target=exchange, daemon=True).start()
        try:
            return reply.result(self._timeout)
        except Late:
            raise self._late() from None

    def _exchange(self, request: urllib.request.Request) -> bytes:
        deadline, reply = time.monotonic() + self._timeout, bytearray()
        try:
            try:
                response = self._opener.open(request, timeout=self._timeout)
            except urllib.error.HTTPError as error:
                with error:
                    cause = _explanation(error.read(2**16))
                raise PrometheusError(printable(f"{self.url} answered {error.code} {error.reason}{cause}")) from None
            with response:
                while part := response.read1(2**20):
                    reply += part
                    if len(reply) > MAX_REPLY:
                        raise PrometheusError(f"{self.url} sent more than the limit of {MAX_REPLY // 2**20} MiB")
                    if time.monotonic() > deadline:
                        raise self._late()
        except (OSError, HTTPException, ValueError) as error:
            raise PrometheusError(printable(f"cannot query {self.url}: {getattr(error, 'reason', error)}")) from None
        return bytes(reply)

    def _late(self) -> PrometheusError:
        return PrometheusError(f"cannot query {self.url}: timed out after {self._timeout:g} s")


def equals(label: str, text: str) -> str:
    """A matcher that no name can break out of."""
    return f"{label}={json.dumps(printable(text), ensure_ascii=False)}"


def matches(label: str, names: Iterable[str], prefix: str = "") -> str:
    """A matcher for any of these names, after a regular expression."""
    literals = (re.sub(r"[][\\.+*?()|{}^$]", r"\\\g<0>", name) for name in names)
    return equals(label, "|".join(prefix + name for name in literals)).replace("=", "=~", 1)


def gpu_index(labels: Labels) -> int | None:
    return int(index) if re.fullmatch("[0-9]{1,6}", index := labels.get("gpu", "")) else None


def _headers(login: str, credentials: Credentials) -> dict[str, str]:
    headers = {"X-Scope-OrgID": credentials.tenant} if credentials.tenant else {}
    user, _, password = (unquote_to_bytes(part.encode(errors="surrogateescape")) for part in login.partition(":"))
    if credentials.token and (login or credentials.password):
        raise ConfigError("give Prometheus either a token, or a user and a password")
    if credentials.password and not user:
        raise ConfigError("a password needs a user in the address of Prometheus, as in https://ada@prometheus:9090")
    if credentials.token:
        headers["Authorization"] = f"Bearer {credentials.token}"
    elif login:
        secret = base64.b64encode(user + b":" + (credentials.password or password))
        headers["Authorization"] = f"Basic {secret.decode()}"
    return headers


def _explanation(body: bytes) -> str:
    """Why a query was refused, if the server says."""
    try:
        return f": {json.loads(body)['error'][:300]}"
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
