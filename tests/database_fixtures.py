"""An empty database of each kind, and the application over it."""

import os
import secrets
from contextlib import contextmanager

import psycopg
import pytest
from starlette.testclient import TestClient

from votary.api.app import create_app
from votary.service.settings import Settings


@pytest.fixture
def sqlite(tmp_path):
    return str(tmp_path / "records.db")


@pytest.fixture
def postgres(tmp_path, monkeypatch):
    """A schema of its own on the server that TEST_POSTGRES_URL names."""
    if not (url := os.environ.get("TEST_POSTGRES_URL")):
        pytest.skip("TEST_POSTGRES_URL names no PostgreSQL server; .ci/run starts one")
    monkeypatch.setenv("VOTARY_SPOOL", str(tmp_path / "spools"))
    schema = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{url}?options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@contextmanager
def recording(models, database, **settings):
    settings = Settings(models=models, database=database, **{"model": "churn"} | settings)
    with TestClient(create_app(settings)) as client:
        yield client


@pytest.fixture
def http(models, database):
    """The application, recording, with `churn` as the default."""
    with recording(models, database) as client:
        yield client


def send(http, table, target="churn", first_id=0, model=None):
    """Predict a table's rows, and then give their outcomes."""
    ids = list(range(first_id, first_id + len(table)))
    query = {"model": model} if model else {}
    body = {"instances": table.drop(target).to_dicts(), "ids": ids}
    answer = http.post("/predict", params=query, json=body).raise_for_status().json()
    outcomes = {"ids": ids, "targets": table[target].to_list()}
    http.post("/feedback", params={"model": answer["model"]}, json=outcomes).raise_for_status()
    return answer
