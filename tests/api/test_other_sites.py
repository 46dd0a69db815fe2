"""A server with no keys, and the pages of other sites."""

import pytest
from starlette.testclient import TestClient

from votary.api.app import create_app
from votary.api.other_sites import SiteGuard
from votary.errors import ForbiddenError
from votary.service.settings import Settings

FOREIGN = {"origin": "https://other.example"}
PUBLIC = {"origin": "https://models.example"}
PLAIN = {"content-type": "text/plain;charset=UTF-8"}
JSON = {"content-type": "application/json"}


def is_admitted(headers, **settings):
    scope = {"method": "POST", "server": ("127.0.0.1", 8000)}
    headers = {"host": "127.0.0.1:8000"} | headers
    try:
        SiteGuard(Settings(**settings)).check(
            scope, {k.encode(): v.encode() for k, v in headers.items()}
        )
    except ForbiddenError:
        return False
    return True


@pytest.mark.parametrize(
    ("headers", "admitted"),
    [
        (PLAIN, True),  # A program sends no origin.
        (FOREIGN | PLAIN, False),
        (FOREIGN, False),
        ({"origin": "null"} | PLAIN, False),
        (FOREIGN | {"content-type": "Multipart/Form-Data; boundary=x"}, False),
        (FOREIGN | JSON | {"sec-fetch-site": "cross-site"}, False),
        ({"origin": "http://127.0.0.1:3000", "sec-fetch-site": "same-site"} | PLAIN, False),
        ({"origin": "http://127.0.0.1:8000"} | PLAIN, True),
        # The playground behind the manual's proxy, with TLS and without.
        (PUBLIC | PLAIN | {"sec-fetch-site": "same-origin"}, True),
        ({"origin": "http://models.example"} | JSON, True),
        *(({"host": host}, True) for host in ("LOCALHOST:80", "[::1]:80", "a.localhost", "api")),
        *(({"host": host}, False) for host in ("other.example:80", "localhost.example", "[")),
    ],
)
def test_who_is_admitted(headers, admitted):
    assert is_admitted(headers) is admitted


def test_settings_admit_more_or_fewer():
    assert is_admitted(FOREIGN | PLAIN, cors_origins=FOREIGN["origin"])
    named = {"host": "models.example:8443"}
    assert is_admitted(named, allowed_hosts="Models.example")
    assert is_admitted(named, host="0.0.0.0")
    assert not is_admitted(named, host="0.0.0.0", allowed_hosts="api")


def test_a_server_refuses_with_403_unless_it_has_keys(tmp_path):
    for keys, statuses in [("", [403, 403, 200]), ("key", [404, 200, 200])]:
        app = create_app(Settings(models=tmp_path, api_keys=keys))
        with TestClient(app, "http://127.0.0.1", headers={"X-API-Key": "key"}) as client:
            answers = [
                client.post("/feedback", content="id,y\n1,1", headers=FOREIGN | PLAIN),
                client.get("/models", headers={"host": "other.example"}),
                client.get("/", headers=FOREIGN | {"sec-fetch-site": "cross-site"}),
            ]
        assert [answer.status_code for answer in answers] == statuses
