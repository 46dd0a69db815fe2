"""The exporter of XGBoost's models, from the JSON that it saves them as."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit

from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import SumOfTrees
from votary.support.arrays import Floats, require
from votary.training.exporters.tree_builder import SourceTree, boosted_sum, for_float64

_PLAIN_LOSSES = (
    "squarederror",
    "squaredlogerror",
    "absoluteerror",
    "pseudohubererror",
    "quantileerror",
)
# Each objective's link, and what turns its `base_score` into a score.
_OBJECTIVES: dict[str, tuple[Link, Callable[[Floats], Floats]]] = {
    "binary:logistic": ("softmax", logit),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), ("softmax", np.copy)),
    **dict.fromkeys((f"reg:{loss}" for loss in _PLAIN_LOSSES), ("identity", np.copy)),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), ("exp", np.log)),
}


def read_model(learner: dict[str, Any]) -> SumOfTrees:
    objective, booster = learner["objective"]["name"], learner["gradient_booster"]
    require(objective in _OBJECTIVES, f"the objective {objective!r} cannot be compiled")
    require(booster["name"] == "gbtree", f"the booster {booster['name']!r} cannot be compiled")
    link, to_score = _OBJECTIVES[objective]
    settings, model = learner["learner_model_param"], booster["model"]
    base = np.array(json.loads(settings["base_score"]), np.float32).astype(np.float64)
    baseline = np.zeros(max(int(settings["num_class"]), 1)) + to_score(base)
    trees = [_tree(tree) for tree in model["trees"]]
    return boosted_sum(trees, baseline, link, np.array(model["tree_info"], np.int64))


def _tree(tree: dict[str, Any]) -> SourceTree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = np.array(tree["split_conditions"], np.float32)  # A leaf's is its value.
    gaps_go_right = np.array(tree["default_left"]) == 0
    sets = np.split(np.array(tree["categories"], np.int64), tree["categories_segments"][1:])
    # A set's categories go right in XGBoost, and left here.
    swapped = np.array(tree["categories_nodes"], np.int64)
    left[swapped], right[swapped] = right[swapped], left[swapped]
    gaps_go_right[swapped] = ~gaps_go_right[swapped]
    # It goes left if its float32 is below the condition, so at most the float32 before that.
    thresholds = for_float64(np.nextafter(conditions, np.float32(-np.inf)).astype(np.float64))
    return SourceTree(
        np.flatnonzero(left >= 0),
        left,
        right,
        np.array(tree["split_indices"]),
        thresholds,
        conditions.astype(np.float64)[:, None],
        gaps_go_right,
        dict(zip(swapped.tolist(), sets, strict=False)),
    )
