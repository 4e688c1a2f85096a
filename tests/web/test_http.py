import gzip
import random
import re
import socket
import subprocess
import sys
import time
from contextlib import closing
from email.utils import parsedate_to_datetime

import pytest

from gpuwarden.errors import ConfigError
from gpuwarden.web import Page, Server
from support.tools import tool, unavailable
from support.web import METRICS, ask, connect, dial, exchange, get

LAST = b"GET /metrics HTTP/1.1\r\nConnection: close\r\n\r\n"


def test_the_bytes_of_a_reply(web):
    assert re.sub(rb"\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT", b"NOW", exchange(web().url, LAST)) == (
        b"HTTP/1.1 200 OK\r\n"
        b"Date: NOW\r\n"
        b"Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
        b"Content-Length: 30\r\n"
        b"Vary: Accept-Encoding\r\n"
        b"Connection: close\r\n"
        b"\r\n" + METRICS
    )


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST"])
def test_every_reply_is_dated(web, method):
    before = int(time.time())
    with closing(connect(web().url)) as client:
        date = ask(client, method=method).headers["Date"]
    assert before <= parsedate_to_datetime(date).timestamp() <= time.time()


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/%6detrics", 200),
        ("/%6Detric%73?a=%", 200),
        ("/%2d/ready", 503),
        ("/%256detrics", 404),
        ("/metrics%3Fa", 404),
        ("/metrics%00", 404),
        ("/%ff%", 404),
    ],
)
def test_a_path_is_decoded_once(web, path, status):
    assert get(web().url, path).status == status


def test_a_function_is_asked_for_its_page_at_each_request(web):
    server, answers = web(), [Page(b"stalled", "text/plain", 503), Page(b"fine", "text/plain")]
    server.publish({"/": answers.pop})
    replies = get(server.url, "/"), get(server.url, "/")
    assert [(reply.status, reply.body) for reply in replies] == [(200, b"fine"), (503, b"stalled")]


def test_one_connection_carries_every_kind_of_request(web):
    server = web()
    with closing(connect(server.url)) as client:
        head = ask(client, method="HEAD")
        assert (head.status, head.headers["Content-Length"], head.body) == (200, str(len(METRICS)), b"")
        assert ask(client, "/metrics?name[]=x").body == METRICS
        assert ask(client, f"{server.url}/metrics").body == METRICS
        assert ask(client, "/../etc/passwd").status == 404
        assert ask(client, "/-/ready").status == 503
        server.publish({"/": Page(b"new", "text/plain")})
        assert (ask(client, "/").body, ask(client).status) == (b"new", 404)


@pytest.mark.parametrize(
    ("accepted", "compressed"),
    [
        ("gzip", True),
        ("br, GZIP;q=0.5", True),
        ("gzip;q=0.001", True),
        ("*", True),
        ("identity", False),
        ("", False),
        ("gzip;q=0", False),
        ("*, gzip ; Q=0.000", False),
        ("gzip;\tq=0", False),
        ("br,\tgzip\t; \tq=0.0\t, *", False),
        ("br,\tgzip\t;\tq=0.5", True),
        ("gzip; q=1", True),
        ("*;q=0", False),
        ("notgzip", False),
    ],
)
def test_gzip_is_sent_only_if_accepted(web, accepted, compressed):
    reply = get(web().url, headers={"Accept-Encoding": accepted})
    assert reply.headers["Content-Encoding"] == ("gzip" if compressed else None)
    assert (gzip.decompress(reply.body) if compressed else reply.body) == METRICS


def test_a_reply_under_way_finishes_with_its_own_page(web):
    server, body = web(), random.Random(0).randbytes(5_000_000)
    server.publish({"/": Page(body, "text/plain")})
    with closing(connect(server.url)) as client:
        client.request("GET", "/")
        reply = client.getresponse()
        server.publish({"/": Page(b"new", "text/plain")})
        assert get(server.url, "/").body == b"new"
        assert reply.read() == body


