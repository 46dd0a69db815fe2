"""Gathering options from keywords, flags and a config file, and checking them."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from votary.errors import InputError, NotFoundError, Remedy, listed, quoted
from votary.options.declaration import Form, declared_in, opposite_of
from votary.options.table import OPTIONS, ReadOptions, TrainOptions

_Group = TypeVar("_Group")


def gather_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Lay the given options over those of their `config` file. None means not given."""
    options = _respelled(given)
    config = options.pop("config", None)
    if config:
        options = _read_config(config) | options
    unknown = options.keys() - OPTIONS.keys()
    if unknown:
        choices = listed(OPTIONS, most=len(OPTIONS))
        raise InputError(
            f"There is no training option {quoted(min(unknown))}. Choose from {choices}."
        )
    return options


def parse_options(group: type[_Group], given: Mapping[str, Any], **parsed: Any) -> _Group:
    """Check the given options that a dataclass declares, and make it of them and of `parsed`."""
    types = get_type_hints(group)
    declared = [name for name in declared_in(group) if name in given]
    return group(**{name: _checked(name, types[name], given[name]) for name in declared}, **parsed)


def parse_train_options(given: Mapping[str, Any], **parsed: Any) -> TrainOptions:
    """Check the options of training, with those of reading among them."""
    if "target" not in given:
        remedy = Remedy("target", advice="Name it with {}.")
        raise InputError("There is no column to predict.", remedy=remedy)
    return parse_options(TrainOptions, given, read=parse_options(ReadOptions, given), **parsed)


def _checked(name: str, kind: Any, value: object) -> Any:
    entry = OPTIONS[name]
    kind = Annotated[kind, Field(**entry.limits)]
    if entry.convert:
        kind = Annotated[kind, BeforeValidator(entry.convert)]
    try:
        adapter = TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True))
        return adapter.validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ").replace("Input", "it")
        raise InputError(f"Option {name!r} cannot be {quoted(fault['input'])}: {reason}.") from None


def _respelled(given: Mapping[str, Any]) -> dict[str, Any]:
    """Accept every option under its flag's spelling too, such as `no-scale`."""
    options = {name.replace("-", "_"): value for name, value in given.items() if value is not None}
    switches = [name for name, entry in OPTIONS.items() if entry.form is Form.SWITCH]
    for switch in switches:
        opposite = opposite_of(switch)
        if isinstance(options.get(opposite), bool):
            options[switch] = not options.pop(opposite)
    return options


def _read_config(file: str | os.PathLike[str]) -> dict[str, Any]:
    path = Path(file)
    try:
        options = _respelled(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise NotFoundError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"The config file {path} is not valid TOML: {error}.") from None
    if "config" in options:
        raise InputError(f"The config file {path} cannot name another config file.")

    for name in options.keys() & OPTIONS.keys():
        value = options[name]
        is_url = OPTIONS[name].form is Form.PATH_OR_URL and "://" in str(value)
        if OPTIONS[name].form in (Form.PATH, Form.PATH_OR_URL) and not is_url:
            options[name] = path.parent / str(value)
        elif OPTIONS[name].form is Form.FOLDER_OR_NAME:
            folder = path.parent / str(value)
            if value and (folder.is_dir() or str(value).startswith(".")):
                options[name] = folder.absolute()
        elif OPTIONS[name].form is Form.PATHS:
            files = value if isinstance(value, list) else [value]
            options[name] = [path.parent / str(file) for file in files] or None
    return options
