import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from support.tools import free_port


class Inbox:
    """What arrived at a chat webhook and a mail server."""

    password = " open sesame"

    def __init__(self):
        self.chat, self.mail, self.logins = [], [], []

    async def handle_DATA(self, server, session, envelope):
        self.mail.append(envelope)
        return "250 OK"

    def log_in(self, server, session, envelope, mechanism, login):
        self.logins.append(tuple(login))
        return AuthResult(success=True)


@pytest.fixture
def inbox():
    inbox = Inbox()

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if known := self.path == "/secret":
                inbox.chat.append(body)
            self.send_response(200 if known else 404)
            self.end_headers()
            self.wfile.write(b"ok")

    web = ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
    threading.Thread(target=web.serve_forever, args=[0.05], daemon=True).start()
    logins = {"authenticator": inbox.log_in, "auth_require_tls": False, "auth_exclude_mechanism": ["LOGIN"]}
    smtp = Controller(inbox, "127.0.0.1", free_port(), server_hostname="localhost", ready_timeout=30, **logins)
    smtp.start()
    inbox.webhook, inbox.smtp_server = f"http://127.0.0.1:{web.server_port}/secret", f"127.0.0.1:{smtp.port}"
    yield inbox
    smtp.stop()
    web.shutdown()
    web.server_close()


@pytest.fixture
def released_site(tmp_path):
    """What `gpuwarden init /srv/site --runbook-url https://wiki.example.org/gpu` wrote in release 0.1.0."""
    (folder := tmp_path / "released").mkdir()
    subprocess.run(["tar", "-xf", Path(__file__).with_name("written-by-0.1.0.tar.gz"), "-C", folder], check=True)
    return folder
