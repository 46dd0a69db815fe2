import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from votary import impurity
from votary.cli import app
from votary.errors import InputError

DOCS = Path(__file__).parents[2] / "docs"


def run(*arguments):
    return CliRunner().invoke(app, ["impurity", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("route", "function", "flags"),
    [("features", impurity.rank_features, []), ("tree", impurity.grow_tree, ["--tree"])],
)
def test_http_the_command_and_python_agree(client, deliveries, route, function, flags):
    options = {"target": "late", "criterion": "gini", "splits": "binary", "ignore": "weather"}
    served = client.post(
        f"/impurity/{route}",
        params=options,
        content=deliveries.read_bytes(),
        headers={"content-type": "text/csv"},
    )
    printed = run(deliveries, "--json", *flags, *(f"--{k}={v}" for k, v in options.items()))
    expected = asdict(function(deliveries, **options))
    assert json.loads(served.text.replace("`numeric`", "`numeric=`")) == expected
    assert json.loads(printed.stdout.replace("--numeric", "`numeric=`")) == expected
    assert served.json()["criterion"] == "gini"


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_frames_rank_like_files(deliveries, read):
    expected = impurity.rank_features(deliveries, "late").features
    assert impurity.rank_features(read(deliveries), "late").features == expected


def test_the_manual_shows_what_the_command_prints(deliveries, tmp_path):
    manual, picture = (DOCS / "impurity.md").read_text(encoding="utf-8"), tmp_path / "tree.svg"
    ranking = run(deliveries, "--target", "late")
    rules = run(deliveries, "--target", "late", "--svg", picture)
    assert "Left out 'order_id'" in ranking.stderr
    for line in (deliveries.read_text() + ranking.stdout + rules.stdout).splitlines():
        assert line.rstrip() in manual
    assert picture.read_bytes() == (DOCS / "images" / "impurity-tree.svg").read_bytes()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max-depth", 2], "--max-depth needs --tree"),
        (["--splits", "ternary"], "Unknown splits"),
        (["--svg", "."], "Cannot write"),
    ],
)
def test_mistakes_name_their_cause(deliveries, flags, cause):
    with pytest.raises(InputError, match=cause):
        run(deliveries, "--target", "late", *flags)


def test_the_measures_load_neither_polars_nor_numba():
    code = "import sys, votary.impurity; sys.exit(bool({'polars', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
