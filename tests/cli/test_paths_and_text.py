"""What every command does with the paths that it is given and the text that it shows."""

import os
from pathlib import Path

import pytest

from tests.samples import customers

ESCAPE = "\x1b]0;title\x07\x9b2J"


@pytest.mark.parametrize(
    "line",
    [
        "train t.csv --target churn --models hdfs://cluster/x",
        "serve --models hdfs://cluster/x",
        "demo --no-serve --models dbfs:/models",
        "predict t.csv --model churn -o s3://bucket/out.csv",
        "impurity t.csv --target churn --svg s3://bucket/tree.svg",
    ],
)
def test_a_url_is_not_taken_for_a_folder(command, line):
    customers().write_csv("t.csv")
    result = command(*line.split())
    reason = "A store is a folder, or" if "--models" in line else "local or mounted file system"
    assert (result.status, reason in result.err) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


@pytest.mark.parametrize(
    "line",
    [
        "impurity t.csv --target churn --svg t.csv",
        "impurity t.csv --target churn --svg link.svg",
        "impurity ~/t.csv --target churn --svg hard.svg",
        "report churn -o models/churn/1/manifest.json",
        "plot churn -o current.svg",
        "predict t.csv --model churn -o models/churn/1/members.joblib",
    ],
)
def test_no_command_writes_over_its_input(command, own_models, monkeypatch, line):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    customers().write_csv("t.csv")
    Path("link.svg").symlink_to("t.csv")
    Path("current.svg").symlink_to("models/churn/CURRENT")
    os.link("t.csv", "hard.svg")
    output = Path(line.split()[-1])
    before = output.read_bytes()
    result = command(*line.split(), "--models", own_models)
    assert (result.status, "is an input" in result.err) == (2, True)
    assert output.read_bytes() == before


@pytest.mark.parametrize(
    "line",
    [
        "inspect t.csv",
        "impurity t.csv --target churn",
        "impurity t.csv --target churn --tree",
        "train t.csv --target churn --members tree --jobs 1 --models store",
    ],
)
def test_a_terminals_control_codes_are_shown_as_text(command, line):
    customers().rename({"months": f"months{ESCAPE}"}).write_csv("t.csv")
    result = command(*line.split())
    assert r"months\x1b]0;title\x07\x9b2J" in result.out
    assert not set("\x1b\x07\x9b") & set(result.out + result.err)
