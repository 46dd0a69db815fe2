"""The leaf that each row reaches in a model's trees, and the training rows that it counted."""

from collections.abc import Callable, Iterator
from copy import copy
from itertools import islice
from math import ceil
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from votary.support.arrays import Floats, Integers
from votary.training.importing.boosters import catboost_document, lightgbm_text, xgboost_learner
from votary.training.importing.structure import library_of

_MAX_TREES = 100


class Landing(NamedTuple):
    """Where some rows land in one tree."""

    leaves: Integers
    counts: Floats  # Of the tree's training rows, by leaf.
    total: float
    weights: Floats  # What each row would have added to its leaf's count.


def _unweighted(leaves: Integers, counts: Floats, total: float) -> Landing:
    return Landing(leaves, counts, total, np.ones(len(leaves)))


_Finder: TypeAlias = Callable[[Any, Any], Iterator[Landing]]


def find_landings(estimator: Any, parts: list[Any]) -> Iterator[Landing]:
    """Yield where the rows of some parts land in each of an estimator's first trees, if any."""
    finder = _FINDERS.get(library_of(estimator))
    if finder is None:
        return
    by_tree = zip(*(finder(estimator, part) for part in parts), strict=True)
    for landings in islice(by_tree, _MAX_TREES):
        yield landings[0]._replace(
            leaves=np.concatenate([landing.leaves for landing in landings]),
            weights=np.concatenate([landing.weights for landing in landings], dtype=np.float64),
        )


def _in_sklearn(estimator: Any, features: Any) -> Iterator[Landing]:
    if isinstance(estimator, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        yield from _in_histogram_trees(estimator, features)
        return
    trees = np.ravel(getattr(estimator, "estimators_", np.array(estimator, object)))
    columns = getattr(estimator, "estimators_features_", None)
    for place, tree in enumerate(trees):
        if hasattr(tree, "tree_"):
            own = features if columns is None else np.asarray(features)[:, columns[place]]
            counts = tree.tree_.n_node_samples
            yield _unweighted(tree.apply(own), counts, counts[0])


def _in_histogram_trees(estimator: Any, features: Any) -> Iterator[Landing]:
    """These trees have no `apply`, so copies of them are made to answer with a leaf's number."""
    features = estimator._preprocess_X(features, reset=False)
    categories = estimator._bin_mapper.make_known_categories_bitsets()
    for trees in estimator._predictors:
        for tree in map(copy, trees):
            tree.nodes = tree.nodes.copy()
            tree.nodes["value"] = np.arange(len(tree.nodes))
            leaves = tree.predict(features, *categories, n_threads=1).astype(np.int64)
            yield _unweighted(leaves, tree.nodes["count"], tree.nodes["count"][0])


def _in_lightgbm(estimator: Any, features: Any) -> Iterator[Landing]:
    lines = lightgbm_text(estimator).splitlines()
    lists = (line.removeprefix("leaf_count=") for line in lines if line.startswith("leaf_count="))
    leaves = estimator.predict(features, pred_leaf=True, num_iteration=_MAX_TREES)
    for reached, text in zip(leaves.T, lists, strict=False):
        counts = np.array(text.split(), np.float64)
        yield _unweighted(reached, counts, counts.sum())


def _in_xgboost(estimator: Any, features: Any) -> Iterator[Landing]:
    """XGBoost counts a row by its loss's curvature: p(1 - p) at that round, doubled for softmax."""
    trees = xgboost_learner(estimator)["gradient_booster"]["model"]["trees"]
    class_count = len(getattr(estimator, "classes_", ()))
    trees_a_round = class_count if class_count > 2 else 1
    wanted_rounds = ceil(min(len(trees), _MAX_TREES) / trees_a_round)
    rounds = min(wanted_rounds, estimator.get_booster().num_boosted_rounds())
    leaves = estimator.apply(features, iteration_range=(0, rounds)).reshape(features.shape[0], -1)
    for place, (reached, tree) in enumerate(zip(leaves.T, trees, strict=False)):
        earlier_rounds, column = divmod(place, trees_a_round)
        weights = np.ones(len(reached))
        if class_count and earlier_rounds:
            chances = estimator.predict_proba(features, iteration_range=(0, earlier_rounds))
            weights = chances[:, column] * (1 - chances[:, column]) * (2 if class_count > 2 else 1)
        elif class_count and rounds > 1:  # No answer shows the first round's curvature.
            continue
        counts = np.array(tree["sum_hessian"])
        yield Landing(reached.astype(np.int64), counts, counts[0], weights)


def _in_catboost(estimator: Any, features: Any) -> Iterator[Landing]:
    leaves = estimator.calc_leaf_indexes(features, 0, min(estimator.tree_count_, _MAX_TREES))
    trees = catboost_document(estimator)["oblivious_trees"]
    for reached, tree in zip(leaves.T, trees, strict=False):
        counts = np.array(tree["leaf_weights"], np.float64)
        yield _unweighted(reached.astype(np.int64), counts, counts.sum())


_FINDERS: dict[str, _Finder] = {
    "sklearn": _in_sklearn,
    "lightgbm": _in_lightgbm,
    "xgboost": _in_xgboost,
    "catboost": _in_catboost,
}
