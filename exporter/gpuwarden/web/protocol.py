"""As much HTTP/1.1 as it takes to hand out pages: requests have no body, and replies have a known length."""

import functools
import re
from http import HTTPStatus
from typing import NamedTuple

from gpuwarden.web.page import Page

MAX_REQUEST_BYTES = 16 * 1024

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_REQUEST_LINE = re.compile(r"([A-Z-]+) (?:https?://[^/ ]+(?=[/ ])|(?=[/*]))([^? ]*+)[^ ]* HTTP/1\.([01])\r?")
_ZERO_WEIGHT = re.compile(r"q=0(\.0*)?")
_EXPLANATIONS = {
    HTTPStatus.UNAUTHORIZED: 'WWW-Authenticate: Basic realm="gpuwarden", charset="UTF-8"\r\n',
    HTTPStatus.METHOD_NOT_ALLOWED: "Allow: GET, HEAD\r\n",
}


class Refusal(Exception):
    """A request after which the connection cannot go on."""

    def __init__(self, status: HTTPStatus, cause: str = "") -> None:
        self.page = error_page(status, cause)


class Request(NamedTuple):
    method: str = "GET"
    path: str = "/"
    authorization: str = ""
    gzip: bool = False
    keep_alive: bool = False


@functools.lru_cache(maxsize=4)  # a scraper sends the same bytes every time
def parse(received: bytes) -> tuple[Request, bytes] | None:
    """The first request and the bytes that follow it, or None if more must arrive first."""
    end = _END_OF_HEAD.search(received, 0, MAX_REQUEST_BYTES)
    if not end:
        if len(received) >= MAX_REQUEST_BYTES:
            raise Refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        if received[:1] not in b"\r\n" and not received[:1].isalpha():  # a TLS handshake, say, which has no end
            raise Refusal(HTTPStatus.BAD_REQUEST)
        return None
    first, *lines = received[: end.start()].decode("latin-1").lstrip("\r\n").split("\n")
    match = _REQUEST_LINE.fullmatch(first)
    if not match:
        raise Refusal(HTTPStatus.BAD_REQUEST)
    method, path, minor_version = match.groups()
    if method not in ("GET", "HEAD"):
        raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED)
    headers = _headers(lines)
    if "transfer-encoding" in headers or headers.get("content-length", "0") != "0":
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    keep_alive = minor_version == "1" and "close" not in headers.get("connection", "").lower()
    gzip = _accepts_gzip(headers.get("accept-encoding", ""))
    return Request(method, path or "/", headers.get("authorization", ""), gzip, keep_alive), received[end.end() :]


def _headers(lines: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon or name != name.strip():
            raise Refusal(HTTPStatus.BAD_REQUEST)
        name, value = name.lower(), value.strip()
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers


def _accepts_gzip(accepted: str) -> bool:
    entries = (entry.partition(";") for entry in accepted.lower().replace(" ", "").split(","))
    weights = {coding: weight for coding, _, weight in entries}
    return not _ZERO_WEIGHT.fullmatch(weights.get("gzip", weights.get("*", "q=0")))


def error_page(status: HTTPStatus, cause: str = "") -> Page:
    return Page(f"{status.value} {cause or status.phrase}\n".encode(), "text/plain; charset=utf-8", status)


def reply(request: Request, page: Page, extra_headers: str) -> tuple[bytes, bytes]:
    """The head and the body, apart, so that a large body is never copied."""
    status = HTTPStatus(page.status)
    body = page.gzipped() if request.gzip else page.body
    head = (
        f"HTTP/1.1 {page.status:d} {status.phrase}\r\n"
        f"Content-Type: {page.content_type}\r\n"
        f"Content-Length: {len(body)}\r\n"
        "Vary: Accept-Encoding\r\n"
        + ("Content-Encoding: gzip\r\n" if request.gzip else "")
        + ("" if request.keep_alive else "Connection: close\r\n")
        + f"{_EXPLANATIONS.get(status, '')}{extra_headers}\r\n"
    )
    return head.encode(), b"" if request.method == "HEAD" else body
