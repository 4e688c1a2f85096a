import os
import signal
import socket
import ssl
import struct
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from gpuwarden.web import Page, connection
from gpuwarden.web.acceptor import MAX_CONNECTIONS
from support.tools import eventually
from support.web import METRICS, TLS, ask, connect, dial, get, is_closed, replace

# Deadlines are out of reach here, so only shedding can make room.
LIMITED_SERVER = """
import resource, sys
from gpuwarden.web import Page, Server, connection
resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv[1]),) * 2)
connection.REQUEST_SECONDS = 3600
server = Server("127.0.0.1:0", sys.argv[2])
server.publish({"/metrics": Page(b"served", "text/plain")})
server.start()
print(server.url, flush=True)
sys.stdin.read()
"""


def client_hello():
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname="localhost").do_handshake()
    return sent.read()


@pytest.mark.parametrize("descriptors", [1024, 64])
@pytest.mark.parametrize("secure", [False, True])
def test_stalled_clients_are_shed_oldest_first(tmp_path, authority, secure, descriptors):
    replace(tmp_path / "web.yml", {"tls_server_config": TLS} if secure else {})
    openings = [b"", client_hello()[:20], client_hello()] if secure else [b"", b"GET /met"]
    command = [sys.executable, "-c", LIMITED_SERVER, str(descriptors), tmp_path / "web.yml"]
    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        url = server.stdout.readline().decode().strip()
        stalled = []
        for number in range(600):
            stalled.append(stack.enter_context(dial(url)))
            stalled[-1].send(openings[number % len(openings)])
        assert get(url, context=secure and authority.context()).body == b"served"
        kept = min(MAX_CONNECTIONS, descriptors // 2) - 1
        assert [is_closed(client) for client in stalled] == [True] * (600 - kept) + [False] * kept


def test_a_flood_displaces_no_connection_from_another_address(web):
    url = web().url
    with closing(connect(url)) as prometheus, ExitStack() as stack:
        ask(prometheus)
        flood = [stack.enter_context(dial(url, source="127.0.0.2")) for _ in range(MAX_CONNECTIONS + 10)]
        eventually(lambda: is_closed(flood[10]))
        assert ask(prometheus).body == METRICS


def test_a_host_that_allows_few_threads_sheds_connections_too(web, monkeypatch):
    url, allowed = web().url, threading.active_count() + 3

    def start(thread, real=threading.Thread.start):
        if threading.active_count() >= allowed:
            raise RuntimeError("can't start new thread")
        real(thread)

    monkeypatch.setattr(threading.Thread, "start", start)
    with ExitStack() as stack:
        stalled = [stack.enter_context(dial(url)) for _ in range(10)]
        assert get(url).body == METRICS
        assert is_closed(stalled[0])


def test_signals_are_left_to_the_main_thread(web):
    server, blocked = web(), set()

    def page():
        blocked.update(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
        return Page(b"", "text/plain")

    server.publish({"/": page})
    get(server.url, "/")
    assert {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1} <= blocked
    assert signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, ())


def test_trickling_a_request_does_not_put_off_its_deadline(web, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.3)
    with dial(web().url) as client:

        def cut_off():
            with suppress(ConnectionError):
                client.send(b"G")
            return is_closed(client)

        eventually(cut_off)


def test_trickling_a_handshake_does_not_put_off_its_deadline(web, authority, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.3)
    with dial(web({"tls_server_config": TLS}).url) as client:
        client.send(b"\x16\x03\x01\x40\x00")  # announces a record of 16 KiB

        def cut_off():
            with suppress(ConnectionError):
                client.send(b"\x01")
            return is_closed(client)

        eventually(cut_off)


def test_a_silent_client_is_dropped_before_its_handshake(web, authority, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.1)
    with dial(web({"tls_server_config": TLS}).url) as client:
        assert client.recv(1) == b""


def test_an_idle_connection_is_dropped(web, monkeypatch):
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.1)
    with closing(connect(web().url)) as client:
        assert ask(client).body == METRICS
        assert client.sock.recv(1) == b""


def open_descriptors():
    return len(os.listdir("/proc/self/fd"))


def test_a_client_that_never_reads_is_dropped(web, monkeypatch):
    monkeypatch.setattr(connection, "REPLY_SECONDS", 0.2)
    server = web()
    server.publish({"/": Page(bytes(50_000_000), "text/plain")})
    before = open_descriptors()
    with dial(server.url) as client:
        client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
        eventually(lambda: open_descriptors() <= before + 1)
        assert len(client.makefile("rb").read()) < 50_000_000


@pytest.mark.parametrize("secure", [False, True])
def test_clients_that_vanish_leave_nothing_open(web, authority, secure):
    url = web({"tls_server_config": TLS} if secure else None).url
    opening = client_hello() if secure else b"GET /metrics HTTP/1.1\r\n\r\n"
    before = open_descriptors()
    for length in [*range(len(opening)), *[len(opening)] * 100]:
        with dial(url) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", length % 2, 0))  # reset, or close
            client.send(opening[:length])
    assert get(url, context=secure and authority.context()).body == METRICS
    eventually(lambda: open_descriptors() <= before)
