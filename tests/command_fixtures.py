"""The `votary` command, run in this process."""

import sys
from dataclasses import dataclass

import pytest

from votary.batch import scoring
from votary.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def command(models, tmp_path, monkeypatch, capsys):
    """Runs `votary` in this process, in an empty folder, over the shared store by default."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOTARY_MODELS", str(models))
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["votary", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def predict(command):
    return lambda *arguments, model="churn": command("predict", *arguments, "--model", model)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(scoring, "CHUNK_ROWS", 7)
    monkeypatch.setattr(scoring, "_PIECE_ROWS", 3)
