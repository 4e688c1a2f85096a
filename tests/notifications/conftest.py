import email
import email.policy
import json
import subprocess
import threading
import urllib.request
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from aiosmtpd.controller import Controller

from gpuwarden.stack import hasten
from support.tools import ROOT, eventually, free_port, tool

SHIPPED = ROOT / "deploy/alertmanager"


class Inbox:
    """What arrived at the local pager, Slack and mail server."""

    def __init__(self):
        self.pager, self.slack, self.mail = [], [], []

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.mail.append(message)
        return "250 OK"

    def mail_to(self, mailbox):
        return [message for message in self.mail if message.recipients == [f"{mailbox}@example.invalid"]]


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        getattr(self.server.inbox, self.path[1:]).append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Alertmanager:
    def __init__(self, url):
        self.url = url
        self.started = datetime.now(timezone.utc)
        groups = yaml.safe_load((ROOT / "rules/alerts.yml").read_text())["groups"]
        self.rules = {rule["alert"]: rule for group in groups for rule in group["rules"]}

    def alert(self, name, description="What to do.", **labels):
        """An alert with its rule's severity and summary."""
        rule = self.rules[name]
        return {
            "labels": {"alertname": name, "instance": "node1:10400"} | rule["labels"] | labels,
            "annotations": {
                "summary": rule["annotations"]["summary"],
                "description": description,
                "runbook_url": f"https://wiki.example.invalid/{name}.md",
            },
            "startsAt": self.started.isoformat(),
        }

    def fire(self, *alerts):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/api/v2/alerts", json.dumps(alerts).encode(), headers)
        urllib.request.urlopen(request, timeout=10).close()

    def resolve(self, alert, after):
        self.fire(alert | {"endsAt": (self.started + after).isoformat()})

    def uninhibited(self):
        with urllib.request.urlopen(f"{self.url}/api/v2/alerts?inhibited=false", timeout=10) as reply:
            return [alert["labels"] for alert in json.load(reply)]


@pytest.fixture
def inbox():
    return Inbox()


@pytest.fixture
def alertmanager(inbox, tmp_path):
    """A real one on the shipped configuration, with short waits and every address pointed at the inbox."""
    program = tool("alertmanager", "prometheus-alertmanager")
    web = ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
    web.inbox = inbox
    threading.Thread(target=web.serve_forever, args=(0.05,), daemon=True).start()
    smtp = Controller(inbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost", ready_timeout=30)
    smtp.start()

    config = yaml.safe_load((SHIPPED / "alertmanager.yml").read_text())
    config["global"] |= {
        "smtp_smarthost": f"127.0.0.1:{smtp.port}",
        "smtp_require_tls": False,
        "slack_api_url": f"http://127.0.0.1:{web.server_port}/slack",
    }
    for receiver in config["receivers"]:
        for webhook in receiver.get("webhook_configs", ()):
            webhook["url"] = f"http://127.0.0.1:{web.server_port}/pager"
    config["route"] = hasten.route(config["route"], wait="1s", interval="500ms")
    config["templates"] = [str(SHIPPED / pattern) for pattern in config["templates"]]
    assert ".example.invalid" not in json.dumps(config), "a server was not replaced by a local one"
    (tmp_path / "alertmanager.yml").write_text(json.dumps(config))

    address = f"127.0.0.1:{free_port()}"
    # Debian's build defaults to the system's own configuration and data.
    files = f"--config.file={tmp_path / 'alertmanager.yml'}", f"--storage.path={tmp_path}"
    process = subprocess.Popen([program, *files, f"--web.listen-address={address}", "--cluster.listen-address="])
    try:
        eventually(lambda: urllib.request.urlopen(f"http://{address}/-/ready", timeout=10).read())
        yield Alertmanager(f"http://{address}")
    finally:
        process.kill()
        process.wait()
        smtp.stop()
        web.shutdown()
        web.server_close()
