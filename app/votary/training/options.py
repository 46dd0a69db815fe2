"""The options of training, from keywords, flags or a TOML file."""

import json
import math
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from votary.errors import InputError, NotFoundError, listed, quoted
from votary.schema import Task
from votary.tables import ReadOptions

_READ_OPTIONS = [field.name for field in fields(ReadOptions)]
_NEGATED = {"no_scale": "scale", "no_promote": "promote", "no_header": "header"}
_NEGATED |= {"month_first": "day_first"}
COLUMN_LISTS = ("ignore", "categorical", "numeric", "text")
OF_FITTING = {"members", "fitted", "validation", "scale", "group", "time", "time_limit", "dask"}
_INTERNAL = ("read", "former_positive")
_MAX_COST = 1e9


def _check_members(members: object) -> object:
    names = members if isinstance(members, Mapping | list | tuple) else [members]
    if not all(isinstance(name, str) for name in names):
        raise ValueError("it should be a roster, a list of names, or a dict of estimators by name")
    return members


def column_names(given: object) -> list[object]:
    """One name or several. pandas names columns by number, and keeps names in an Index."""
    if isinstance(given, Mapping):  # Such as scikit-learn's {"age": -1}, whose signs would be lost.
        raise InputError(f"Columns are named in a list, not in a dict such as {quoted(given)}.")
    names = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [str(name) if isinstance(name, Integral) else name for name in names]


def _parse_costs(given: object) -> object:
    """Pairs of a class and its cost, from a dict or from texts such as "bad=5"."""
    if isinstance(given, Mapping):
        return [(str(label), _parse_cost(cost)) for label, cost in given.items()]
    texts = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(text, str) and "=" in text for text in texts):
        raise ValueError("it should be CLASS=N, such as bad=5")
    parts = (str(text).rpartition("=") for text in texts)  # A class may hold "=" itself.
    return [(label, _parse_cost(cost)) for label, _, cost in parts]


def _parse_cost(given: object) -> float:
    try:
        cost = float(str(given))
    except ValueError:
        cost = math.nan
    if not 0 < cost <= _MAX_COST:
        raise ValueError(f"a cost must be a positive number, up to {_MAX_COST:g}")
    return cost


def _plain(members: object) -> Any:
    """Names and hyperparameters as JSON holds them; None if there is an estimator among them."""
    try:
        return json.loads(json.dumps(members, allow_nan=False))
    except (TypeError, ValueError):
        return None


class TrainOptions(BaseModel):
    """docs/training.md explains each one."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    target: str
    name: str | None = None
    members: Annotated[Any, BeforeValidator(_check_members)] = "default"
    task: Task | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    scale: bool = True
    validation: Any = None  # A path or a table.
    test: Any = None
    fitted: Any = None  # Models, or their files, to add as they are.
    group: str | None = None
    time: str | None = None
    cost: Annotated[list[tuple[str, float]] | None, BeforeValidator(_parse_costs)] = None
    metric: str | None = None
    positive: Annotated[str | None, BeforeValidator(str)] = None
    # That of the version that `like` names, which holds if the target still has it among two.
    former_positive: str | None = Field(default=None, exclude=True)
    weight: str | None = None
    increasing: Annotated[list[str] | None, BeforeValidator(column_names)] = None
    decreasing: Annotated[list[str] | None, BeforeValidator(column_names)] = None
    review: float | None = Field(default=None, gt=0, lt=1, allow_inf_nan=False)
    time_limit: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    jobs: int | None = Field(default=None, ge=1)
    dask: str | None = None
    read: ReadOptions = ReadOptions()

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "TrainOptions":
        known = [*(name for name in cls.model_fields if name not in _INTERNAL), *_READ_OPTIONS]
        if unknown := given.keys() - {*known, "former_positive"}:
            raise InputError(
                f"There is no training option {quoted(min(unknown))}. Choose from {listed(known)}."
            )
        if "target" not in given:
            raise InputError("Name the column to predict with --target.")
        read = {name: given[name] for name in _READ_OPTIONS if name in given}
        read |= {name: column_names(read[name]) for name in COLUMN_LISTS if name in read}
        try:
            return cls(**given, read=TypeAdapter(ReadOptions).validate_python(read))
        except ValidationError as error:
            fault = error.errors()[0]
            reason = fault["msg"].removeprefix("Value error, ").replace("Input", "it")
            raise InputError(
                f"Option {fault['loc'][0]!r} cannot be {quoted(fault['input'])}: {reason}."
            ) from None

    def to_json(self) -> dict[str, Any]:
        """The options that shape the model. Tables and estimators are not among them."""
        shaping = self.model_dump(
            mode="json", exclude={"members", "fitted", "validation", "test", "jobs", "dask"}
        )
        shaping["members"] = _plain(self.members)
        shaping["validation"] = None if self.validation is None else "given"
        shaping["cost"] = dict(self.cost) if self.cost else None
        return {name: value for name, value in shaping.items() if value is not None}


def merge_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options of the `config` file, if any, under the given ones. None means not given."""
    options = _respell(given)
    config = options.pop("config", None)
    return (_read_config(config) if config else {}) | options


def _respell(options: Mapping[str, Any]) -> dict[str, Any]:
    """Accept every option under its flag's spelling too, such as `no-scale`."""
    spelled = {
        name.replace("-", "_"): value for name, value in options.items() if value is not None
    }
    for negated, name in _NEGATED.items():
        if isinstance(spelled.get(negated), bool):
            spelled[name] = not spelled.pop(negated)
    return spelled


def _read_config(file: str | os.PathLike[str]) -> dict[str, Any]:
    path = Path(file)
    try:
        options = _respell(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise NotFoundError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"The config file {path} is not valid TOML: {error}.") from None
    for name in ("validation", "test", "models"):  # A path is relative to the file that holds it.
        if name in options:
            options[name] = path.parent / str(options[name])
    if files := options.get("fitted"):
        options["fitted"] = [
            path.parent / str(f) for f in (files if isinstance(files, list) else [files])
        ]
    return options
