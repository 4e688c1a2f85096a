import threading
from contextlib import ExitStack, closing

import bcrypt
import pytest

from gpuwarden.web import connection
from gpuwarden.web.connection import Connection
from support.tools import eventually
from support.web import METRICS, ask, connect, get, hashed, login, replace

CONFIG = {"basic_auth_users": {"prometheus": hashed("right"), "grafana": hashed("other")}}
RIGHT = login("prometheus", "right")


@pytest.fixture
def checks(monkeypatch):
    """The passwords that reach the real bcrypt, which waits while the gate is shut."""

    class Checks(list):
        gate = threading.Event()

    def check(password, stored, real=bcrypt.checkpw):
        seen.append(password.decode())
        seen.gate.wait()
        return real(password, stored)

    seen = Checks()
    seen.gate.set()
    monkeypatch.setattr(bcrypt, "checkpw", check)
    yield seen
    seen.gate.set()


@pytest.mark.parametrize(
    "headers",
    [
        {},
        login("prometheus", "wrong"),
        login("prometheus", "other"),
        login("prometheus", ""),
        login("prometheus", "right\0"),
        login("prometheus", "x" * 5000),
        login("nobody", "right"),
        login("nobody", "other"),
        {"Authorization": RIGHT["Authorization"].replace("Basic", "Bearer")},
        {"Authorization": "Basic \xe9!"},
        {"Authorization": "Basic bm9jb2xvbg=="},
    ],
    ids=lambda headers: repr(headers)[:60],
)
def test_only_the_right_password_is_admitted(web, headers):
    with closing(connect(web(CONFIG).url)) as client:
        assert ask(client, headers=RIGHT).body == METRICS
        for path in ("/metrics", "/", "/-/healthy/../../metrics"):
            reply = ask(client, path, headers)
            assert (reply.status, reply.body) == (401, b"401 Unauthorized\n")
            assert reply.headers["WWW-Authenticate"].startswith("Basic ")


def test_probes_need_no_password(web):
    url = web(CONFIG).url
    assert (get(url, "/-/healthy").status, get(url, "/-/ready").status) == (200, 503)


@pytest.mark.parametrize(
    "path",
    [
        "/%6detrics",
        "/%2fmetrics",
        "/-/healthy%2f..%2f..%2fmetrics",
        "/-/healthy/%2e%2e/%2e%2e/metrics",
        "/-/healthy%3f/../../metrics",
        "/-/healthy%00/metrics",
        "/-/%2568ealthy",
        "/metrics?/-/healthy",
        "/metrics#/-/healthy",
        "//-/metrics",
    ],
)
def test_no_spelling_of_a_path_gets_past_the_password(web, path):
    assert get(web(CONFIG).url, path).status == 401


def test_an_encoded_probe_path_gives_only_the_probe(web):
    assert get(web(CONFIG).url, "/%2d/%68ealthy").body == b"healthy\n"


def test_a_client_that_waits_too_long_for_its_check_is_dropped(web, checks, monkeypatch):
    monkeypatch.setattr(connection, "REPLY_SECONDS", 0.1)
    checks.gate.clear()
    with pytest.raises(ConnectionError):
        get(web(CONFIG).url, headers=RIGHT)


@pytest.mark.parametrize("prefix", ["$2a", "$2b", "$2y"])
def test_hashes_and_passwords_from_other_tools(web, prefix):
    password = "p\u00e4ss:word" * 10  # longer than the 72 bytes that count
    stored = bcrypt.hashpw(password.encode()[:72], bcrypt.gensalt(4)).decode().replace("$2b", prefix, 1)
    url = web({"basic_auth_users": {"Zo\u00eb": stored}}).url
    assert get(url, headers=login("Zo\u00eb", password)).status == 200


def test_a_password_is_checked_once_however_many_wrong_ones_follow(web, checks):
    url = web(CONFIG).url
    for guess in ["right", "stale", "stale", *map(str, range(300)), "right"]:
        assert get(url, headers=login("prometheus", guess)).status == (200 if guess == "right" else 401)
    assert (checks.count("right"), checks.count("stale")) == (1, 1)


def test_an_unknown_user_costs_a_check_too(web, checks):
    get(web(CONFIG).url, headers=login("nobody", "guess"))
    assert checks == ["guess"]


def test_guesses_hold_up_neither_a_known_password_nor_another_address(web, checks, monkeypatch):
    queued = []

    def wait_until(client, done, real=Connection.wait_until):
        queued.append(client.peer)
        real(client, done)

    url = web(CONFIG).url
    assert get(url, headers=RIGHT).status == 200
    checks.gate.clear()
    monkeypatch.setattr(Connection, "wait_until", wait_until)
    with ExitStack() as stack:
        for number in range(300):
            guesser = stack.enter_context(closing(connect(url, source="127.0.0.2")))
            guesser.request("GET", "/metrics", headers=login("prometheus", f"guess {number}"))
        eventually(lambda: len(checks) == 2 and len(queued) > 200)
        newcomer = stack.enter_context(closing(connect(url)))
        newcomer.request("GET", "/metrics", headers=login("grafana", "other"))
        eventually(lambda: "127.0.0.1" in queued)
        assert len(checks) == 2
        assert get(url, headers=RIGHT).body == METRICS
        checks.gate.set()
        assert newcomer.getresponse().status == 200
        assert checks.index("other") == 2
        assert guesser.getresponse().status == 401


def test_a_changed_password_takes_effect_at_once(web, tmp_path):
    with closing(connect(url := web(CONFIG).url)) as client:
        assert ask(client, headers=RIGHT).status == 200
        replace(tmp_path / "web.yml", {"basic_auth_users": {"prometheus": hashed("new")}})
        assert ask(client, headers=RIGHT).status == 401
    assert get(url, headers=login("prometheus", "new")).status == 200
