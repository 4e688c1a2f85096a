"""The webhook that stands in for the pager, Slack and e-mail."""

import json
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
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.notifications: list[Notification] = []
        self._firing: dict[tuple[str, str], bool] = {}

    def __enter__(self) -> "Receiver":
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def accept(self, body: bytes) -> None:
        """Note what is new. Each message repeats every alert of its group."""
        message = json.loads(body)
        for alert in message["alerts"]:
            key, firing = (message["receiver"], alert["fingerprint"]), alert["status"] == "firing"
            if self._firing.get(key) != firing:
                self._firing[key] = firing
                self.notifications.append(Notification(key[0], firing, alert["labels"], alert["annotations"]))


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        try:
            self.server.accept(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
        except (ValueError, KeyError, TypeError):
            self.send_response(400)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
