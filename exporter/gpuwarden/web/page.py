"""What the server hands out."""

import gzip
import threading
from http import HTTPStatus

# A page this large takes over a millisecond to compress. That is little beside rendering it, but a scrape would notice.
_COMPRESS_AHEAD_BYTES = 512 * 1024


class Page:
    """Shared between threads, so never changed: publish a new one instead."""

    def __init__(self, body: bytes, content_type: str, status: int = 200) -> None:
        self.body, self.content_type, self.status = body, content_type, status
        self._gzipped = b""
        self._lock = threading.Lock()
        if len(body) > _COMPRESS_AHEAD_BYTES:
            self.gzipped()

    def gzipped(self) -> bytes:
        with self._lock:
            self._gzipped = self._gzipped or gzip.compress(self.body, compresslevel=1, mtime=0)
            return self._gzipped


def error_page(status: HTTPStatus, cause: str = "") -> Page:
    return Page(f"{status.value} {cause or status.phrase}\n".encode(), "text/plain; charset=utf-8", status)


class Refusal(Exception):
    """Ends a connection with an error page."""

    def __init__(self, status: HTTPStatus, cause: str = "") -> None:
        self.page = error_page(status, cause)
