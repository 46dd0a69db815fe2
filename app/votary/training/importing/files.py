"""Opening the files of models."""

import os
import pickle
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from votary.ensemble.onnx_model import OnnxModel
from votary.ensemble.own_process import describe_failure
from votary.errors import InputError, NotFoundError, VotaryError, listed, quoted
from votary.support.arrays import require
from votary.training.importing.mlflow import DESCRIPTION, read_folder
from votary.training.importing.pickling import MOVE_TO_A_MODULE
from votary.training.lightgbm_library import load_lightgbm

_START_BYTES = 64
_PICKLED_VERSION = re.compile(rb"_sklearn_version.{1,12}?(\d+\.\d+(?:\.\d+)?)", re.DOTALL)
# A .skops file may hold these libraries' types. It is meant to run no code that no one vouched for.
_TRUSTED_MODULES = ("sklearn", "lightgbm", "xgboost", "catboost")
_TRUSTED_TYPES = re.compile(r"collections\.\w+|(numpy|scipy|pandas)\.(\w+\.)*_*([A-Z]\w*|dtype)")


@dataclass(frozen=True)
class OpenedModel:
    """A model, and what its file says of it."""

    estimator: Any
    signature: dict[str, str] = field(default_factory=dict)  # Each column's type, as NumPy's.
    other_version: str | None = None  # The scikit-learn that saved it, unless that is this one.

    @property
    def version_remark(self) -> str:
        """A sentence that names both versions of scikit-learn, if they differ."""
        return _version_remark(self.other_version)


@contextmanager
def blaming_version(member: str, remark: str) -> Iterator[None]:
    """Explain a failure to look inside a model that another scikit-learn saved."""
    try:
        yield
    except (AttributeError, LookupError, TypeError) as error:
        if not remark:
            raise
        reason = describe_failure(error)
        raise InputError(f"Member {member!r} fails with {reason}.{remark}") from error


def open_models(given: Any) -> dict[str, OpenedModel]:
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
        models[name] = _open(Path(item)) if _is_path(item) else OpenedModel(item)
    return models


def _by_name(items: Iterable[Any]) -> dict[str, Any]:
    """Name each path by its stem, and each model by its class."""
    by_name: dict[str, Any] = {}
    for item in items:
        name = Path(item).absolute().stem if _is_path(item) else type(item).__name__.lower()
        if name in by_name and by_name[name] is not item:
            raise InputError(f"Two models would be named {quoted(name)}. Rename one.")
        by_name[name] = item
    return by_name


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _open(path: Path) -> OpenedModel:
    if path.name == DESCRIPTION:
        path = path.parent
    if not path.is_dir():
        return _open_file(path, {})
    folder = read_folder(path)
    return _open_file(folder.file, folder.signature)


def _open_file(path: Path, signature: dict[str, str]) -> OpenedModel:
    if not path.is_file():
        raise NotFoundError(f"There is no file {str(path)!r}.")
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            estimator = _loader_for(path)(path)
        except VotaryError:
            raise
        except Exception as error:  # Unpickling can raise anything at all.
            version = _warned_version(caught) or _pickled_version(path)
            raise InputError(f"{str(path)!r} {_explain(error, version)}") from error
    return OpenedModel(estimator, signature, _warned_version(caught))


def _loader_for(path: Path) -> Callable[[Path], Any]:
    """Choose a loader by a file's first bytes, since boosters get any suffix, or else by that."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    for pattern, load in _LOADERS_BY_START.items():
        if re.match(pattern, start):
            return load
    return _LOADERS_BY_SUFFIX.get(path.suffix.lower(), joblib.load)


def _load_lightgbm(path: Path) -> Any:
    """Open a booster's text, sparing LightGBM the damage on which it ends the whole process."""
    lightgbm = load_lightgbm()
    text = path.read_text(encoding="utf-8-sig")
    require("\nend of parameters" in text, "it lacks the last lines of a LightGBM model")
    # The sizes are wrong once line ends have changed. Without them, the trees are read in turn.
    return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))


