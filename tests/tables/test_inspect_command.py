import json

from typer import Typer
from typer.testing import CliRunner

from votary.cli.inspect import inspect


def run(tmp_path, *arguments):
    path = tmp_path / "sales.csv"
    path.write_text("zip;price;sold\n00501;1,5;yes\n99501;?;no\n00501;2,5;\n99501;3;no\n")
    app = Typer()
    app.command()(inspect)
    return CliRunner().invoke(app, [str(path), *arguments], catch_exceptions=False).stdout


def test_json(tmp_path):
    document = json.loads(run(tmp_path, "--json", "--numeric", "ZIP"))
    assert document["rows"] == 4
    assert [(c["name"], c["type"], c["missing"]) for c in document["columns"]] == [
        ("zip", "numeric", 0),
        ("price", "numeric", 1),
        ("sold", "categorical", 1),
    ]


def test_each_decision_is_shown(tmp_path):
    output = run(tmp_path, "--target", "sold")
    for decision in "semicolons", "decimal comma", "'00501' stay text", "1 row with no target":
        assert decision in output
