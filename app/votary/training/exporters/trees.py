"""Exporters of scikit-learn's trees, forests and boosters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import is_classifier
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import MedianOfTrees, SumOfTrees
from votary.support.arrays import require
from votary.training.exporters.base import Estimator, Exporter, SettingRule, floats, one_of
from votary.training.exporters.tree_builder import SourceTree, boosted_sum, build_trees, for_float64

_TREE_TYPES = (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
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


def _read_tree(estimator: Estimator) -> SourceTree:
    arrays = estimator.tree_
    return SourceTree(
        splits=np.flatnonzero(arrays.children_left >= 0),
        left=arrays.children_left,
        right=arrays.children_right,
        features=arrays.feature,
        thresholds=for_float64(arrays.threshold),
        values=arrays.value[:, 0, :],
        gaps_go_right=arrays.missing_go_to_left == 0,
    )


def _sum(trees: Sequence[SourceTree], divisor: float, link: Link = "identity") -> SumOfTrees:
    """Return a member in which every tree adds to every output."""
    return SumOfTrees(
        **build_trees(trees),
        slots=np.zeros(len(trees), dtype=np.int64),
        baseline=np.zeros(trees[0].values.shape[1]),
        divisor=float(divisor),
        link=link,
    )


def _single(estimator: Estimator) -> SumOfTrees:
    """Export one tree, with the sizes and impurities that a drawing of it shows."""
    tree = _read_tree(estimator)
    return replace(
        _sum([tree], divisor=1),
        sizes=floats(estimator.tree_.n_node_samples[tree.order]),
        impurities=floats(estimator.tree_.impurity[tree.order]),
    )


def _forest(forest: Estimator) -> SumOfTrees:
    trees = [_read_tree(estimator) for estimator in forest.estimators_]
    return _sum(trees, divisor=len(trees))


def _bagging(bag: Estimator) -> SumOfTrees:
    trees = []
    for estimator, drawn_features in zip(bag.estimators_, bag.estimators_features_, strict=True):
        tree = _read_tree(estimator)
        # A tree numbers only the features that were drawn for it. A leaf's feature is negative.
        tree = replace(tree, features=drawn_features[np.maximum(tree.features, 0)])
        if is_classifier(bag):  # A tree knows only the classes in its own sample.
            to_all_classes = np.eye(bag.n_classes_)[estimator.classes_]
            tree = replace(tree, values=tree.values @ to_all_classes)
        trees.append(tree)
    return _sum(trees, divisor=len(trees))


def _adaboost_classifier(boosted: Estimator) -> SumOfTrees:
    """Export SAMME (Zhu et al., 2009), where a tree votes for its class and against the others."""
    other_classes = boosted.n_classes_ - 1
    ballots = np.where(np.eye(boosted.n_classes_), 1.0, -1 / other_classes)
    trees = []
    # Boosting that ends early leaves more weights than trees.
    for estimator, weight in zip(boosted.estimators_, boosted.estimator_weights_, strict=False):
        tree = _read_tree(estimator)
        chosen_classes = tree.values.argmax(axis=1)
        trees.append(replace(tree, values=weight * ballots[chosen_classes]))
    divisor = boosted.estimator_weights_.sum() * other_classes
    return _sum(trees, divisor, "softmax")


def _adaboost_regressor(boosted: Estimator) -> MedianOfTrees:
    trees = [_read_tree(estimator) for estimator in boosted.estimators_]
    weights = floats(boosted.estimator_weights_[: len(trees)])
    return MedianOfTrees(**build_trees(trees), weights=weights)


def _boosting(boosted: Estimator) -> SumOfTrees:
    has_categories = boosted.is_categorical_ is not None
    require(not has_categories, "its categorical features cannot be compiled")
    # scikit-learn has no public view of these trees; the parity check guards the private view.
    trees = []
    for predictors in boosted._predictors:  # There is a list for each round.
        trees += [_read_histogram_tree(predictor) for predictor in predictors]
    baseline = floats(boosted._baseline_prediction).ravel()
    return boosted_sum(trees, baseline, _BOOSTING_LINKS[boosted.loss])


def _read_histogram_tree(predictor: Estimator) -> SourceTree:
    nodes = predictor.nodes
    return SourceTree(
        splits=np.flatnonzero(nodes["is_leaf"] == 0),
        left=nodes["left"],
        right=nodes["right"],
        features=nodes["feature_idx"],
        thresholds=nodes["num_threshold"],
        values=nodes["value"][:, None],
        gaps_go_right=nodes["missing_go_to_left"] == 0,
    )


def _gradient_boosting(boosted: Estimator) -> SumOfTrees:
    # The exponential loss's score is half the log odds.
    scale = 2.0 if boosted.loss == "exponential" else 1.0
    trees = []
    for estimator in boosted.estimators_.ravel():
        tree = _read_tree(estimator)
        trees.append(replace(tree, values=scale * boosted.learning_rate * tree.values))
    any_row = np.zeros((1, boosted.n_features_in_))  # The initial score is the same for every row.
    baseline = scale * floats(boosted._raw_predict_init(any_row)[0])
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
