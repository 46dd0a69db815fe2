"""The kinds of member that Votary offers by name, each set up for the table's shape.

docs/members.md gives the settings in a table, with the reasons for them.
"""

import math
from typing import Any

from sklearn import ensemble, linear_model, neighbors, neural_network, svm
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from votary.training.exporters import Estimator
from votary.training.roster.specs import (
    MemberSpec,
    TableShape,
    calibrated,
    on_logged_target,
    on_scaled_target,
)

SMALL_TABLE_ROWS = 2000  # The base settings were chosen on tables of up to this many rows.
MEDIUM_TABLE_ROWS = 5000  # Beyond this, networks learn from mini-batches.
FEW_CLASSES = 10  # Beyond this, work that is done for each class dominates.
SVM_ROWS = 4000  # Fitting time grows with the square of the rows.
NEIGHBOUR_ROWS = 50_000  # Each prediction reads them all.

# Budgets for one fit, which turn into caps on rows.
_MAX_CELLS = 40_000_000  # Rows x features, in memory.
_BOOSTING_WORK = 30_000_000_000  # Trees x rows x features.
_KERNEL_WORK = 2_000_000_000  # Rows x rows x features.
_TREE_WORK = 400_000  # For one deep tree: rows x the features tried at a split.
_SPARSE_ROWS, _SPARSE_WORK = 100_000, 1_000_000  # The second is rows x classes.
_SPARSE_CHARACTERS = 6_000_000  # Of text, for two classes.
_TREE_NUMBERS = 16_000  # Roughly what one deep tree may store.


