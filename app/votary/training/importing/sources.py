"""What a fitted model says about itself: its task, its classes and its columns."""

import json
import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from votary.errors import InputError
from votary.training.exporters import lightgbm

_MADE_UP_NAME = re.compile(r"(Column_)?[0-9]+")


@dataclass(frozen=True)
class Source:
    name: str
    model: Any
    method: str  # The one that predicts.
    classes: list[Any] | None  # Empty for regression; None if only the table can tell.
    columns: list[str] | None  # None if it was fitted on an array.
    width: int | None
    # By position, the columns that a booster took as pandas categories, and those categories.
    # A number stands for so many, whose names the booster has not kept.
    categories: dict[int, list[Any] | int] = field(default_factory=dict)


def read_source(name: str, model: Any) -> Source:
    model = getattr(model, "best_estimator_", model)  # A search predicts with that.
    method = next(
        (m for m in ("predict_proba", "inplace_predict", "predict") if hasattr(model, m)), None
    )
    if method is None or isinstance(model, type):
        raise InputError(
            f"Member {name!r} is a {type(model).__name__}, not a fitted model with `predict` or "
            "`predict_proba`."
        )
    if not _is_fitted(model):
        raise InputError(f"Member {name!r} is not fitted. Fit it, and save it again.")
    given = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    classes = np.asarray(model.classes_).tolist() if hasattr(model, "classes_") else None
    if not classes:
        classes = None if method == "predict_proba" else []
    source = Source(
        name, model, method, classes, _real_names(given), getattr(model, "n_features_in_", None)
    )
    if (text := lightgbm_text(model)) is not None:
        return _with_lightgbm_facts(source, text)
    if (learner := xgboost_learner(model)) is not None:
        return _with_xgboost_facts(source, learner)
    return source


def lightgbm_text(model: Any) -> str | None:
    if not type(model).__module__.startswith("lightgbm."):
        return None
    return str(getattr(model, "booster_", model).model_to_string())


def xgboost_learner(model: Any) -> dict[str, Any] | None:
    if not type(model).__module__.startswith("xgboost."):
        return None
    booster = model
    if hasattr(model, "get_booster"):  # A wrapper stops at its best round, and a Booster does not.
        booster = model.get_booster()
        if (best := booster.attr("best_iteration")) is not None:
            booster = booster[: int(best) + 1]
    return dict(json.loads(bytes(booster.save_raw("json")))["learner"])


def _is_fitted(model: Any) -> bool:
    """A user's own estimator may keep its state in any way, so only a library's is asked."""
    last = model[-1] if isinstance(model, Pipeline) else model
    if callable(own_check := getattr(last, "is_fitted", None)):
        return bool(own_check())
    if isinstance(last, BaseEstimator) and type(last).__module__.startswith(
        ("sklearn", "lightgbm", "xgboost")
    ):
        try:
            check_is_fitted(last)
        except NotFittedError:
            return False
    return True


def _real_names(names: Any) -> list[str] | None:
    names = [] if names is None else [str(name) for name in names]
    return None if all(map(_MADE_UP_NAME.fullmatch, names)) else names


def _with_lightgbm_facts(source: Source, text: str) -> Source:
    header, objective = lightgbm.header_of(text), lightgbm.objective_of(text)
    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    count = 2 if objective == "binary" else int(header["num_class"])
    spellings = (
        json.loads(text.rpartition("\npandas_categorical:")[2]) if "\npandas_cat" in text else None
    )
    flagged = re.search(r"^\[categorical_feature: ([0-9,]+)\]", text, re.MULTILINE)
    places = [int(place) for place in flagged[1].split(",")] if flagged else []
    if spellings and len(spellings) != len(places):
        raise InputError(
            f"Member {source.name!r} has categories for {len(spellings)} columns, but does not say "
            "which. Fit it with every `category` column, unordered, as a categorical feature."
        )
    return replace(
        source,
        classes=source.classes or list(range(count) if count > 1 else ()),
        columns=_real_names(names),
        width=len(ranges),
        categories=dict(zip(places, spellings or (), strict=False)),
    )


def _with_xgboost_facts(source: Source, learner: dict[str, Any]) -> Source:
    settings, objective = learner["learner_model_param"], learner["objective"]["name"]
    count = 2 if objective.startswith("binary:") else int(settings["num_class"])
    stored = learner["gradient_booster"].get("model", {}).get("cats", {}).get("enc")
    places = [place for place, kind in enumerate(learner.get("feature_types", ())) if kind == "c"]
    return replace(
        source,
        classes=source.classes or list(range(count)),
        columns=_real_names(learner.get("feature_names")),
        width=int(settings["num_feature"]),
        categories={place: _xgboost_categories(stored[place]) for place in places if stored},
    )


def _xgboost_categories(stored: dict[str, Any]) -> list[Any] | int:
    if "offsets" not in stored:
        return list(stored["values"])
    if min(stored["values"], default=0) < 0:  # It cuts short the names that are not ASCII.
        return len(stored["offsets"]) - 1
    text = bytes(stored["values"]).decode()
    return [text[start:end] for start, end in pairwise(stored["offsets"])]
