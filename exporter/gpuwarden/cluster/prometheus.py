"""The client of Prometheus, or of anything with its HTTP API."""

import base64
import json
import math
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from http.client import HTTPException
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes, urlencode, urlsplit

from gpuwarden.cluster.remote_write import HEADERS, Labels, Series, encode_series, request_body
from gpuwarden.errors import ConfigError, GpuwardenError
from gpuwarden.text import printable

T = TypeVar("T")

TIMEOUT = 15
MAX_REPLY = 32 * 2**20


class PrometheusError(GpuwardenError):
    """Prometheus cannot be reached, or does not have the answer."""


class Sample(NamedTuple):
    labels: Labels
    value: float


class PrometheusClient:
    def __init__(self, url: str, timeout: float = TIMEOUT, direct: bool = False) -> None:
        """The URL may hold `user:password@`, which no message repeats. `direct` ignores the environment's proxy."""
        self._timeout = timeout
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if direct else None))
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise ConfigError("the address of Prometheus must be a URL such as http://localhost:9090") from None
        self._credentials, _, host = parts.netloc.rpartition("@")
        self.url = printable(f"{parts.scheme}://{host}{parts.path.rstrip('/')}")

    def query(self, expression: str) -> list[Sample]:
        found = self._results("query", lambda series: float(series["value"][1]), query=expression)
        return [Sample(labels, value) for labels, value in found if math.isfinite(value)]

    def query_range(self, expression: str, times: range) -> list[Series]:
        def values(series: Any) -> Mapping[int, float]:
            return {time: float(value) for time, value in series["values"]}

        return self._results("query_range", values, query=expression, start=times[0], end=times[-1], step=times.step)

    def write(self, series: list[Series], times: range) -> None:
        """Store series that have their values at some of `times`."""
        if series:
            self.write_encoded(encode_series(labels, values, times) for labels, values in series)

    def write_encoded(self, series: Iterable[bytes]) -> None:
        self._send(urllib.request.Request(f"{self.url}/api/v1/write", request_body(series), HEADERS))

    def get(self, path: str, **parameters: object) -> bytes:
        return self._send(urllib.request.Request(f"{self.url}{path}?{urlencode(parameters)}"))

    def _results(self, endpoint: str, read: Callable[[Any], T], **parameters: object) -> list[tuple[Labels, T]]:
        reply = self.get(f"/api/v1/{endpoint}", **parameters)
        try:
            return [
                ({key: printable(text) for key, text in series["metric"].items()}, read(series))
                for series in json.loads(reply)["data"]["result"]
            ]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise PrometheusError(f"{self.url} does not answer like Prometheus") from None

    def _send(self, request: urllib.request.Request) -> bytes:
        if self._credentials:
            token = base64.b64encode(unquote_to_bytes(self._credentials)).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                reply: bytes = response.read(MAX_REPLY + 1)
        except urllib.error.HTTPError as error:
            with error:
                raise PrometheusError(printable(f"{self.url} answered {error.code} {error.reason}")) from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise PrometheusError(printable(f"cannot query {self.url}: {cause}")) from None
        if len(reply) > MAX_REPLY:
            raise PrometheusError(f"{self.url} sent more than the limit of {MAX_REPLY // 2**20} MiB")
        return reply
