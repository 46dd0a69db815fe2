"""What a fitted model says about itself: its task, its classes and its columns."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from votary.ensemble.onnx_model import OnnxModel
from votary.ensemble.own_process import call_model
from votary.errors import InputError
from votary.schema import Task
from votary.support.arrays import Floats
from votary.training.exporters import lightgbm
from votary.training.importing.boosters import lightgbm_text, with_wrapper
from votary.training.importing.files import OpenedModel
from votary.training.importing.structure import library_of, steps_of

_LIBRARIES = ("sklearn", "lightgbm", "xgboost")


@dataclass(frozen=True)
class ImportedModel:
    """A model that was fitted elsewhere, with the facts that it records about its training."""

    name: str
    estimator: Any
    method: str  # The name of the method that predicts.
    # Empty for regression. It is None, or has None for a label, where only the table can tell.
    classes: list[Any] | None
    columns: list[str] | None  # None if the model has no names for them.
    width: int | None  # The number of columns.
    types: dict[int, str] = field(default_factory=dict)  # Those that it states, by column.
    version_remark: str = ""  # A sentence to add to a failure, if another version may be to blame.

    @property
    def task(self) -> Task:
        """The task that the model was fitted for."""
        return "regression" if self.classes == [] else "classification"

    def call(self, rows: Any) -> Floats:
        """Return the model's own answers, as (rows, outputs)."""
        outputs = None if self.classes is None else max(len(self.classes), 1)
        return call_model(self.estimator, self.method, rows, outputs)


def describe_model(name: str, opened: OpenedModel) -> ImportedModel:
    """Check that an object is a fitted model, and collect what it records about its training."""
    if isinstance(opened.estimator, OnnxModel):
        return _describe_onnx(name, opened.estimator)
    # A search predicts with its best.
    estimator = getattr(opened.estimator, "best_estimator_", opened.estimator)
    _check_is_usable(name, estimator)
    estimator = with_wrapper(estimator)
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    names = _first_attribute(estimator, "feature_names_in_", "feature_names_")
    model = ImportedModel(
        name=name,
        estimator=estimator,
        method=method,
        classes=_classes_of(name, estimator, method),
        columns=_real_names(names),
        width=_first_attribute(estimator, "n_features_in_") if names is None else len(names),
        version_remark=opened.version_remark,
    )
    if library_of(estimator) == "lightgbm" and not hasattr(estimator, "fit"):
        model = _with_lightgbm_facts(model)
    return _with_signature(model, opened.signature)


def _first_attribute(estimator: Any, *attributes: str) -> Any:
    """Return the first of some attributes that the model has, or else its first step."""
    for owner in (estimator, steps_of(estimator)[0]):
        for attribute in attributes:
            if getattr(owner, attribute, None) is not None:
                return getattr(owner, attribute)
    return None


def _check_is_usable(name: str, estimator: Any) -> None:
    can_predict = hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")
    if isinstance(estimator, type) or not can_predict:
        raise InputError(
            f"Member {name!r} is a {type(estimator).__name__}, not a fitted model with `predict` "
            "or `predict_proba`."
        )
    if not _is_fitted(steps_of(estimator)[-1]):
        raise InputError(f"Member {name!r} is not fitted. Fit it, and save it again.")


def _is_fitted(estimator: Any) -> bool:
    """Ask a library's estimator whether it is fitted. A user's own class is taken on trust."""
    library = library_of(estimator)
    try:
        if callable(getattr(estimator, "is_fitted", None)):
            return bool(estimator.is_fitted())
        if isinstance(estimator, BaseEstimator) and library in _LIBRARIES:
            check_is_fitted(estimator)
        elif library == "xgboost":
            estimator.num_features()
    except ValueError:  # The errors of scikit-learn and of XGBoost are both of this kind.
        return False
    return True


def _classes_of(name: str, estimator: Any, method: str) -> list[Any] | None:
    labels = list(getattr(estimator, "classes_", ()))
    if any(np.ndim(label) for label in labels):
        raise InputError(f"Member {name!r} predicts several targets, and Votary serves one.")
    if not labels and method == "predict_proba":
        return None
    return list(np.asarray(labels).tolist())


def _real_names(given: Any) -> list[str] | None:
    """Return a model's names for its columns, or None if a library only numbered the columns."""
    if given is None:
        return None
    names = [str(name) for name in given]
    are_numbers = all(name.removeprefix("Column_") == str(at) for at, name in enumerate(names))
    return None if are_numbers else names


def _with_lightgbm_facts(model: ImportedModel) -> ImportedModel:
    """Add the columns and the classes that a bare booster's text records."""
    text = lightgbm_text(model.estimator)
    header = lightgbm.header_of(text)
    output_count = 2 if lightgbm.objective_of(text) == "binary" else int(header["num_class"])
    classes = list(range(output_count)) if output_count > 1 else []
    names = header["feature_names"].split(" ")
    return replace(model, classes=classes, columns=_real_names(names), width=len(names))


def _with_signature(model: ImportedModel, signature: dict[str, str]) -> ImportedModel:
    """Add the types that a signature states, and its names if the model has none."""
    if model.columns is None and signature and model.width in (None, len(signature)):
        model = replace(model, columns=_real_names(signature), width=len(signature))
    # LightGBM writes a space in a name as an underscore.
    by_name = {name.replace(" ", "_"): dtype for name, dtype in signature.items()} | signature
    columns = enumerate(model.columns or ())
    return replace(
        model, types={place: by_name[name] for place, name in columns if name in by_name}
    )


def _describe_onnx(name: str, graph: OnnxModel) -> ImportedModel:
    dtypes = [given.dtype.name for given in graph.inputs for _ in range(given.width or 0)]
    has_names = len(graph.inputs) == len(dtypes) > 1
    return ImportedModel(
        name=name,
        estimator=graph,
        method="predict_proba" if graph.is_classifier else "predict",
        classes=None if graph.is_classifier else [],
        columns=[given.name for given in graph.inputs] if has_names else None,
        width=len(dtypes) or None,
        types=dict(enumerate(dtypes)),
    )
