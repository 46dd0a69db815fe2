"""What the package declares and documents about itself."""

import ast
import doctest
import inspect
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import yaml

import votary
from votary.options import Scope, options_in

ROOT = Path(__file__).parents[1]
METHODS = inspect.getmembers(votary.Model)
PUBLIC = {
    "train": votary.train,
    "from_fitted": votary.from_fitted,
    "load": votary.load,
    "rollout": votary.rollout,
    "combine": votary.combine,
    "VotaryClassifier": votary.VotaryClassifier,
    "VotaryRegressor": votary.VotaryRegressor,
    **{f"Model.{name}": method for name, method in METHODS if not name.startswith("_")},
    **dict(inspect.getmembers(votary.impurity, inspect.isfunction)),
}


def imported_modules():
    for path in (ROOT / "app" / "votary").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def package_name(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = sum(project["optional-dependencies"].values(), project["dependencies"])
    modules = {module.partition(".")[0] for module in imported_modules()}
    modules -= {"votary", *sys.stdlib_module_names}
    providers = packages_distributions()
    declared = set(map(package_name, requirements))
    for module in modules:  # Several packages may share one namespace.
        assert declared & set(map(package_name, providers.get(module, [module]))), module


def test_train_names_and_documents_every_option():
    options = options_in(*set(Scope) - {Scope.SAVING}).keys()
    parameters = inspect.signature(votary.train).parameters
    assert set(parameters) == options | {"table", "flags"}
    assert re.findall(r"^ +\**(\w+): ", inspect.getdoc(votary.train), re.M) == list(parameters)
    # Any other default would override the config file.
    assert {parameters[name].default for name in options} == {None}


def test_from_fitted_names_every_option_of_a_model_that_is_not_trained():
    # The models settle the task, and a config file comes in with the options for reading.
    options = options_in(Scope.MODEL, Scope.START).keys() - {"task", "config"}
    parameters = inspect.signature(votary.from_fitted).parameters
    assert set(parameters) == options | {"models", "validation", "reading"}


@pytest.mark.parametrize("kind", [votary.VotaryClassifier, votary.VotaryRegressor])
def test_an_estimator_takes_every_option(kind):
    options = options_in(*set(Scope) - {Scope.SAVING}).keys()
    assert kind().get_params().keys() == options | {"combiner"}


def test_no_message_outside_the_command_names_a_flag():
    found = []
    for path in (ROOT / "app" / "votary").rglob("*.py"):
        if "cli" in path.relative_to(ROOT).parts:
            continue
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in set(nodes) - docstrings:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                # A style sheet's variables follow a bracket or a semicolon.
                found += re.findall(r"(?:^|[ '`])--[a-z][a-z-]+(?![a-z:-])", node.value)
    assert found == []


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstrings_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"votary": votary, **vars(votary.impurity)}
    text = inspect.getdoc(PUBLIC[name])
    if "model." in text:
        rows = [{"hours": hours, "passed": hours > 20} for hours in range(40)]
        names["model"] = votary.train(rows, "passed", members="linear,tree", jobs=1)
    examples = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(examples)
    assert result.attempted
    assert not result.failed


def test_one_compose_service_builds_the_image():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert [name for name, service in services.items() if "build" in service] == ["trainer"]
