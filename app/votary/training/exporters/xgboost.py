"""The exporter of XGBoost's models, from the JSON that it saves them as."""

import json
from typing import Any

import numpy as np
from scipy.special import logit

from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import SumOfTrees
from votary.support.arrays import Floats, require
from votary.training.exporters.tree_builder import SourceTree, boosted_sum, for_float64

_LINKS: dict[str, Link] = {
    "binary:logistic": "softmax",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:absoluteerror": "identity",
    "reg:pseudohubererror": "identity",
    "reg:quantileerror": "identity",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
}


def read_model(learner: dict[str, Any]) -> SumOfTrees:
    """Compile the `learner` of a model's JSON. Raises ValueError if it is not supported."""
    objective = learner["objective"]["name"]
    booster = learner["gradient_booster"]
    require(objective in _LINKS, f"the objective {objective!r} cannot be compiled")
    require(booster["name"] == "gbtree", f"the booster {booster['name']!r} cannot be compiled")
    settings = learner["learner_model_param"]
    require(int(settings.get("num_target", 1)) == 1, "its several targets cannot be compiled")
    score_count = max(int(settings["num_class"]), 1)
    baseline = np.zeros(score_count) + _starting_score(settings["base_score"], objective)
    trees = [_read_tree(tree) for tree in booster["model"]["trees"]]
    slots = np.array(booster["model"]["tree_info"], np.int64)
    return boosted_sum(trees, baseline, _LINKS[objective], slots)


def _starting_score(base_score: str, objective: str) -> Floats:
    """Return `base_score` as a score. For some objectives, XGBoost writes it as an answer."""
    base = np.array(json.loads(base_score), np.float32).astype(np.float64)
    if objective == "binary:logistic":
        return np.asarray(logit(base))
    if _LINKS[objective] == "exp":
        return np.log(base)
    return base


def _read_tree(tree: dict[str, Any]) -> SourceTree:
    leaf_width = int(tree["tree_param"]["size_leaf_vector"])
    require(leaf_width <= 1, "its multi_strategy='multi_output_tree' cannot be compiled")
    left_children = np.array(tree["left_children"])
    right_children = np.array(tree["right_children"])
    conditions = np.array(tree["split_conditions"], np.float32)  # A leaf's condition is its value.
    # A number goes left if its float32 is below the condition, so at most the float32 before that.
    highest_left = np.nextafter(conditions, np.float32(-np.inf))

    set_nodes = np.array(tree["categories_nodes"], np.int64)
    sets = np.split(np.array(tree["categories"], np.int64), tree["categories_segments"][1:])
    # A set's categories go right in XGBoost and left in Votary, so such a node's sides are swapped.
    is_swapped = np.isin(np.arange(len(conditions)), set_nodes)
    default_is_right = np.array(tree["default_left"]) == 0

    return SourceTree(
        splits=np.flatnonzero(left_children >= 0),
        left=np.where(is_swapped, right_children, left_children),
        right=np.where(is_swapped, left_children, right_children),
        features=np.array(tree["split_indices"]),
        thresholds=for_float64(highest_left.astype(np.float64)),
        values=conditions.astype(np.float64)[:, None],
        gaps_go_right=default_is_right != is_swapped,
        left_sets=dict(zip(set_nodes.tolist(), sets, strict=False)),
    )
