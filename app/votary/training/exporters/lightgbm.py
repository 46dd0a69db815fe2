"""The exporter of LightGBM's models, from the text that it saves them as."""

import re

import numpy as np

from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import SumOfTrees
from votary.support.arrays import Floats, Integers, require
from votary.training.exporters.base import Estimator, Exporter, SettingRule, one_of
from votary.training.exporters.tree_builder import SourceTree, boosted_sum

_LINKS: dict[str, Link] = {
    "binary": "softmax",
    "multiclass": "softmax",
    "regression": "identity",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
}
# The bits of a split's `decision_type`.
_TESTS_A_SET = 1
_GAPS_GO_LEFT = 2
_ZEROS_ARE_GAPS = 4
_TRAINED_WITH_GAPS = 8
_CATEGORICAL = re.compile(r"^\[categorical_feature: ([0-9,]+)\]", re.MULTILINE)
_ZERO = float(np.float32(1e-35))  # LightGBM reads a number up to this size as 0.


def read_model(text: str) -> SumOfTrees:
    """Compile a model from its text. Raises ValueError for a setting that is not supported."""
    objective = objective_of(text)
    require(objective in _LINKS, f"the objective {objective!r} cannot be compiled")
    header_and_trees, _, _ = text.partition("\nend of trees")
    header, *tree_blocks = header_and_trees.split("\nTree=")
    _check_header(_fields(header))
    trees = [_read_tree(_fields(block)) for block in tree_blocks]
    score_count = int(_fields(header)["num_tree_per_iteration"])
    baseline = np.zeros(score_count)  # LightGBM adds its baseline to the first trees' leaves.
    return boosted_sum(trees, baseline, _LINKS[objective])


def header_of(text: str) -> dict[str, str]:
    """Return the fields that come before a model's first tree."""
    header, _, _ = text.partition("\nTree=")
    return _fields(header)


def objective_of(text: str) -> str:
    """Return the name of a model's objective, without its parameters."""
    return header_of(text).get("objective", "custom").split()[0]


def categorical_features(text: str) -> list[int]:
    """Return the features that a model splits by sets of their values."""
    flagged = _CATEGORICAL.search(text)
    return sorted(int(place) for place in flagged[1].split(",")) if flagged else []


def _check_header(header: dict[str, str]) -> None:
    require("average_output" not in header, "its boosting_type='rf' cannot be compiled")
    for parameter in header["objective"].split()[1:]:
        is_usual = parameter == "sigmoid:1" or parameter.startswith("num_class:")
        require(is_usual, f"its objective's {parameter!r} cannot be compiled")


def _fields(block: str) -> dict[str, str]:
    """Read lines of the form `name=value`."""
    fields = {}
    for line in block.splitlines():
        name, _, value = line.partition("=")
        fields[name] = value
    return fields


def _read_tree(tree: dict[str, str]) -> SourceTree:
    """Read a tree's fields. The splits are numbered first, and then the leaves."""
    require(tree.get("is_linear", "0") == "0", "its linear_tree=True cannot be compiled")
    leaf_values = np.array(tree["leaf_value"].split(), float)
    split_count = len(leaf_values) - 1
    thresholds = np.array(tree["threshold"].split(), float)
    # A number that lies on this threshold is read as 0, and so goes right.
    thresholds[thresholds == -_ZERO] = np.nextafter(-_ZERO, -1)

    decision_types = _integers(tree, "decision_type")
    tests_a_set = (decision_types & _TESTS_A_SET) != 0
    zeros_are_gaps = (decision_types & _ZEROS_ARE_GAPS) != 0
    require(not zeros_are_gaps.any(), "its zero_as_missing=True cannot be compiled")
    trained_with_gaps = (decision_types & _TRAINED_WITH_GAPS) != 0
    sends_gaps_right = (decision_types & _GAPS_GO_LEFT) == 0
    # A split that met no gap in training reads a gap as 0, and a gap is never in a set.
    gaps_go_right = np.where(trained_with_gaps, sends_gaps_right, thresholds < 0)
    gaps_go_right |= tests_a_set

    return SourceTree(
        splits=np.arange(split_count),
        left=_renumbered(_integers(tree, "left_child"), split_count),
        right=_renumbered(_integers(tree, "right_child"), split_count),
        features=_integers(tree, "split_feature"),
        thresholds=thresholds,
        values=np.append(np.zeros(split_count), leaf_values)[:, None],
        gaps_go_right=gaps_go_right,
        left_sets=_left_sets(tree, np.flatnonzero(tests_a_set), thresholds),
    )


def _integers(tree: dict[str, str], name: str) -> Integers:
    return np.array(tree.get(name, "").split(), np.int64)


def _renumbered(children: Integers, split_count: int) -> Integers:
    """Number the leaves after the splits. LightGBM writes leaf `i` as the negative number `~i`."""
    return np.where(children < 0, split_count + ~children, children)


def _left_sets(tree: dict[str, str], nodes: Integers, thresholds: Floats) -> dict[int, Integers]:
    """Return the categories that go left at each of these nodes, whose thresholds name bitsets."""
    words = _integers(tree, "cat_threshold").astype("<u4")
    bitsets = np.split(words, _integers(tree, "cat_boundaries")[1:-1])
    left_sets = {}
    for node in nodes.tolist():
        bitset = bitsets[int(thresholds[node])]
        bits = np.unpackbits(bitset.view(np.uint8), bitorder="little")
        left_sets[node] = np.flatnonzero(bits)
    return left_sets


def _export(estimator: Estimator) -> SumOfTrees:
    return read_model(estimator.booster_.model_to_string())


BOOSTER = Exporter(
    _export,
    {
        "boosting_type": one_of("gbdt", "dart", "goss"),
        "objective": SettingRule(lambda name: name is None or isinstance(name, str), "a name"),
        "linear_tree": one_of(None, False),
        "zero_as_missing": one_of(None, False),
    },
)
