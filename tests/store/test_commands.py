import json
import shutil

import pytest

from tests.damage import truncate
from votary import cli


@pytest.fixture
def votary(store, monkeypatch, capsys):
    """Run a command in this process, and return its status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["votary", *arguments, f"--models={store.root}"])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_models_shows_versions_scores_and_damage(votary, store, model):
    truncate("members.joblib", store.root / "m" / "2")
    [listed] = json.loads(votary("models", "--json")[1])["models"]
    first, second, _ = listed["versions"]
    assert (listed["name"], listed["version"], listed["problem"]) == ("m", 3, None)
    assert (first["created"], first["problem"]) == (model.record["created"], None)
    assert first["score"] in model.record["leaderboard"]
    assert first["score"]["name"] == model.ensemble.default_combiner
    assert "members.joblib" in second["problem"]

    status, output, errors = votary("models", "m")
    lines = [line.split() for line in output.splitlines() if line.startswith(" m ")]
    day = model.record["created"][:10]
    assert [line[1:3] for line in lines] == [["1", day], ["2", "unusable"], ["3", "current"]]
    assert f"{first['score']['rmse']:,.0f}" in lines[0]
    assert (status, second["problem"] in errors) == (0, True)


def test_models_reports_a_current_version_that_is_gone(votary, store):
    shutil.rmtree(store.root / "m" / "3")
    assert "no version 3" in votary("models")[2]


def test_models_on_an_absent_store(votary, store):
    shutil.rmtree(store.root)
    assert json.loads(votary("models", "--json")[1]) == {"models": []}
    assert "votary train" in votary("models")[1]


def test_promote_and_rollback(votary, store):
    assert votary("promote", "m", "1") == (0, "Version 1 of m is now current.\n", "")
    assert store.current("m") == 1
    assert json.loads(votary("rollback", "m", "--json")[1]) == {"name": "m", "version": 3}
    assert store.current("m") == 3


def test_delete_removes_even_a_damaged_version(votary, store):
    truncate("members.joblib", store.root / "m" / "2")
    assert votary("delete", "m", "2") == (0, "Deleted version 2 of m.\n", "")
    assert json.loads(votary("delete", "m", "1", "--json")[1]) == {"name": "m", "version": 1}
    assert (store.versions("m"), [path.name for path in store.root.iterdir()]) == ([3], ["m"])


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("promote m 9", "Choose from 1, 2, 3"),
        ("promote m 2", "members.joblib"),
        ("rollback m", "members.joblib"),
        ("promote x 1", "no model 'x'"),
        ("rollback x", "no model 'x'"),
        ("delete m 3", "is current"),
        ("delete m 9", "Choose from 1, 2, 3"),
        ("delete .. 1", "no model '..'"),
        ("models x", "no model 'x'"),
    ],
)
def test_a_mistake_exits_with_2_and_changes_nothing(votary, store, command, reason):
    truncate("members.joblib", store.root / "m" / "2")
    status, output, errors = votary(*command.split())
    assert (status, output, store.current("m")) == (2, "", 3)
    assert reason in errors
