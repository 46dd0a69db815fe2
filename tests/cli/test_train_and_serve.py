"""The main job, through the installed command and a real server."""

import json
import socket
from pathlib import Path

import pytest

from tests.processes import run_votary, running_server
from tests.samples import customers

pytestmark = pytest.mark.slow


@pytest.fixture
def table(tmp_path):
    customers().write_csv(tmp_path / "accounts.csv")
    return tmp_path / "accounts.csv"


def test_a_table_is_trained_and_served_without_scikit_learn(table, tmp_path):
    options = ("--target=churn", "--members=classic", "--json", "--jobs=1")
    trained = run_votary("train", table, *options, cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    assert "categorical" in trained.stderr
    with running_server(tmp_path / "models") as server:
        assert server.http.get("/models/accounts").json() == json.loads(trained.stdout)
        rows = [[2, "basic", None, "north"], [70, "plus", 40, None]]
        answer = server.http.post("/predict?combiner=majority_vote", json={"instances": rows})
        assert answer.json()["predictions"] == ["yes", "no"]
        if (maps := Path(f"/proc/{server.process.pid}/maps")).exists():
            loaded = maps.read_text()
            assert "/numba/" in loaded
            # SciPy loads `scipy.optimize` on first use, unless a module imports from it.
            unneeded = ("sklearn", "polars", "matplotlib", "scipy/optimize")
            assert not [name for name in unneeded if name in loaded]


def test_a_config_file_gives_options_and_members_and_flags_win(command, table, tmp_path):
    (tmp_path / "votary.toml").write_text(
        'target = "churn"\nname = "from-config"\nno-scale = true\njobs = 1\ntest = "accounts.csv"\n'
        '[members.stump]\nkind = "tree"\nmax_depth = 1\n[members.linear]\nC = 0.5\n'
    )
    options = ("--config", tmp_path / "votary.toml", "--name=mine", "--full")
    trained = command("train", table, *options, "--models=store")
    assert trained.status == 0, trained.err
    for expected in (
        "stump",
        "baseline",
        "dempster_shafer",
        "200 test rows",
        "Saved mine version 1",
    ):
        assert expected in trained.out
    record = json.loads((tmp_path / "store/mine/1/manifest.json").read_text())["record"]
    assert "max_depth=1" in record["members"]["stump"]["estimator"]
    assert record["members"]["linear"]["scaling"] == "none"


def test_a_mistake_exits_2_with_one_message_and_writes_nothing(command, table, tmp_path):
    failed = command("train", table, "--target=[b]chrun", "--models=models")
    assert (failed.status, failed.out, len(failed.err.splitlines())) == (2, "", 1)
    assert "'[b]chrun'" in failed.err
    assert list(tmp_path.iterdir()) == [table]


def test_a_port_in_use_is_a_mistake_too(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = run_votary("serve", "--port", taken.getsockname()[1], cwd=tmp_path)
    assert (failed.returncode, failed.stdout, len(failed.stderr.splitlines())) == (2, "", 1)
    assert "already in use. Choose another with --port." in failed.stderr
