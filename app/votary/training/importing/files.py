"""Opening a model's file."""

import os
import pickle
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib

from votary.errors import InputError, NotFoundError, quoted
from votary.training.importing.pickling import WAY_OUT
from votary.training.lightgbm_library import load_lightgbm

_NATIVE = {".txt": "lightgbm", ".json": "xgboost", ".ubj": "xgboost"}


def open_models(given: Any) -> dict[str, Any]:
    """Models by name, from a dict, a list or just one. A path is opened, and named by its stem."""
    if not isinstance(given, Mapping):
        items = given if isinstance(given, list | tuple) else [given]
        given = _by_name(items)
    if not given:
        raise InputError("There are no models to import. Give at least one.")
    return {name: _open(Path(one)) if _is_path(one) else one for name, one in given.items()}


def _by_name(items: Iterable[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for item in items:
        name = Path(item).stem if _is_path(item) else type(item).__name__.lower()
        if named.setdefault(name, item) is not item:
            raise InputError(f"Two models would be named {quoted(name)}. Rename one.")
    return named


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _open(path: Path) -> Any:
    if not path.is_file():
        raise NotFoundError(f"There is no file {str(path)!r}.")
    library = _NATIVE.get(path.suffix.lower())
    if library == "lightgbm":
        load_lightgbm()
    try:
        return (
            import_module(library).Booster(model_file=str(path)) if library else joblib.load(path)
        )
    except ImportError as error:
        raise InputError(
            f"{str(path)!r} needs the module {quoted(error.name or library)}, which is not "
            "installed here. Install it, or put it on PYTHONPATH."
        ) from error
    except Exception as error:  # Unpickling can raise anything at all.
        reason = quoted(str(error).partition("\n")[0] or type(error).__name__, 150)
        if isinstance(error, AttributeError | pickle.UnpicklingError) and "__main__" in str(error):
            raise InputError(
                f"{str(path)!r} uses code from `__main__`: {reason}. {WAY_OUT}"
            ) from error
        raise InputError(
            f"{str(path)!r} is not a model that can be opened: {reason}. Give a joblib or pickle "
            "file, LightGBM's .txt, or XGBoost's .json or .ubj."
        ) from error
