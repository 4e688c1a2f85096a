"""What the server hands out."""

import zlib

# A page this large takes over a millisecond to compress. That is little beside rendering it, but a scrape would notice.
_COMPRESS_AHEAD_BYTES = 512 * 1024


class Page:
    """Shared between threads, so never changed: publish a new one instead."""

    def __init__(self, body: bytes, content_type: str, status: int = 200) -> None:
        self.body, self.content_type, self.status = body, content_type, status
        self._gzipped = b""
        if len(body) > _COMPRESS_AHEAD_BYTES:
            self.gzipped()

    def gzipped(self) -> bytes:
        self._gzipped = self._gzipped or zlib.compress(self.body, level=1, wbits=16 + zlib.MAX_WBITS)
        return self._gzipped
