import json
from importlib.metadata import version

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from votary.api import server
from votary.cli import app

COMMANDS = {
    f"{name} {leaf_name}".strip(): leaf
    for name, command in get_command(app).commands.items()
    for leaf_name, leaf in getattr(command, "commands", {"": command}).items()
}


def test_the_version_is_the_installed_one():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"votary {version('votary')}\n")


@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_every_command_takes_a_store_and_json(name):
    options = {option for parameter in COMMANDS[name].params for option in parameter.opts}
    assert {"--models", "--json"} <= options


def test_a_server_prints_its_settings_but_not_its_keys(monkeypatch):
    monkeypatch.setattr(server, "run", lambda settings: None)
    variables = {"VOTARY_API_KEYS": "secret", "VOTARY_WORKERS": "3"}
    result = CliRunner().invoke(app, ["serve", "--json", "--port=81"], env=variables)
    assert json.loads(result.stdout).items() >= {"port": 81, "workers": 3}.items()
    assert "secret" not in result.output
