"""The webhook through which Alertmanager's notifications reach the terminal."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Notification(NamedTuple):
    """One alert, as delivered to one of the configuration's receivers."""

    receiver: str
    firing: bool
    labels: dict[str, str]
    annotations: dict[str, str]


class Receiver(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.secret_path = f"/{secrets.token_hex(16)}"  # every user of the host can connect
        self.url = f"http://127.0.0.1:{self.server_port}{self.secret_path}"
        self.notifications: list[Notification] = []
        self._firing: set[tuple[str, str]] = set()

    def __enter__(self) -> "Receiver":
        threading.Thread(target=self.serve_forever, args=(0.5,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def accept(self, body: bytes) -> None:
        """Note what is new. Each message repeats every firing alert of its group."""
        message = json.loads(body)
        for alert in message["alerts"]:
            key, firing = (message["receiver"], alert["fingerprint"]), alert["status"] == "firing"
            if not (firing and key in self._firing):
                self.notifications.append(Notification(key[0], firing, alert["labels"], alert["annotations"]))
            (self._firing.add if firing else self._firing.discard)(key)

    def take(self) -> list[Notification]:
        return [self.notifications.pop(0) for _ in range(len(self.notifications))]

    def handle_error(self, *_: object) -> None:
        pass  # a client that hangs up is not news


class _Handler(BaseHTTPRequestHandler):
    server: Receiver
    timeout = 10

    def do_POST(self) -> None:
        if known := self.path == self.server.secret_path:
            self.server.accept(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if known else 404)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
