"""Speaks HTTP on one connection, by way of http.server. Requests have no body, and replies have a known length."""

import io
import re
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import NoReturn
from urllib.parse import unquote, urlsplit

from gpuwarden.web import connection as limits
from gpuwarden.web.config import Config, Settings
from gpuwarden.web.connection import Connection
from gpuwarden.web.page import Page, Refusal

MAX_HEAD_BYTES = 16 * 1024

_ZERO_WEIGHT = re.compile(r"q=0(\.0*)?")
_EXPLANATIONS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": 'Basic realm="gpuwarden", charset="UTF-8"'},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "GET, HEAD"},
}
_CLIENT_ERRORS: dict[int, HTTPStatus] = {  # http.server reports these as faults of the server
    HTTPStatus.NOT_IMPLEMENTED: HTTPStatus.METHOD_NOT_ALLOWED,
    HTTPStatus.HTTP_VERSION_NOT_SUPPORTED: HTTPStatus.BAD_REQUEST,
}

FindPage = Callable[[str, str, Settings, Connection], Page]  # from a path and an Authorization header


class _HeadReader(io.BufferedReader):
    """Limits the request line and headers together, where http.server allows 64 KiB for each line."""

    def begin_request(self) -> None:
        self._allowance = MAX_HEAD_BYTES
        while (first := self.peek(1)[:1]) in b"\r\n":
            self.readline()
        if not first.isalpha():  # a TLS handshake, say, whose line would never end
            raise Refusal(HTTPStatus.BAD_REQUEST)

    def readline(self, size: int | None = None, /) -> bytes:
        line = super().readline(self._allowance)
        self._allowance -= len(line)
        if not line.endswith(b"\n"):
            raise Refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        return line


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    command = ""
    rfile: _HeadReader

    def __init__(self, connection: Connection, config: Config, find_page: FindPage) -> None:
        # The base class's constructor would read from the bare socket, which has no deadlines.
        self._connection, self._config, self._find_page = connection, config, find_page
        self._settings = config.current()
        self.rfile = _HeadReader(connection)

    def handle(self) -> None:
        try:
            if self._settings.tls:
                self._settings.tls.handshake(self._connection)
            while True:
                self.rfile.begin_request()
                self.handle_one_request()
                if self.close_connection:
                    return
                self.command = ""  # or a refusal after a HEAD would lose its body
                self._connection.allow(limits.IDLE_SECONDS)
                self.rfile.peek(1)
                self._connection.allow(limits.REQUEST_SECONDS)
        except Refusal as refusal:
            self.request_version, self.close_connection = self.protocol_version, True  # HTTP/0.9 would get no head
            self._reply(refusal.page)
            self._connection.drain()

    def do_GET(self) -> None:
        self._connection.allow(limits.REPLY_SECONDS)
        path = self._checked_path()
        agreed, self._settings = self._settings, self._config.current()
        self.close_connection = (
            self._settings is not agreed  # the client must shake hands again, under the new certificates
            or self.request_version == "HTTP/1.0"
            or "close" in self._header("Connection").lower()
        )
        page = self._find_page(path, self._header("Authorization"), self._settings, self._connection)
        self._reply(page, gzip=_accepts_gzip(self._header("Accept-Encoding")))

    do_HEAD = do_GET

    def _checked_path(self) -> str:
        # The parser stops at a malformed line without a word, and a Content-Length could hide behind it.
        malformed = self.headers.defects or self.headers.get_payload()
        if malformed or self.request_version not in ("HTTP/1.0", "HTTP/1.1"):
            raise Refusal(HTTPStatus.BAD_REQUEST)
        if "Transfer-Encoding" in self.headers or self._header("Content-Length") not in ("", "0"):
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        try:
            return unquote(urlsplit(self.path).path) or "/"
        except ValueError:
            raise Refusal(HTTPStatus.BAD_REQUEST) from None

    def _header(self, name: str) -> str:
        return ",".join(self.headers.get_all(name, ())).strip()

    def _reply(self, page: Page, *, gzip: bool = False) -> None:
        body = page.gzipped() if gzip else page.body
        headers = {
            "Date": self.date_time_string(),
            "Content-Type": page.content_type,
            "Content-Length": str(len(body)),
            "Vary": "Accept-Encoding",
            **({"Content-Encoding": "gzip"} if gzip else {}),
            **({"Connection": "close"} if self.close_connection else {}),
            **_EXPLANATIONS.get(page.status, {}),
            **self._settings.headers,
        }
        self.wfile = head = io.BytesIO()
        self.send_response_only(page.status)  # send_response would name Python's version
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self._connection.send(head.getvalue(), b"" if self.command == "HEAD" else body)

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> NoReturn:
        raise Refusal(_CLIENT_ERRORS.get(code, HTTPStatus(code)))  # without the message, which quotes the request

    def handle_expect_100(self) -> bool:
        return True  # without inviting a body

    def log_message(self, format: str, *args: object) -> None:
        """Clients must not be able to fill the log."""


def _accepts_gzip(accepted: str) -> bool:
    entries = (entry.partition(";") for entry in "".join(accepted.lower().split()).split(","))
    weights = {coding: weight for coding, _, weight in entries}
    return not _ZERO_WEIGHT.fullmatch(weights.get("gzip", weights.get("*", "q=0")))