def test_requests_may_be_pipelined_or_come_a_byte_at_a_time(web):
    url = web().url
    assert exchange(url, b"GET /metrics HTTP/1.1\r\n\r\n" * 2000 + LAST).count(METRICS) == 2001
    with dial(url) as client:
        for byte in LAST:
            client.send(bytes([byte]))
        assert client.makefile("rb").read().endswith(METRICS)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET /metrics HTTP/1.0\r\n\r\n", 200),
        (b"\r\nGET /metrics HTTP/1.0\n\n", 200),
        (b"POST /metrics HTTP/1.1\r\nContent-Length: 500000\r\n\r\n" + b"x" * 500_000, 405),
        (b"OPTIONS * HTTP/1.1\r\n\r\n", 405),
        (b"GET /metrics HTTP/1.1\r\nContent-Length: 25\r\n\r\nGET /metrics HTTP/1.1\r\n\r\n", 413),
        (b"GET /metrics HTTP/1.1\r\nContent-Length: 5\r\nContent-Length: 0\r\n\r\n", 413),
        (b"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", 413),
        (b"GET /metrics HTTP/1.1\r\nContent-Length : 5\r\n\r\n", 400),
        (b"GET /metrics HTTP/1.1\r\nno colon\r\n\r\n", 400),
        (b"GET /metrics HTTP/1.1\r\nA: b\r\r\nContent-Length: 5\r\n\r\n", 400),
        (b"GET /metrics HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n", 413),
        (b"GET /metrics HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", 200),
        (b"GET /metrics HTTP/1.1\r\nConnection: TE, Close\r\n\r\n", 200),
        (b"GET /metrics\r\n\r\n", 400),
        (b"GET http://[/metrics HTTP/1.1\r\n\r\n", 400),
        (b"GET /<script> <script> HTTP/1.1\r\n\r\n", 400),
        (b"GET /metrics HTTP/1.0\r\nA: ".ljust(16 * 1024 - 4, b"x") + b"\r\n\r\n", 200),
        (b"GET /metrics HTTP/1.0\r\nA: ".ljust(16 * 1024 - 3, b"x") + b"\r\n\r\n", 431),
        (b"\r\n" * 10_000, 431),
        (b"GET /" + b"x" * 500_000, 431),
        (b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 5000 + b"\r\n", 431),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (b"\x16\x03\x01\x02\x00\x01", 400),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_a_request_that_ends_its_connection_gets_one_reply(web, capfd, sent, status):
    received = exchange(web().url, sent)
    assert received.startswith(b"HTTP/1.1 %d " % status)
    assert received.count(b"HTTP/1.1") == 1
    assert (b"Allow: GET, HEAD" in received) == (status == 405)
    assert not re.search(rb"(?i)python|html|script", received)
    assert capfd.readouterr().err == ""


def test_a_refusal_after_a_head_request_has_its_body(web):
    assert exchange(web().url, b"HEAD /metrics HTTP/1.1\r\n\r\n\x16").endswith(b"\r\n\r\n400 Bad Request\n")


def test_mangled_requests_are_answered_or_refused(web):
    url, chance, outcomes = web().url, random.Random(0), set()
    for _ in range(2000):
        sent = bytearray(b"GET /a?b HTTP/1.1\r\nAccept-Encoding: gzip;q=1\r\nContent-Length: 0\r\n\r\n")
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(sent))
            sent[at : at + chance.randint(0, 2)] = chance.choice([b"", b"\r\n", b":", b" ", chance.randbytes(2)])
        with dial(url) as client:
            client.sendall(sent)
            client.shutdown(socket.SHUT_WR)
            status = client.makefile("rb").read()[9:12]
        assert status != b"404" or b"\n\r\n" in sent or b"\n\n" in sent  # half a request is not answered
        outcomes.add(status)
    assert outcomes == {b"", b"404", b"400", b"405", b"413"}


@pytest.mark.parametrize(("address", "host"), [("localhost:0", "127.0.0.1"), ("[::1]:0", "[::1]")])
def test_loopback_addresses(web, address, host):
    server = web(address=address)
    assert server.url.startswith(f"http://{host}:")
    assert server.loopback_only
    assert get(server.url).body == METRICS


@pytest.mark.parametrize(
    ("address", "expected"),
    [(":10400", "False 0 0"), ("[::]:10400", "False 0 0"), ("0.0.0.0:10400", "False 0 111")],
)
def test_wildcard_addresses_in_a_private_network(address, expected):
    private = [tool("unshare"), "-Urn", "sh", "-c", f'{tool("ip")} link set lo up && exec "$@"', "sh"]
    if subprocess.run([*private, "true"]).returncode:
        unavailable("user namespaces are not allowed")
    script = f"""
from socket import AF_INET6, socket
from gpuwarden.web import Server
server = Server({address!r}, None)
print(server.loopback_only, socket().connect_ex(("127.0.0.1", 10400)), socket(AF_INET6).connect_ex(("::1", 10400)))
"""
    assert subprocess.check_output([*private, sys.executable, "-c", script], text=True).strip() == expected


@pytest.mark.parametrize(
    "address", ["", "10400", "localhost", "::1:10400", ":65536", ":-1", "http://localhost:1", "a b:1"]
)
def test_a_bad_address_is_refused_with_examples(address):
    with pytest.raises(ConfigError, match=r"expected an address such as 127\.0\.0\.1:10400"):
        Server(address, None)


def test_a_port_is_refused_while_in_use_and_free_at_once_afterwards(web):
    first = web()
    address = first.url.removeprefix("http://")
    with pytest.raises(ConfigError, match=f"^cannot listen on {address}: Address already in use$"):
        web(address=address)
    with closing(connect(first.url)) as client:
        ask(client)
        first.close()
        assert get(web(address=address).url).body == METRICS


def test_plain_http_imports_nothing_heavy():
    script = "import sys, gpuwarden.web; gpuwarden.web.Server('127.0.0.1:0', None); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"bcrypt", "yaml", "hashlib", "asyncio"} & set(imported)
