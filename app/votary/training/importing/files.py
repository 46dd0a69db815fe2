"""Opening the files of models."""

import os
import pickle
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib

from votary.errors import InputError, NotFoundError, VotaryError, quoted
from votary.training.importing.pickling import MOVE_TO_A_MODULE
from votary.training.lightgbm_library import load_lightgbm


def open_models(given: Any) -> dict[str, Any]:
    """Return models by name, from a dict, a list or a single model. A path is opened."""
    if isinstance(given, Mapping):
        by_name = given
    elif isinstance(given, list | tuple):
        by_name = _by_name(given)
    else:
        by_name = _by_name([given])
    if not by_name:
        raise InputError("There are no models to import. Give at least one.")
    models = {}
    for name, item in by_name.items():
        models[name] = _open(Path(item)) if _is_path(item) else item
    return models


def _by_name(items: Iterable[Any]) -> dict[str, Any]:
    """Name each path by its stem, and each model by its class."""
    by_name: dict[str, Any] = {}
    for item in items:
        name = Path(item).stem if _is_path(item) else type(item).__name__.lower()
        if name in by_name and by_name[name] is not item:
            raise InputError(f"Two models would be named {quoted(name)}. Rename one.")
        by_name[name] = item
    return by_name


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _open(path: Path) -> Any:
    if not path.is_file():
        raise NotFoundError(f"There is no file {str(path)!r}.")
    try:
        return _load(path)
    except VotaryError:
        raise
    except Exception as error:  # Unpickling can raise anything at all.
        raise InputError(f"{str(path)!r} {_explain(error)}") from error


def _load(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".txt":
        return load_lightgbm().Booster(model_file=str(path))
    if suffix in (".json", ".ubj"):
        return import_module("xgboost").Booster(model_file=str(path))
    return joblib.load(path)


def _explain(error: Exception) -> str:
    """Say why a file could not be opened, in words that follow the file's name."""
    if isinstance(error, ImportError):
        return (
            f"needs the module {quoted(error.name or str(error))}, which is not installed here. "
            "Install it, or put it on PYTHONPATH."
        )
    first_line, _, _ = str(error).partition("\n")
    reason = quoted(first_line or type(error).__name__, 150)
    if isinstance(error, AttributeError | pickle.UnpicklingError) and "__main__" in str(error):
        return f"uses code from `__main__`: {reason}. {MOVE_TO_A_MODULE}"
    return (
        f"is not a model that can be opened: {reason}. Give a joblib or pickle file, "
        "LightGBM's .txt, or XGBoost's .json or .ubj."
    )
