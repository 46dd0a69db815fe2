"""The shortcut, driven through uvicorn's protocol in process, so that its work can be counted."""

import asyncio
import json
from unittest.mock import Mock

import pytest
import uvicorn
from uvicorn.server import ServerState

from votary.api import shortcut
from votary.api.bodies import Body
from votary.api.connection import Connection

ROW = b'{"instances": [[0, 1]]}'


def post_directly(client, query, body):
    """Return the bytes of the response, and whether the gateway sent it."""

    async def exchange():
        config = uvicorn.Config(client.app, log_config=None, proxy_headers=False, ws="none")
        connection = Connection(
            read_timeout=60, config=config, server_state=ServerState(), app_state=client.app_state
        )
        closed = asyncio.Event()
        transport = Mock(close=closed.set, is_closing=closed.is_set)
        transport.get_extra_info.return_value = None
        connection.connection_made(transport)
        head = f"POST /predict?{query} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.data_received(head.encode() + body)
        await asyncio.wait_for(closed.wait(), 120)
        connection.connection_lost(None)
        return [call.args[0] for call in transport.write.call_args_list]

    writes = client.portal.call(exchange)
    return b"".join(writes), len(writes) > 1


@pytest.mark.parametrize(
    ("query", "body", "status", "by_gateway"),
    [
        ("", ROW, 200, False),
        ("threshold=0.5", b'{"instances": [[99, 1]]}', 200, False),
        ("strict=true", b'{"instances": [[99, 1]]}', 422, True),
        ("", b'{"instances": [[0, "x"]]}', 422, True),
        ("coverage=0.9", ROW, 422, True),
        ("detail=members", ROW, 200, True),
        ("weights=dt:3,svm:7", ROW, 200, True),
    ],
)
def test_rows_are_read_once_whatever_the_outcome(
    client, monkeypatch, query, body, status, by_gateway
):
    reads = []
    read_rows = Body.rows

    def counting(self, schema):
        reads.append(self.content)
        return read_rows(self, schema)

    monkeypatch.setattr(Body, "rows", counting)
    response, was_by_gateway = post_directly(client, query, body)
    assert response.startswith(b"HTTP/1.1 %d" % status)
    assert was_by_gateway == by_gateway
    assert reads == [body]


def test_with_cors_every_answer_varies_by_origin(start, client):
    with_cors = start(cors_origins=["https://app.example"])
    response, was_by_gateway = post_directly(with_cors, "", ROW)
    assert (b"\r\nvary: Origin\r\n" in response, was_by_gateway) == (True, False)
    assert with_cors.post("/predict", content=ROW).headers["vary"] == "Origin"
    assert b"vary" not in post_directly(client, "", ROW)[0]


def test_a_long_answer_is_left_to_the_gateway(client, monkeypatch):
    monkeypatch.setattr(shortcut, "PIECE_BYTES", 10)
    response, was_by_gateway = post_directly(client, "", ROW)
    assert was_by_gateway
    assert json.loads(response.partition(b"\r\n\r\n")[2])["predictions"] == [0]
