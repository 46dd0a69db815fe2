import json
import sys

import pytest

from votary.cli import main


@pytest.fixture
def run(models, tmp_path, monkeypatch, capsys):
    """In this process, which has the kernels loaded already."""

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["votary", *arguments, f"--models={models}"])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_report_writes_one_file(run, tmp_path):
    status, out, _ = run("report", "houses", "-o", "houses.html", "--json")
    assert status == 0
    assert json.loads(out) == {"name": "houses", "version": 1, "output": "houses.html"}
    (file,) = tmp_path.iterdir()
    assert "Spread of residuals" in file.read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("new/a.svg", b"<?xml")])
def test_plot_writes_the_format_of_the_suffix(run, tmp_path, name, start):
    assert run("plot", "moons", "--member=dt", "-o", name)[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "suns", "-o", "a.html"], "no model 'suns'"),
        (["report", "moons", "--version=7", "-o", "a.html"], "no version 7"),
        (["plot", "moons", "-o", "a.jpg"], "must end in .png or .svg"),
        (["plot", "moons", "--column=x3", "-o", "a.png"], "no column 'x3'"),
        (["plot", "moons", "--pairs", "--column=x1", "-o", "a.png"], "leave out --pairs"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(run, tmp_path, arguments, message):
    status, out, error = run(*arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not list(tmp_path.iterdir())
