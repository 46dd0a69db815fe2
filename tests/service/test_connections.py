"""Clients that offer upgrades, stall, or send too much, against one real server."""

import json
import re
import select
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from tests.processes import running_server, wait_until
from tests.service.scraping import scrape, total

pytestmark = pytest.mark.slow

ROW = b'{"instances": [[0, 1]]}'
H2C = (
    "Connection: Upgrade, HTTP2-Settings",
    "Upgrade: h2c",
    "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA",
)


@pytest.fixture(scope="module")
def server(models):
    with running_server(models, "--model=moons", "--read-timeout=1", "--keep-alive=600") as server:
        yield server


@pytest.fixture
def connect(server):
    with ExitStack() as connections:

        def connect(sent=b""):
            address = "127.0.0.1", urlsplit(server.url).port
            connection = connections.enter_context(socket.create_connection(address, 120))
            connection.sendall(sent)
            return connection

        yield connect
    assert "Traceback" not in server.log


def head(path, *headers, method="POST"):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: votary", *headers, "", ""]).encode()


def post(path, body, *headers):
    return head(path, f"Content-Length: {len(body)}", *headers) + body


def answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read()


def rest(connection):
    """All that comes until the server closes the connection."""
    received = b""
    with suppress(ConnectionResetError):
        while piece := connection.recv(2**20):
            received += piece
    return received


@pytest.mark.parametrize("path", ["/predict", "/invocations"])
def test_an_offer_of_http2_is_declined_and_the_body_kept(connect, path):
    chunked = head(path, "Transfer-Encoding: chunked", *H2C) + b"%x\r\n%s\r\n0\r\n\r\n" % (23, ROW)
    connection = connect()
    for request in (post(path, ROW, *H2C), chunked, post(path, ROW)):
        connection.sendall(request)
        status, body = answer(connection)
        assert (status, json.loads(body)["predictions"]) == (200, [0])


def test_the_body_may_follow_the_offer_later(connect):
    connection = connect(head("/predict", "Content-Length: 23", "Expect: 100-continue", *H2C))
    assert b"100 Continue" in connection.recv(100)
    connection.sendall(ROW + head("/ping", *H2C, "Connection: close", method="GET"))
    assert rest(connection).count(b"HTTP/1.1 200") == 2


def test_stalled_requests_time_out_and_idle_connections_do_not(connect):
    idle, refused = connect(post("/predict", ROW)), connect(post("/nowhere", ROW)[:-1])
    assert (answer(idle)[0], answer(refused)[0]) == (200, 404)
    refused.sendall(ROW[-1:])
    silent, half_head = connect(), connect(head("/predict")[:-4])
    half_body = connect(post("/invocations", ROW)[:-1])
    after_refusal = connect(post("/nowhere", ROW)[:-2])
    assert answer(after_refusal)[0] == 404
    after_refusal.sendall(ROW[-2:-1])

    assert (rest(silent), rest(after_refusal)) == (b"", b"")
    assert rest(half_head).startswith(b"HTTP/1.1 408")
    assert b'"error_code":"REQUEST_TIMEOUT"' in rest(half_body)
    for connection in (idle, refused):
        connection.sendall(post("/predict", ROW))
        assert answer(connection)[0] == 200


@pytest.mark.parametrize(("step", "status"), [(1, 408), (2000, 200)])
def test_a_slow_upload_may_outlast_the_timeout_but_a_trickle_may_not(connect, step, status):
    connection = connect(head("/predict", f"Content-Length: {len(ROW) + 20 * step}") + ROW)
    for _ in range(20):
        if select.select([connection], [], [], 0.1)[0]:
            break
        connection.sendall(b" " * step)
    assert answer(connection)[0] == status


def test_an_answer_that_is_never_read_is_given_up(connect, server):
    rows = json.dumps({"instances": [[0.5, 0.1]] * 30_000}).encode()
    url = "/predict?detail=members&detail=combiners"
    connection = connect(post(url, rows, "X-Request-ID: unread"))
    wait_until(lambda: "request_id=unread" in server.log)
    assert not rest(connection).endswith(b"]]}}}")


def test_a_client_that_leaves_the_queue_is_not_served(connect, server):
    rows = json.dumps({"instances": [[0.5, 0.1]] * 20}).encode()
    busy = [connect(post("/explain", rows)) for _ in range(4)]
    leaving = connect(post("/explain", rows, "X-Request-ID: gone"))
    server.http.get("/health/live")
    leaving.close()
    assert [answer(connection)[0] for connection in busy] == [200] * 4
    wait_until(lambda: "request_id=gone" in server.log)
    assert " 499 " in next(line for line in server.log.splitlines() if "request_id=gone" in line)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (head("/predict")[:-2] + b"X-Long: " + b"a" * 70_000, b"431"),
        (post("/predict", ROW, "X-Long: " + "a" * 70_000), b"431"),
        (post("/predict", ROW, *[f"X-{n}: {'a' * 1000}" for n in range(100)]), b"431"),
        (post("/predict", ROW).replace(b"Host: votary\r\n", b""), b"400"),
        (post("/predict", ROW, "Host: votary"), b"400"),
        (head("/ping", method="GET").replace(b"votary", b"a b/c"), b"400"),
        (head("votary:443", method="CONNECT"), b"400"),
        (b"\x16\x03\x01 not HTTP", b"400"),
    ],
    ids=["endless", "long", "many", "no host", "two hosts", "bad host", "tunnel", "not HTTP"],
)
def test_what_is_no_request_is_refused(connect, sent, status):
    assert rest(connect(sent)).startswith(b"HTTP/1.1 " + status)


