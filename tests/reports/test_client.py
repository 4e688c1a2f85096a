"""Credentials and limits, against a server that answers as each test says."""

import base64
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

import gpuwarden
from gpuwarden.cluster import prometheus
from gpuwarden.cluster.connection import connect

OK = b"HTTP/1.0 200 OK\r\n\r\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode() or urlsplit(self.path).query
        self.server.seen.append(self.headers)
        with suppress(OSError):
            for part in self.server.answer(parse_qs(form)):
                self.wfile.write(part)

    do_POST = do_GET


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.address = [], f"127.0.0.1:{server.server_port}"
        server.answer = lambda _: [OK, b'{"data": {"result": []}}']
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("saved", [b"s3 cret", b"s3 cret\n", b"\xef\xbb\xbfs3 cret\r\n"])
def test_a_password_comes_from_a_file(server, tmp_path, saved):
    (tmp_path / "password").write_bytes(saved)
    connect(f"http://ada@{server.address}", password_file=str(tmp_path / "password")).query("up")
    assert server.seen[0]["Authorization"] == f"Basic {base64.b64encode(b'ada:s3 cret').decode()}"


def test_the_environment_has_the_defaults_and_exporters_get_none_of_them(server, tmp_path, simulate):
    (tmp_path / "token").write_text("abc.def\n")
    settings = {"URL": server.address, "TOKEN_FILE": str(tmp_path / "token"), "TENANT": "lab"}
    env = {f"GPUWARDEN_PROMETHEUS_{name}": text for name, text in settings.items()}
    assert simulate().run("report", env=env).returncode == 0
    assert {(one["Authorization"], one["X-Scope-OrgID"]) for one in server.seen} == {("Bearer abc.def", "lab")}
    simulate().run("status", "--hosts", server.address, env=env)
    assert "Authorization" not in server.seen[-1]


def test_a_redirect_takes_no_secret_along(server, tmp_path):
    (tmp_path / "token").write_text("abc")
    moved = f"HTTP/1.0 302 Found\r\nLocation: http://{server.address}/elsewhere\r\n\r\n".encode()
    server.answer = lambda form: [moved] if form else [OK, b'{"data": {"result": []}}']
    connect(server.address, token_file=str(tmp_path / "token")).query("up")
    assert [one["Authorization"] for one in server.seen] == ["Bearer abc", None]


@pytest.mark.parametrize("content", [None, b"", b"secret\nsecret", b"secret secret", b"secret" * 20_000])
def test_a_bad_file_is_named_and_not_shown(server, tmp_path, content):
    if content is not None:
        (tmp_path / "t").write_bytes(content)
    with pytest.raises(gpuwarden.ConfigError, match=f"^{tmp_path}/t: ") as refusal:
        connect(server.address, token_file=str(tmp_path / "t"))
    assert "secret secret" not in str(refusal.value)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", OK], ids=["headers", "body"])
def test_a_reply_that_trickles_is_given_up(server, start):
    server.answer = lambda _: (time.sleep(0.05) or (b" " if number else start) for number in range(60))
    with pytest.raises(gpuwarden.PrometheusError, match=r"timed out after 0\.3 s"):
        connect(server.address, timeout=0.3).query("up")


def test_a_reply_that_is_too_large_is_refused(server):
    server.answer = lambda _: [OK, *[b" " * 2**20] * (prometheus.MAX_REPLY // 2**20 + 1)]
    with pytest.raises(gpuwarden.PrometheusError, match="limit of 64 MiB"):
        connect(server.address).query("up")


def test_a_refusal_says_why(server):
    server.answer = lambda _: [b'HTTP/1.0 422 No\r\n\r\n{"error": "too many\\u001b samples"}']
    with pytest.raises(gpuwarden.PrometheusError, match=r"422 No: too many. samples$"):
        connect(server.address).query("up")


@pytest.mark.parametrize(
    "number",
    ["NaN", "+Inf", "1e308", "9e17", "-9e17", "1e-320", "-1", "0", "1700000000", 10**400],
    ids=lambda n: str(n)[:12],
)
def test_absurd_numbers_give_no_traceback(server, simulate, number):
    names = "start_timestamp_seconds", "end_timestamp_seconds", "held_seconds_total", "busy_seconds_total"
    labels = {"user": "ada", "job_id": "1", "uuid": "A", "gpu": "9" * 9, "sum": "gpus"}

    def answer(form):
        point = [int(form.get("end", [0])[0]), number]
        series = [{"metric": labels | {"__name__": f"gpuwarden_job_{name}"}} for name in names]
        result = [one | {"value": point, "values": [point]} for one in series]
        return [OK, json.dumps({"data": {"result": result}}).encode()]

    server.answer = answer
    for command in "status", "report --format=html --by=model", "job 1":
        done = simulate().run(*command.split(), "--prometheus", server.address)
        assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