def boosting(shape: TableShape) -> MemberSpec:
    """Rounds are not stopped early: a combiner corrects too few or too many just as well."""
    most_rows = rows_in_memory(shape)
    growth = max(min(shape.rows, most_rows) / SMALL_TABLE_ROWS, 1)
    # With over two classes a round grows a tree for each, so take fewer and longer steps.
    trees_a_round = shape.classes if shape.classes > 2 else 1
    crowding = max(trees_a_round / 1.5, 1)
    rounds = max(round((140 if shape.classes else 200) * growth**0.25 / crowding**0.7), 20)
    boosted = _by_task(
        shape, ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor
    )(
        max_iter=rounds,
        learning_rate=round(min(0.04 * growth**0.15 * crowding**0.35, 0.2), 3),
        max_leaf_nodes=round(24 * growth**0.2),
        min_samples_leaf=min(round(4 * growth**0.5), max(shape.rows // 10, 1)),
        max_features=0.25,
        max_bins=min(max(30_000 // shape.features, 15), 255),  # Each node scans every bin.
        l2_regularization=1.0,
        early_stopping=False,
    )
    # Tracking a row through a tree costs about as much as ten more features.
    affordable = _BOOSTING_WORK // (rounds * trees_a_round * (shape.features + 10))
    return MemberSpec(boosted, "quantile", min(max(affordable, SMALL_TABLE_ROWS), most_rows))


def extra_trees(shape: TableShape) -> MemberSpec:
    kind = _by_task(shape, ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor)
    small = shape.rows <= SMALL_TABLE_ROWS
    settings = _deep_trees(shape, share=0.5 if small or shape.features <= 100 else 0.3, leaf=1)
    if not (
        small or shape.classes
    ):  # Full trees have a leaf a row, and are most of a model's size.
        settings["min_samples_split"] = min(math.ceil(shape.rows / 1800), 4)
    if shape.weighted:  # A row that has a leaf to itself has a full say, however light it is.
        settings["min_weight_fraction_leaf"] = min(0.99 / shape.rows, 0.5)
    count = 150 if small else 100 if shape.classes else 70
    trees = kind(count, bootstrap=settings["max_samples"] is not None, **settings)
    return MemberSpec(trees, "quantile", rows_in_memory(shape))


def forest(shape: TableShape) -> MemberSpec:
    kind = _by_task(shape, ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)
    settings = _deep_trees(shape, share=0.3 if shape.classes else 0.5, leaf=3)
    return MemberSpec(kind(100, **settings), "quantile", rows_in_memory(shape))


def bagging(shape: TableShape) -> MemberSpec:
    rows = _rows_for_exact_trees(shape)
    base = _tree(shape, min_samples_leaf=_leaf_size(shape, min(rows, shape.rows), 2))
    kind = _by_task(shape, ensemble.BaggingClassifier, ensemble.BaggingRegressor)
    return MemberSpec(kind(base, 50), max_rows=rows)


def adaboost(shape: TableShape) -> MemberSpec:
    # Stumps cannot tell many classes apart, nor follow a curve.
    depth = 1 + math.ceil(math.log2(shape.classes)) if shape.classes else 6
    kind = _by_task(shape, ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
    boosted = kind(_tree(shape, max_depth=depth), n_estimators=100, learning_rate=0.5)
    return MemberSpec(boosted, max_rows=_rows_for_exact_trees(shape))


def tree(shape: TableShape) -> MemberSpec:
    return MemberSpec(_tree(shape, max_depth=5), max_rows=rows_in_memory(shape))


def linear(shape: TableShape) -> MemberSpec:
    if shape.classes:
        logistic = linear_model.LogisticRegression(max_iter=300)
        return MemberSpec(logistic, "robust", rows_in_memory(shape))
    # A straight line stays straight, but an outlier cannot send it far.
    return MemberSpec(linear_model.Ridge(), "clipped", rows_in_memory(shape))


def sparse_linear(shape: TableShape) -> MemberSpec:
    """It has a weight for every category and every term, where others get a summary of them."""
    passes = shape.classes / (15 if shape.classes > FEW_CLASSES else 2)
    readable = int(_SPARSE_CHARACTERS / max(shape.characters, 1) / max(passes, 1))
    rows = min(_SPARSE_ROWS, _SPARSE_WORK // max(shape.classes, 1), rows_in_memory(shape))
    rows = min(rows, max(readable, 500))
    if shape.classes > FEW_CLASSES:  # With so many weights, SAGA is several times quicker.
        estimator = linear_model.LogisticRegression(C=10, solver="saga", max_iter=20)
    elif shape.classes:
        estimator = linear_model.LogisticRegression(C=10, max_iter=40 if shape.classes > 2 else 150)
    else:
        estimator = linear_model.Ridge(3.0, solver="lsqr")
    if shape.skewed and shape.positive:
        estimator = on_logged_target(estimator)
    return MemberSpec(estimator, "robust" if shape.classes else "clipped", rows, "sparse")


def stopped_mlp(shape: TableShape) -> MemberSpec:
    """For tables too large for L-BFGS. A skewed target is learned through a log link."""
    rows = min(shape.rows, rows_in_memory(shape))
    batch = min(128 if rows < 50_000 else 512, rows // 2)
    settings: dict[str, Any] = {
        "hidden_layer_sizes": (128, 64),
        "batch_size": batch,
        "alpha": round(5 * batch / rows, 4),  # scikit-learn applies it to each batch.
        "max_iter": max(round(60 * min(6000 / rows, 1) ** 0.35), 5),
        "n_iter_no_change": 1000,
    }
    if shape.classes:
        network = neural_network.MLPClassifier(**settings)
    elif shape.skewed and shape.positive:
        network = on_logged_target(on_scaled_target(neural_network.MLPRegressor(**settings)))
    else:
        network = on_scaled_target(neural_network.MLPRegressor(**settings))
    return MemberSpec(network, "robust", rows_in_memory(shape), "crosses", stops_early=True)


def mlp(shape: TableShape) -> MemberSpec:
    return MemberSpec(_network(shape, penalty=5.0), "quantile", rows_in_memory(shape))


def flexible_mlp(shape: TableShape) -> MemberSpec:
    """It overfits a small table by itself, but finds sharp structure that others smooth over."""
    return MemberSpec(_network(shape, penalty=1.0), "robust", rows_in_memory(shape))


def svc(shape: TableShape) -> MemberSpec:
    machine = _by_task(shape, calibrated(svm.SVC(C=3.0)), on_scaled_target(svm.SVR(C=3.0)))
    return MemberSpec(machine, "robust", min(SVM_ROWS, math.isqrt(_KERNEL_WORK // shape.features)))


def knn(shape: TableShape) -> MemberSpec:
    kind = _by_task(shape, neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
    count = min(max(math.isqrt(shape.rows) // 2, 1), 25)
    rows = min(NEIGHBOUR_ROWS, rows_in_memory(shape) // 10)
    return MemberSpec(kind(count, weights="distance"), "robust", rows)


def _network(shape: TableShape, penalty: float) -> Estimator:
    """`penalty` weighs the squared weights against the loss summed over all rows."""
    settings: dict[str, Any]
    if shape.rows <= MEDIUM_TABLE_ROWS:
        settings = {
            "hidden_layer_sizes": (64,),
            "solver": "lbfgs",
            "alpha": penalty,
            "max_iter": 100,
        }
    else:
        rows = min(shape.rows, rows_in_memory(shape))
        batch = 256 if rows < 200_000 else 1024
        settings = {
            "hidden_layer_sizes": (128, 64),
            "batch_size": batch,
            "alpha": round(penalty * batch / rows, 4),  # scikit-learn applies it to each batch.
            "max_iter": round(20 * (30_000 / rows) ** 0.2),
        }
    regressor = on_scaled_target(neural_network.MLPRegressor(**settings))
    return _by_task(shape, neural_network.MLPClassifier(**settings), regressor)


def _by_task(shape: TableShape, classifier: Estimator, regressor: Estimator) -> Estimator:
    return classifier if shape.task == "classification" else regressor


def _tree(shape: TableShape, **settings: int) -> Estimator:
    return _by_task(shape, DecisionTreeClassifier, DecisionTreeRegressor)(**settings)


def _deep_trees(shape: TableShape, share: float, leaf: int) -> dict[str, Any]:
    """On a large table each tree draws a sample of its own, so the forest still sees every row."""
    share = round(share * min(10 / math.sqrt(shape.features), 1), 3)
    rows = min(shape.rows, rows_in_memory(shape))
    drawn = min(max(int(_TREE_WORK / max(share * shape.features, 5)), SMALL_TABLE_ROWS), rows)
    return {
        "criterion": "entropy" if shape.classes else "squared_error",
        "max_features": share,
        "max_samples": round(drawn / rows, 4) if drawn < rows else None,
        "min_samples_leaf": _leaf_size(shape, drawn, leaf),
    }


def _leaf_size(shape: TableShape, rows: int, preferred: int) -> int:
    """Large enough to bound a tree, whose nodes hold a split and a number for each class."""
    bounding = rows * (2 + max(shape.classes, 1)) // _TREE_NUMBERS
    return max(min(preferred, rows // 20), bounding, 1)


def _rows_for_exact_trees(shape: TableShape) -> int:
    """For many trees that each try every feature at every split."""
    return max(2 * _TREE_WORK // shape.features, SMALL_TABLE_ROWS)


def rows_in_memory(shape: TableShape) -> int:
    return max(_MAX_CELLS // max(shape.features, shape.classes), SMALL_TABLE_ROWS)