def _load_xgboost(path: Path) -> Any:
    return import_module("xgboost").Booster(model_file=str(path))


def _load_catboost(path: Path) -> Any:
    return import_module("catboost").CatBoost().load_model(str(path))


def _load_catboost_json(path: Path) -> Any:
    return import_module("catboost").CatBoost().load_model(str(path), format="json")


def _load_onnx(path: Path) -> OnnxModel:
    return OnnxModel(path.read_bytes())


def _load_skops(path: Path) -> Any:
    skops = import_module("skops.io")
    types = skops.get_untrusted_types(file=path)
    unknown = [name for name in types if not _is_trusted(name)]
    if unknown:
        raise InputError(
            f"{str(path)!r} uses {listed(unknown)}, which skops does not trust. If you do, open "
            "it with `skops.io.load`, and give the model to `votary.from_fitted`."
        )
    return skops.load(path, trusted=types)


def _is_trusted(name: str) -> bool:
    module, _, _ = name.partition(".")
    return module in _TRUSTED_MODULES or _TRUSTED_TYPES.fullmatch(name) is not None


_LOADERS_BY_START: dict[bytes, Callable[[Path], Any]] = {
    rb"tree\s+version=": _load_lightgbm,
    rb'\{(\s*"|L\x00{7}\x07)learner': _load_xgboost,  # As JSON, or as its binary form.
    rb"CBM1": _load_catboost,
    rb'\{\s*"(ctr_data|features_info|model_info)"': _load_catboost_json,
}
_LOADERS_BY_SUFFIX: dict[str, Callable[[Path], Any]] = {
    ".txt": _load_lightgbm,
    ".lgb": _load_lightgbm,
    ".json": _load_xgboost,
    ".ubj": _load_xgboost,
    ".xgb": _load_xgboost,
    ".cbm": _load_catboost,
    ".cb": _load_catboost,
    ".onnx": _load_onnx,
    ".skops": _load_skops,
}


def _warned_version(caught: Iterable[warnings.WarningMessage]) -> str | None:
    for warning in caught:
        if isinstance(warning.message, InconsistentVersionWarning):
            return str(warning.message.original_sklearn_version)
    return None


def _pickled_version(path: Path) -> str | None:
    """Find the version in a pickle that failed before scikit-learn could warn of it."""
    found = _PICKLED_VERSION.search(path.read_bytes())
    if found is None or found[1].decode() == sklearn.__version__:
        return None
    return found[1].decode()


def _version_remark(version: str | None) -> str:
    if version is None:
        return ""
    return (
        f" It was saved by scikit-learn {version}, and {sklearn.__version__} is installed here. "
        "Fit it again with this version, or convert it to ONNX with the other."
    )


def _explain(error: Exception, version: str | None) -> str:
    """Say why a file could not be opened, in words that follow the file's name."""
    if isinstance(error, ImportError):
        module, _, _ = (error.name or str(error)).partition(".")
        if module != "sklearn":
            name = error.name if module in ("numpy", "pandas", "scipy") else module
            return (
                f"needs the module {quoted(name)}, which is not installed here. "
                "Install it, or put it on PYTHONPATH."
            )
    first_line, _, _ = str(error).partition("\n")
    reason = quoted(first_line or type(error).__name__, 150)
    if isinstance(error, AttributeError | pickle.UnpicklingError) and "__main__" in str(error):
        return f"uses code from `__main__`: {reason}. {MOVE_TO_A_MODULE}"
    if version is not None:
        return f"cannot be opened: {reason}.{_version_remark(version)}"
    return (
        f"is not a model that can be opened: {reason}. Give a joblib, pickle, .skops or .onnx "
        "file, LightGBM's .txt, XGBoost's .json or .ubj, CatBoost's .cbm, or an MLflow folder."
    )
