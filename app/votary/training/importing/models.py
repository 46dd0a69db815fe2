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
from votary.support.arrays import Floats
from votary.training.exporters import lightgbm

_LIBRARIES = ("sklearn", "lightgbm", "xgboost")


class LostNames(NamedTuple):
    """What XGBoost keeps of categories that are not ASCII."""

    size: int
    start: bytes  # Of their names, run together.


@dataclass(frozen=True)
class ImportedModel:
    name: str
    estimator: Any
    method: str  # The one that predicts.
    classes: list[Any] | None  # Empty for regression; None if only the table can tell.
    columns: list[str] | None  # None if it was fitted on an array.
    width: int | None
    # By position, the features that a final booster took as pandas categories, and those.
    categories: dict[int, list[Any] | LostNames] = field(default_factory=dict)
    unplaced_categories: list[list[Any]] = field(default_factory=list)  # In their columns' order.

    def call(self, rows: Any) -> Floats:
        outputs = None if self.classes is None else len(self.classes) or 1
        return call_model(self.estimator, self.method, rows, outputs)


def describe_model(name: str, model: Any) -> ImportedModel:
    model = getattr(model, "best_estimator_", model)  # A search predicts with that.
    if isinstance(model, type) or not (
        hasattr(model, "predict") or hasattr(model, "predict_proba")
    ):
        raise InputError(
            f"Member {name!r} is a {type(model).__name__}, not a fitted model with `predict` or "
            "`predict_proba`."
        )
    if not _is_fitted(steps_of(model)[-1]):
        raise InputError(f"Member {name!r} is not fitted. Fit it, and save it again.")
    model = _wrapped(model) if _is_from("xgboost", model) and not hasattr(model, "fit") else model
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    labels = list(getattr(model, "classes_", ()))
    if any(np.ndim(label) for label in labels):
        raise InputError(f"Member {name!r} predicts several targets, and Votary serves one.")
    classes = np.asarray(labels).tolist() or (None if method == "predict_proba" else [])
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    width = getattr(model, "n_features_in_", None)
    source, last = (
        ImportedModel(name, model, method, classes, _real_names(names), width),
        steps_of(model)[-1],
    )
    if (text := lightgbm_text(last)) is not None:
        return _with_lightgbm_facts(source, text)
    if (learner := xgboost_learner(last)) is not None:
        return replace(source, categories=_xgboost_categories(learner))
    return source


def steps_of(model: Any) -> list[Any]:
    """Its transformers, and then its estimator."""
    if type(model) is not Pipeline:
        return [model]
    return [step for _, part in model.steps for step in steps_of(part)]


def is_booster(model: Any) -> bool:
    return _is_from("lightgbm", model) or _is_from("xgboost", model)


def lightgbm_text(model: Any) -> str | None:
    is_ours = _is_from("lightgbm", model)
    return str(getattr(model, "booster_", model).model_to_string()) if is_ours else None


def xgboost_learner(wrapper: Any) -> dict[str, Any] | None:
    if not _is_from("xgboost", wrapper):
        return None
    booster = wrapper.get_booster()
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    return dict(json.loads(bytes(booster.save_raw("json")))["learner"])


def _is_from(library: str, model: Any) -> bool:
    return type(model).__module__.partition(".")[0] == library


def _wrapped(booster: Any) -> Any:
    """XGBoost's wrappers take frames, and give probabilities whatever the objective."""
    library, booster = sys.modules["xgboost"], booster.copy()
    if booster.attr("scikit_learn") is None:  # Only a wrapper stops at its best round.
        booster.set_attr(best_iteration=None)
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    has_classes = objective.startswith(("binary:", "multi:"))
    wrapper = (library.XGBClassifier if has_classes else library.XGBRegressor)()
    booster.set_attr(scikit_learn=None)
    wrapper.load_model(booster.save_raw())
    wrapper.enable_categorical = True
    return wrapper


def _is_fitted(model: Any) -> bool:
    """A user's own estimator may keep its state in any way, so only a library's is asked."""
    try:
        if callable(own_check := getattr(model, "is_fitted", None)):
            return bool(own_check())
        if isinstance(model, BaseEstimator) and any(_is_from(name, model) for name in _LIBRARIES):
            check_is_fitted(model)
        elif _is_from("xgboost", model):
            model.num_features()
    except ValueError:  # Both libraries' errors are of this kind.
        return False
    return True


def _real_names(given: Any) -> list[str] | None:
    """Libraries number the columns of an array."""
    names = [] if given is None else [str(name) for name in given]
    numbered = [name.removeprefix("Column_") for name in names] == list(map(str, range(len(names))))
    return None if numbered else names


def _with_lightgbm_facts(source: ImportedModel, text: str) -> ImportedModel:
    _, found, stored = text.rpartition("\npandas_categorical:")
    spellings = (found and json.loads(stored)) or []
    flagged = re.search(r"^\[categorical_feature: ([0-9,]+)\]", text, re.MULTILINE)
    places = [int(place) for place in flagged[1].split(",")] if flagged else []
    if len(spellings) == len(places):
        source = replace(source, categories=dict(zip(places, spellings, strict=True)))
    else:  # An ordered category is not flagged, and a flagged integer has no spellings.
        source = replace(source, unplaced_categories=spellings)
    if hasattr(source.estimator, "fit"):
        return source
    header = lightgbm.header_of(text)
    count = 2 if lightgbm.objective_of(text) == "binary" else int(header["num_class"])
    names, classes = header["feature_names"].split(" "), list(range(count) if count > 1 else ())
    return replace(source, classes=classes, columns=_real_names(names), width=len(names))


def _xgboost_categories(learner: dict[str, Any]) -> dict[int, list[Any] | LostNames]:
    booster = learner["gradient_booster"]
    stored = booster.get("gbtree", booster).get("model", {}).get("cats", {}).get("enc")
    kinds = enumerate(learner.get("feature_types", ()))
    return {place: _xgboost_names(stored[place]) for place, kind in kinds if stored and kind == "c"}


def _xgboost_names(stored: dict[str, Any]) -> list[Any] | LostNames:
    if "offsets" not in stored:
        return list(stored["values"])
    text = bytes(byte % 256 for byte in stored["values"])
    if not text.isascii():
        return LostNames(len(stored["offsets"]) - 1, text)
    return [text[start:end].decode() for start, end in pairwise(stored["offsets"])]