@pytest.mark.parametrize(
    "sent",
    [
        post("/predict", ROW, "X-Long: " + "a" * 60_000),
        post("/predict", ROW).replace(b"votary", b"[::1]:8000"),
        post("/predict", ROW).replace(b"1.1\r\nHost: votary", b"1.0"),
    ],
    ids=["long header", "address", "HTTP/1.0 with no host"],
)
def test_an_unusual_head_is_accepted(connect, sent):
    assert answer(connect(sent))[0] == 200


@pytest.mark.parametrize(
    ("sent", "statuses"),
    [
        (post("/predict", ROW), [200]),
        (post("/predict", b"{}"), [422]),
        (post("/invocations", ROW), [200]),
        (post("/predict", b"x1,x2\n0,1\n", "Content-Type: text/csv"), [200]),
        (post("/explain", json.dumps({"instances": [[0.5, 0.1]] * 20}).encode()), [200]),
        (post("/explain", ROW) + post("/predict", ROW) + post("/predict", ROW)[:-1], [200, 200]),
        (post("/invocations", ROW)[:-1], []),
    ],
    ids=["shortcut", "error", "route", "table", "slow", "pipeline", "cut short"],
)
def test_a_client_that_half_closes_gets_its_answers_and_a_close(connect, sent, statuses):
    connection = connect(sent)
    connection.shutdown(socket.SHUT_WR)
    before, *answers = re.split(rb"HTTP/1.1 (?=\d{3} )", rest(connection))
    assert (before, [int(one[:3]) for one in answers]) == (b"", statuses)
    assert all(one.endswith(b"}") for one in answers)


def test_requests_cannot_pile_up_on_one_connection(connect):
    assert rest(connect(head("/ping", method="GET") * 500)).count(b"HTTP/1.1 200") < 500


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("", ROW),
        ("combiner=majority_vote&version=1", b'{"instances": [[0, 1], [99, null]], "ids": [1, 2]}'),
        ("weights=dt:1", ROW),
        ("strict=true", b'{"instances": [[99, 1]]}'),
        ("detail=members", ROW),
        ("coverage=0.9", ROW),
        ("model=houses&combiner=soft_vote", ROW),
        ("version=9", ROW),
        ("version=x", ROW),
        ("threshold=0.5", b'{"instances": [[99, 1]]}'),
        pytest.param("", json.dumps({"instances": [[0, 1]] * 2000}).encode(), id="many rows"),
        ("", b'{"instances": [[0, "x"]]}'),
        ("", b'{"instances": '),
    ],
)
def test_the_shortcut_answers_as_the_application_does(server, client, query, body):
    headers = {"X-Request-ID": "same"}
    ours, theirs = (
        one.post(f"/predict?{query}", content=body, headers=headers)
        for one in (server.http, client)
    )
    assert (ours.status_code, ours.content) == (theirs.status_code, theirs.content)
    assert dict(ours.headers) == dict(theirs.headers) | {"date": ours.headers["date"]}


def test_small_predictions_keep_their_order_in_a_pipeline(connect):
    def ask(name, body, *headers):
        return post("/predict", body, f"X-Request-ID: {name}", *headers)

    last = ask("d", ROW, "Connection: close")
    connection = connect(ask("a", ROW) + ask("b", b"{}") + ask("c", ROW) + last[:-5])
    received = b""
    while b"x-request-id: c" not in received:
        received += connection.recv(2**20)
    connection.sendall(last[-5:])
    received += rest(connection)
    assert re.findall(rb"HTTP/1.1 (\d+)", received) == [b"200", b"422", b"200", b"200"]
    assert re.findall(rb"x-request-id: (\w)", received) == [b"a", b"b", b"c", b"d"]
    assert received.count(b"connection: close") == 1


def test_a_small_prediction_that_never_ends_is_answered_and_logged(connect, server):
    stalled = connect(post("/predict", ROW, "X-Request-ID: stalled")[:-1])
    connect(post("/predict", ROW, "X-Request-ID: left")[:-1]).close()
    assert answer(stalled)[0] == 408
    wait_until(lambda: "request_id=left" in server.log and "request_id=stalled" in server.log)


def test_a_client_that_breaks_off_spoils_nothing_for_its_batch(connect):
    for _ in range(20):
        broken, sound = connect(), connect()
        broken.sendall(post("/predict", ROW) + b"not HTTP\r\n\r\n")
        sound.sendall(post("/predict", ROW))
        assert answer(sound)[0] == 200


def test_a_client_that_pipelines_and_leaves_is_no_error(connect):
    for _ in range(5):
        connect(post("/predict", ROW) * 4).close()
    assert answer(connect(post("/predict", ROW)))[0] == 200  # The fixture then reads the log.


def test_the_warnings_of_a_refused_request_count_once(server):
    def count():
        return total(scrape(server.http), "warnings_total")

    before = count()
    assert server.http.post("/predict?coverage=2", json={"instances": [[99, 1]]}).status_code == 422
    assert count() == before + 1
