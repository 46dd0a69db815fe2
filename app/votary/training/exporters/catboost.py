"""The exporter of CatBoost's trees on numbers and one-hot categories, from its JSON."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import SumOfTrees
from votary.support.arrays import Floats, require
from votary.training.exporters.tree_builder import SourceTree, boosted_sum, for_float64

_VALUE_LOSSES = ("RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "LogCosh", "Lq")
_LINKS: dict[str, Link] = {
    **dict.fromkeys(_VALUE_LOSSES, "identity"),
    "Logloss": "softmax",
    "CrossEntropy": "softmax",
    "MultiClass": "softmax",
    "Poisson": "exp",
    "Tweedie": "exp",
}
_MAX_LEAVES = 2_000_000  # A symmetric tree is written out in full, and each level doubles it.


@dataclass(frozen=True)
class _Test:
    """One split, as Votary's trees make it."""

    feature: int
    threshold: float = 0.0
    gap_goes_right: bool = True
    category: int | None = None  # It goes left here, though CatBoost sends it right.


def one_hot_hashes(document: dict[str, Any]) -> dict[int, list[int]]:
    """Return, for each feature of categories, the hashes of the categories that are tested.

    The compiled trees take a category as its place in that list, and any other as -1.
    """
    features = document["features_info"].get("categorical_features", [])
    return {feature["flat_feature_index"]: feature.get("values", []) for feature in features}


def read_model(document: dict[str, Any]) -> SumOfTrees:
    """Compile a model from its JSON. Raises ValueError if it is not supported."""
    loss = document["model_info"]["params"]["loss_function"]["type"]
    require(loss in _LINKS, f"the loss {loss!r} cannot be compiled")
    features = document["features_info"]
    require(not features.get("ctrs"), "its statistics of categories cannot be compiled")
    scale, biases = document["scale_and_bias"]
    baseline = np.array(biases, np.float64)

    if "oblivious_trees" in document:
        stored = document["oblivious_trees"]
        leaf_count = sum(len(tree["leaf_values"]) for tree in stored)
        require(leaf_count <= _MAX_LEAVES, f"its {leaf_count:,} leaves are too many to compile")
        trees = [_symmetric_tree(tree, features, scale) for tree in stored]
    else:
        trees = [_nested_tree(tree, features, scale, len(baseline)) for tree in document["trees"]]
    return boosted_sum(trees, baseline, _LINKS[loss], slots=np.zeros(len(trees), np.int64))


def _read_test(split: dict[str, Any], features: dict[str, Any]) -> _Test:
    if split["split_type"] == "FloatFeature":
        feature = features["float_features"][split["float_feature_index"]]
        gap_goes_right = feature["nan_value_treatment"] == "AsTrue"
        return _Test(feature["flat_feature_index"], split["border"], gap_goes_right)
    require(split["split_type"] == "OneHotFeature", f"its {split['split_type']} cannot be compiled")
    feature = features["categorical_features"][split["cat_feature_index"]]
    return _Test(feature["flat_feature_index"], category=feature["values"].index(split["value"]))


def _symmetric_tree(tree: dict[str, Any], features: dict[str, Any], scale: float) -> SourceTree:
    """Write out a tree that has one test for each level. The last test is a leaf's highest bit."""
    levels = [_read_test(split, features) for split in reversed(tree["splits"] or [])]
    tests: dict[int, _Test] = {}
    for depth, test in enumerate(levels):
        tests |= dict.fromkeys(range(2**depth - 1, 2 ** (depth + 1) - 1), test)
    leaves = np.reshape(tree["leaf_values"], (len(tests) + 1, -1))
    values = np.pad(scale * leaves, [(len(tests), 0), (0, 0)])
    return _source_tree(tests, {node: 2 * node + 1 for node in tests}, values)


def _nested_tree(
    root: dict[str, Any], features: dict[str, Any], scale: float, width: int
) -> SourceTree:
    nodes = [root]
    tests = {}
    first_children = {}
    for index, node in enumerate(nodes):  # The list grows as it is read, breadth first.
        if "split" in node:
            tests[index] = _read_test(node["split"], features)
            first_children[index] = len(nodes)
            nodes += [node["left"], node["right"]]
    values = np.array([np.broadcast_to(node.get("value", 0.0), width) for node in nodes])
    return _source_tree(tests, first_children, scale * values)


def _source_tree(
    tests: dict[int, _Test], first_children: dict[int, int], values: Floats
) -> SourceTree:
    """Make a tree in which a row that passes a node's test goes to the node's second child."""
    splits = np.array(list(tests), np.int64)

    def by_node(cells: list[Any], dtype: type) -> Any:
        array: Any = np.zeros(len(values), dtype)
        array[splits] = cells
        return array

    first = by_node(list(first_children.values()), np.int64)
    is_swapped = by_node([test.category is not None for test in tests.values()], np.int64)
    borders = by_node([test.threshold for test in tests.values()], np.float32)
    with np.errstate(over="ignore"):  # A border that only parts gaps from numbers is the largest.
        thresholds = for_float64(borders.astype(np.float64))
    return SourceTree(
        splits=splits,
        left=first + is_swapped,
        right=first + 1 - is_swapped,
        features=by_node([test.feature for test in tests.values()], np.int64),
        thresholds=thresholds,
        values=values,
        gaps_go_right=by_node([test.gap_goes_right for test in tests.values()], np.bool_),
        left_sets={
            node: np.array([test.category])
            for node, test in tests.items()
            if test.category is not None
        },
    )
