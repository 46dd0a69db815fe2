"""What a fitted model says about itself: its task, its classes and its columns."""

import json
import re
import sys
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from votary.ensemble.members.external import call_model
from votary.errors import InputError
from votary.schema import Task
from votary.support.arrays import Floats
from votary.training.exporters import lightgbm

_LIBRARIES = ("sklearn", "lightgbm", "xgboost")
_LIGHTGBM_CATEGORICAL = re.compile(r"^\[categorical_feature: ([0-9,]+)\]", re.MULTILINE)


class LostNames(NamedTuple):
    """The little that XGBoost keeps of categories whose names are not ASCII."""

    size: int  # The number of categories.
    start: bytes  # The start of all the names, run together.


@dataclass(frozen=True)
class ImportedModel:
    """A model that was fitted elsewhere, with the facts that it records about its training."""

    name: str
    estimator: Any
    method: str  # The name of the method that predicts.
    classes: list[Any] | None  # Empty for regression; None if only the table can tell.
    columns: list[str] | None  # None if the model was fitted on an array.
    width: int | None  # The number of columns.
    # For each feature that a final booster took as a pandas category, the categories.
    categories: dict[int, list[Any] | LostNames] = field(default_factory=dict)
    # The categories of features whose places are not recorded, in the order of those features.
    unplaced_categories: list[list[Any]] = field(default_factory=list)

    @property
    def task(self) -> Task:
        """The task that the model was fitted for."""
        return "regression" if self.classes == [] else "classification"

    def call(self, rows: Any) -> Floats:
        """Return the model's own answers, as (rows, outputs)."""
        outputs = None if self.classes is None else max(len(self.classes), 1)
        return call_model(self.estimator, self.method, rows, outputs)


def describe_model(name: str, estimator: Any) -> ImportedModel:
    """Check that an object is a fitted model, and collect what it records about its training."""
    estimator = getattr(estimator, "best_estimator_", estimator)  # A search predicts with its best.
    _check_is_usable(name, estimator)
    if _library_of(estimator) == "xgboost" and not hasattr(estimator, "fit"):
        estimator = _wrap_xgboost(estimator)
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None))
    model = ImportedModel(
        name=name,
        estimator=estimator,
        method=method,
        classes=_classes_of(name, estimator, method),
        columns=_real_names(names),
        width=getattr(estimator, "n_features_in_", None),
    )

    last_step = steps_of(estimator)[-1]
    text = lightgbm_text(last_step)
    if text is not None:
        return _with_lightgbm_facts(model, text)
    learner = xgboost_learner(last_step)
    if learner is not None:
        return replace(model, categories=_xgboost_categories(learner))
    return model


def steps_of(estimator: Any) -> list[Any]:
    """Return a Pipeline's transformers and then its estimator, with inner Pipelines flattened."""
    if type(estimator) is not Pipeline:
        return [estimator]
    steps = []
    for _, part in estimator.steps:
        steps += steps_of(part)
    return steps


def is_booster(estimator: Any) -> bool:
    """Return whether an estimator is LightGBM's or XGBoost's."""
    return _library_of(estimator) in ("lightgbm", "xgboost")


def lightgbm_text(estimator: Any) -> str | None:
    """Return the text that LightGBM saves a model as, or None for another library's model."""
    if _library_of(estimator) != "lightgbm":
        return None
    booster = getattr(estimator, "booster_", estimator)
    return str(booster.model_to_string())


def xgboost_learner(wrapper: Any) -> dict[str, Any] | None:
    """Return the JSON of an XGBoost model up to its best round, or None for another library's."""
    if _library_of(wrapper) != "xgboost":
        return None
    booster = wrapper.get_booster()
    best_round = booster.attr("best_iteration")
    if best_round is not None:
        booster = booster[: int(best_round) + 1]
    document = json.loads(bytes(booster.save_raw("json")))
    return dict(document["learner"])


def _library_of(estimator: Any) -> str:
    library, _, _ = type(estimator).__module__.partition(".")
    return library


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
    library = _library_of(estimator)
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


def _with_lightgbm_facts(model: ImportedModel, text: str) -> ImportedModel:
    """Add the categories that LightGBM's text records, and a bare booster's columns and classes."""
    _, marker, stored = text.rpartition("\npandas_categorical:")
    category_lists: list[list[Any]] = []
    if marker:
        category_lists = json.loads(stored) or []
    flagged = _LIGHTGBM_CATEGORICAL.search(text)
    places = [int(place) for place in flagged[1].split(",")] if flagged else []
    if len(category_lists) == len(places):
        model = replace(model, categories=dict(zip(places, category_lists, strict=True)))
    else:  # An ordered category is not flagged, and a flagged integer has no list.
        model = replace(model, unplaced_categories=category_lists)
    if hasattr(model.estimator, "fit"):  # A wrapper has already given its columns and classes.
        return model

    header = lightgbm.header_of(text)
    output_count = 2 if lightgbm.objective_of(text) == "binary" else int(header["num_class"])
    classes = list(range(output_count)) if output_count > 1 else []
    names = header["feature_names"].split(" ")
    return replace(model, classes=classes, columns=_real_names(names), width=len(names))


def _wrap_xgboost(booster: Any) -> Any:
    """Put a bare booster in a wrapper, which takes frames and always gives probabilities."""
    xgboost = sys.modules["xgboost"]
    booster = booster.copy()
    if booster.attr("scikit_learn") is None:  # Only a wrapper's model stops at its best round.
        booster.set_attr(best_iteration=None)
    booster.set_attr(scikit_learn=None)
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    has_classes = objective.startswith(("binary:", "multi:"))
    wrapper = xgboost.XGBClassifier() if has_classes else xgboost.XGBRegressor()
    wrapper.load_model(booster.save_raw())
    wrapper.enable_categorical = True
    return wrapper


def _xgboost_categories(learner: dict[str, Any]) -> dict[int, list[Any] | LostNames]:
    """Return the categories that an XGBoost model records, by feature."""
    booster = learner["gradient_booster"]
    booster = booster.get("gbtree", booster)  # DART keeps its trees one level down.
    stored = booster.get("model", {}).get("cats", {}).get("enc")
    if not stored:
        return {}
    feature_types = enumerate(learner.get("feature_types", ()))
    return {place: _xgboost_names(stored[place]) for place, kind in feature_types if kind == "c"}


def _xgboost_names(stored: dict[str, Any]) -> list[Any] | LostNames:
    """Read one feature's categories, which are numbers, or else signed bytes cut by offsets."""
    if "offsets" not in stored:
        return list(stored["values"])
    text = bytes(byte % 256 for byte in stored["values"])
    if not text.isascii():
        return LostNames(len(stored["offsets"]) - 1, text)
    return [text[start:end].decode() for start, end in pairwise(stored["offsets"])]
