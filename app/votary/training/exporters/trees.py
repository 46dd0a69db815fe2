"""Exporters of everything that is made of trees."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn import tree
from sklearn.base import is_classifier

from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import MedianOfTrees, SumOfTrees
from votary.training.exporters.base import Estimator, Exporter, SettingRule, floats, one_of
from votary.training.exporters.tree_builder import SourceTree, boosted_sum, build_trees, for_float64

_TREE_TYPES = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
)
_TREE_BASE_ONLY = {
    "estimator": SettingRule(
        lambda base: base is None or type(base) in _TREE_TYPES, "a decision tree"
    )
}
_BOOSTING_LINKS: dict[str, Link] = {
    "log_loss": "softmax",
    "squared_error": "identity",
    "absolute_error": "identity",
    "quantile": "identity",
    "poisson": "exp",
    "gamma": "exp",
}


def _read(estimator: Estimator) -> SourceTree:
    source = estimator.tree_
    return SourceTree(
        np.flatnonzero(source.children_left >= 0),
        source.children_left,
        source.children_right,
        source.feature,
        for_float64(source.threshold),
        source.value[:, 0, :],
        source.missing_go_to_left == 0,
    )


def _sum(trees: Sequence[SourceTree], divisor: float, link: Link = "identity") -> SumOfTrees:
    slots, baseline = np.zeros(len(trees), dtype=np.int64), np.zeros(trees[0].values.shape[1])
    return SumOfTrees(
        **build_trees(trees), slots=slots, baseline=baseline, divisor=float(divisor), link=link
    )


def _single(estimator: Estimator) -> SumOfTrees:
    one, source = _read(estimator), estimator.tree_
    return replace(
        _sum([one], 1),
        sizes=floats(source.n_node_samples[one.order]),
        impurities=floats(source.impurity[one.order]),
    )


def _forest(forest: Estimator) -> SumOfTrees:
    return _sum([_read(estimator) for estimator in forest.estimators_], len(forest.estimators_))


def _bagging(bag: Estimator) -> SumOfTrees:
    trees = []
    for estimator, features in zip(bag.estimators_, bag.estimators_features_, strict=True):
        one = _read(estimator)
        one = replace(one, features=features[np.maximum(one.features, 0)])
        if is_classifier(bag):  # A tree knows only the classes in its own sample.
            one = replace(one, values=one.values @ np.eye(bag.n_classes_)[estimator.classes_])
        trees.append(one)
    return _sum(trees, len(trees))


def _adaboost_classifier(boosted: Estimator) -> SumOfTrees:
    """SAMME (Zhu et al., 2009): each tree's weight goes for its class and against the others."""
    others = boosted.n_classes_ - 1
    ballots = np.where(np.eye(boosted.n_classes_), 1.0, -1 / others)
    trees = []
    for estimator, weight in zip(boosted.estimators_, boosted.estimator_weights_, strict=False):
        one = _read(estimator)
        trees.append(replace(one, values=weight * ballots[one.values.argmax(axis=1)]))
    return _sum(trees, boosted.estimator_weights_.sum() * others, "softmax")


def _adaboost_regressor(boosted: Estimator) -> MedianOfTrees:
    trees = [_read(estimator) for estimator in boosted.estimators_]
    return MedianOfTrees(
        **build_trees(trees), weights=floats(boosted.estimator_weights_[: len(trees)])
    )


def _boosting(boosted: Estimator) -> SumOfTrees:
    # scikit-learn has no public view of these trees; the parity check guards the private one.
    records = [predictor.nodes for step in boosted._predictors for predictor in step]
    trees = [
        SourceTree(
            np.flatnonzero(nodes["is_leaf"] == 0),
            nodes["left"],
            nodes["right"],
            nodes["feature_idx"],
            nodes["num_threshold"],
            nodes["value"][:, None],
            nodes["missing_go_to_left"] == 0,
        )
        for nodes in records
    ]
    baseline = floats(boosted._baseline_prediction).ravel()
    return boosted_sum(trees, baseline, _BOOSTING_LINKS[boosted.loss])


def _gradient_boosting(boosted: Estimator) -> SumOfTrees:
    # The exponential loss's score is half the log odds.
    scale = 2.0 if boosted.loss == "exponential" else 1.0
    trees = [_read(estimator) for estimator in boosted.estimators_.ravel()]
    trees = [replace(one, values=scale * boosted.learning_rate * one.values) for one in trees]
    baseline = scale * floats(boosted._raw_predict_init(np.zeros((1, boosted.n_features_in_)))[0])
    return boosted_sum(trees, baseline, "softmax" if is_classifier(boosted) else "identity")


SINGLE = Exporter(_single)
FOREST = Exporter(_forest)
BAGGING = Exporter(_bagging, _TREE_BASE_ONLY)
ADABOOST_CLASSIFIER = Exporter(_adaboost_classifier, _TREE_BASE_ONLY)
ADABOOST_REGRESSOR = Exporter(_adaboost_regressor, _TREE_BASE_ONLY)
GRADIENT_BOOSTING = Exporter(_gradient_boosting, {"init": one_of("zero", None)})
BOOSTING = Exporter(
    _boosting,
    {"categorical_features": one_of("from_dtype", None), "loss": one_of(*_BOOSTING_LINKS)},
)
