"""The exporter of LightGBM's models, from the text that it saves them as."""

import numpy as np

from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import SumOfTrees
from votary.support.arrays import Integers, require
from votary.training.exporters.base import Estimator, Exporter, SettingRule, one_of
from votary.training.exporters.tree_builder import SourceTree, boosted_sum

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("binary", "multiclass"), "softmax"),
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
}
# The bits of a split's `decision_type`.
_TESTS_A_SET, _GAPS_GO_LEFT, _TRAINED_WITH_GAPS = 1, 2, 8
_ZERO = float(np.float32(1e-35))


def read_model(text: str) -> SumOfTrees:
    header, *trees = map(_settings, text.partition("\nend of trees")[0].split("\nTree="))
    objective = objective_of(text)
    require(objective in _LINKS, f"the objective {objective!r} cannot be compiled")
    baseline = np.zeros(int(header["num_tree_per_iteration"]))  # It is in the first trees.
    return boosted_sum([_tree(tree) for tree in trees], baseline, _LINKS[objective])


def header_of(text: str) -> dict[str, str]:
    return _settings(text.partition("\nTree=")[0])


def objective_of(text: str) -> str:
    return header_of(text).get("objective", "custom").split()[0]


def _settings(block: str) -> dict[str, str]:
    return {line.partition("=")[0]: line.partition("=")[2] for line in block.splitlines()}


def _tree(tree: dict[str, str]) -> SourceTree:
    """The splits come first, then the leaves, which a child names by a negative number."""

    def integers(name: str) -> Integers:
        return np.array(tree.get(name, "").split(), np.int64)

    leaves, thresholds = (
        np.array(tree[name].split(), float) for name in ("leaf_value", "threshold")
    )
    # LightGBM reads a number up to this size as 0, so one on that threshold goes right.
    thresholds[thresholds == -_ZERO] = np.nextafter(-_ZERO, -1)
    kinds, count = integers("decision_type"), len(leaves) - 1
    left, right = (
        np.where(c < 0, count + ~c, c) for c in map(integers, ("left_child", "right_child"))
    )
    # A split that met no gap in training reads one as 0.
    gaps_go_right = np.where(kinds & _TRAINED_WITH_GAPS, kinds & _GAPS_GO_LEFT == 0, thresholds < 0)
    gaps_go_right |= kinds & _TESTS_A_SET > 0
    bitsets = np.split(integers("cat_threshold").astype("<u4"), integers("cat_boundaries")[1:-1])
    left_sets = {
        node: np.flatnonzero(
            np.unpackbits(bitsets[int(thresholds[node])].view(np.uint8), bitorder="little")
        )
        for node in np.flatnonzero(kinds & _TESTS_A_SET).tolist()
    }
    values = np.append(np.zeros(count), leaves)[:, None]
    features = integers("split_feature")
    return SourceTree(
        np.arange(count), left, right, features, thresholds, values, gaps_go_right, left_sets
    )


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
