"""What LightGBM, XGBoost and CatBoost keep of a model, and how to ask a bare booster."""

import json
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from votary.training.importing.structure import library_of

BOOSTER_LIBRARIES = ("lightgbm", "xgboost", "catboost")
_CATBOOST_CLASS_LOSSES = ("Logloss", "CrossEntropy", "MultiClass", "Focal")


class LostNames(NamedTuple):
    """The little that XGBoost keeps of categories that are not ASCII, or before version 3.1."""

    size: int | None = None  # The number of categories.
    start: bytes = b""  # The start of all the names, run together.
    highest_code: int = 0  # Of those that the trees test.

    def could_be(self, names: list[Any]) -> bool:
        """Return whether some names agree with what is kept."""
        has_room = self.size in (None, len(names)) and len(names) > self.highest_code
        return has_room and "".join(map(str, names)).encode().startswith(self.start)


def with_wrapper(estimator: Any) -> Any:
    """Put a bare booster of XGBoost or CatBoost in the wrapper that gives its final answers."""
    if library_of(estimator) == "xgboost" and not hasattr(estimator, "fit"):
        return _wrap_xgboost(estimator)
    if library_of(estimator) == "catboost" and type(estimator).__name__ == "CatBoost":
        return _wrap_catboost(estimator)
    return estimator


def lightgbm_text(estimator: Any) -> str:
    """Return the text that LightGBM saves a model as."""
    booster = getattr(estimator, "booster_", estimator)
    return str(booster.model_to_string())


def lightgbm_category_lists(text: str) -> list[list[Any]]:
    """Return the categories of each pandas `category`, in the order of the model's features."""
    _, marker, stored = text.rpartition("\npandas_categorical:")
    return list(json.loads(stored) or []) if marker else []


def xgboost_learner(wrapper: Any) -> dict[str, Any]:
    """Return the JSON of an XGBoost model up to its best round."""
    booster = wrapper.get_booster()
    whole = _learner_of(booster)
    best_round = booster.attr("best_iteration")
    if best_round is None:
        return whole
    best = _learner_of(booster[: int(best_round) + 1])
    if "cats" in _trees_of(whole):  # A slice of a booster loses the names of its categories.
        _trees_of(best)["cats"] = _trees_of(whole)["cats"]
    return best


def xgboost_categories(learner: dict[str, Any]) -> dict[int, list[Any] | LostNames]:
    """Return what an XGBoost model records of each feature that it took as a pandas `category`."""
    model = _trees_of(learner)
    stored = model.get("cats", {}).get("enc")
    places = [place for place, kind in enumerate(learner.get("feature_types", ())) if kind == "c"]
    if stored:
        return {place: _xgboost_names(stored[place]) for place in places}
    if not learner.get("feature_names"):  # It was fitted on an array, which held the codes.
        return {}
    return {place: LostNames(highest_code=_highest_code(model, place)) for place in places}


def catboost_document(estimator: Any, rows: Any = None) -> dict[str, Any]:
    """Return the JSON of a CatBoost model, with the hash of each category in any rows."""
    pool = None
    if rows is not None:
        catboost = sys.modules["catboost"]
        pool = catboost.Pool(rows, cat_features=estimator.get_cat_feature_indices())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        estimator.save_model(str(path), format="json", pool=pool)
        return dict(json.loads(path.read_bytes()))


def _learner_of(booster: Any) -> dict[str, Any]:
    return dict(json.loads(bytes(booster.save_raw("json")))["learner"])


def _trees_of(learner: dict[str, Any]) -> Any:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster).get("model", {})  # DART keeps its trees one level down.


def _wrap_xgboost(booster: Any) -> Any:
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


def _wrap_catboost(booster: Any) -> Any:
    catboost = sys.modules["catboost"]
    loss = str(booster.get_param("loss_function"))  # A sum of models may record none.
    has_classes = loss.startswith(_CATBOOST_CLASS_LOSSES) or len(booster.classes_) > 0
    try:
        return catboost.to_classifier(booster) if has_classes else catboost.to_regressor(booster)
    except catboost.CatBoostError:  # A ranker's answers are the bare booster's.
        return booster


def _xgboost_names(stored: dict[str, Any]) -> list[Any] | LostNames:
    """Read one feature's categories, which are numbers, or else signed bytes cut by offsets."""
    if "offsets" not in stored:
        return list(stored["values"])
    text = bytes(byte % 256 for byte in stored["values"])
    if not text.isascii():
        return LostNames(len(stored["offsets"]) - 1, text)
    return [text[start:end].decode() for start, end in pairwise(stored["offsets"])]


def _highest_code(model: dict[str, Any], feature: int) -> int:
    highest = 0
    for tree in model["trees"]:
        sets = zip(
            tree["categories_nodes"],
            tree["categories_segments"],
            tree["categories_sizes"],
            strict=True,
        )
        for node, start, size in sets:
            if tree["split_indices"][node] == feature:
                highest = max([highest, *tree["categories"][start : start + size]])
    return highest
