"""Answers requests from a table of pages."""

from collections.abc import Callable, Mapping
from http import HTTPStatus

from gpuwarden.web import listener
from gpuwarden.web.acceptor import Acceptor
from gpuwarden.web.config import Config, Settings
from gpuwarden.web.connection import Connection
from gpuwarden.web.handler import Handler
from gpuwarden.web.page import Page, error_page

# These need no password: a Kubernetes probe cannot take one from a Secret, and they say nothing about anyone.
PROBE_PATHS = ("/-/healthy", "/-/ready")

Pages = Mapping[str, Page | Callable[[], Page]]


class Server:
    def __init__(self, listen_address: str, config_file: str | None = None) -> None:
        config = Config(config_file)
        self._pages: Pages = {}
        listening = listener.listen(listen_address)
        authority = listener.authority(listening)
        self.url = f"{'https' if config.current().tls else 'http'}://{authority}"
        self.loopback_only = authority.startswith(("127.", "[::1]"))
        self._acceptor = Acceptor(listening, serve=lambda client: Handler(client, config, self._find_page).handle())

    def publish(self, pages: Pages) -> None:
        """Replace every page at once. Replies under way finish with the old ones.

        A function is called for each request, on the client's thread, and must not block.
        """
        self._pages = dict(pages)

    def start(self) -> None:
        self._acceptor.start()

    def close(self) -> None:
        self._acceptor.close()

    def _find_page(self, path: str, authorization: str, settings: Settings, connection: Connection) -> Page:
        # The exemption and the look-up use the same path, so no spelling of it can get past the password.
        if settings.admits and path not in PROBE_PATHS and not settings.admits(authorization, connection):
            return error_page(HTTPStatus.UNAUTHORIZED)
        page = self._pages.get(path) or error_page(HTTPStatus.NOT_FOUND)
        return page if isinstance(page, Page) else page()
