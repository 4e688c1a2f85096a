"""What the server hands out."""

import zlib

# A page this large takes over a millisecond to compress. That is little beside rendering it, but a scrape would notice.
_COMPRESS_AHEAD_BYTES = 512 * 1024
_GZIP = 16  # added to the window's bits


class Page:
    """Shared between threads, so never changed: publish a new one instead."""

    def __init__(self, body: bytes, content_type: str, status: int = 200) -> None:
        self.body, self.content_type, self.status = body, content_type, status
        self._gzipped = b""
        if len(body) > _COMPRESS_AHEAD_BYTES:
            self.gzipped()

    def gzipped(self) -> bytes:
        if not self._gzipped:
            # zlib's default tables take as long to set up as a page takes to compress, and save 2% of its size.
            compressor = zlib.compressobj(level=1, wbits=_GZIP + 14, memLevel=5)
            self._gzipped = compressor.compress(self.body) + compressor.flush()
        return self._gzipped
