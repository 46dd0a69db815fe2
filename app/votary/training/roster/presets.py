"""The kinds of member that Votary offers by name, each set up for the table's shape.

Candidates were compared by the loss of their stacked ensemble, on small public tables and on half
of the benchmarks' business tables. Members that err in different ways beat more members of one
kind: fully grown extra trees help although their own log loss is poor, while beyond 2,000 rows an
SVM and a second library's booster add nothing.
"""

import math
from dataclasses import replace
from typing import Any

from sklearn import ensemble, linear_model, neighbors, neural_network, svm
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from votary.objectives import MEAN, POISSON, Deviance
from votary.training.encoding.features import most_ramps
from votary.training.encoding.folds import Encoding
from votary.training.exporters import Estimator
from votary.training.roster.specs import (
    MemberSpec,
    TableShape,
    calibrated,
    core_of,
    on_logged_target,
    on_scaled_target,
)

SMALL_TABLE_ROWS = 2000  # The base settings were chosen on tables of up to this many rows.
MEDIUM_TABLE_ROWS = 5000  # Beyond this, networks learn from mini-batches.
FEW_CLASSES = 10  # Beyond this, work that is done for each class dominates.
SVM_ROWS = 4000  # Fitting time grows with the square of the rows.
NEIGHBOUR_ROWS = 50_000  # Each prediction reads all the stored rows.
_NEWTON_FEATURES = 200  # A step of Newton's method grows with the square of the features.

# Budgets for one fit, which turn into caps on rows.
_MAX_CELLS = 40_000_000  # Rows x features, in memory.
_BOOSTING_WORK = 30_000_000_000  # Trees x rows x features.
_KERNEL_WORK = 2_000_000_000  # Rows x rows x features.
_TREE_WORK = 400_000  # For one deep tree: rows x the features tried at a split.
_TREE_NUMBERS = 16_000  # Roughly what one deep tree may store.
_SPARSE_ROWS = 100_000
_SPARSE_WORK = 1_000_000  # Rows x classes.
_SPARSE_CHARACTERS = 6_000_000  # Characters of text, for two classes.
_MIN_SPARSE_ROWS = 500  # However long the texts are.


def boosting(shape: TableShape) -> MemberSpec:
    """Return scikit-learn's histogram booster.

    Its rounds are not stopped early, as a combiner corrects too few or too many just as well.
    """
    growth = max(_usable_rows(shape) / SMALL_TABLE_ROWS, 1)
    # With over two classes a round grows a tree for each class, so take fewer and longer steps.
    crowding = max(shape.trees_per_round / 1.5, 1)
    base_rounds = 140 if shape.classes else 200
    rounds = max(round(base_rounds * growth**0.25 / crowding**0.7), 20)
    learning_rate = min(0.04 * growth**0.15 * crowding**0.35, 0.2)
    max_leaf_rows = max(shape.rows // 10, 1)
    affordable_bins = 30_000 // shape.features  # Each node scans every bin.
    kind = _by_task(
        shape, ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor
    )
    estimator = kind(
        max_iter=rounds,
        learning_rate=round(learning_rate, 3),
        max_leaf_nodes=round(24 * growth**0.2),
        min_samples_leaf=min(round(4 * growth**0.5), max_leaf_rows),
        max_features=0.25,
        max_bins=min(max(affordable_bins, 15), 255),
        l2_regularization=1.0,
        early_stopping=False,
    )
    return MemberSpec(estimator, "quantile", rows_for_boosting(shape, rounds))


def extra_trees(shape: TableShape) -> MemberSpec:
    """Return a forest of deep trees with random thresholds."""
    is_small = shape.rows <= SMALL_TABLE_ROWS
    # A larger table has the encoders' features, which spare the trees many splits.
    feature_share = 0.5 if is_small else 0.25
    tree_count = 80 if is_small else 32
    settings = _deep_tree_settings(shape, feature_share, leaf_rows=1)
    if not (is_small or shape.classes):
        # Full regression trees have a leaf for each row, and are most of a model's size.
        settings["min_samples_split"] = min(math.ceil(shape.rows / 1800), 4)
    if shape.weighted:  # A row that has a leaf to itself has a full say, however light the row is.
        settings["min_weight_fraction_leaf"] = min(0.99 / shape.rows, 0.5)
    kind = _by_task(shape, ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor)
    estimator = kind(tree_count, bootstrap=settings["max_samples"] is not None, **settings)
    encoding: Encoding = "columns" if is_small else "crosses"
    return MemberSpec(estimator, "quantile", rows_in_memory(shape), encoding)


def forest(shape: TableShape) -> MemberSpec:
    """Return a random forest."""
    feature_share = 0.3 if shape.classes else 0.5
    settings = _deep_tree_settings(shape, feature_share, leaf_rows=3)
    kind = _by_task(shape, ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)
    return MemberSpec(kind(50, **settings), "quantile", rows_in_memory(shape))


def bagging(shape: TableShape) -> MemberSpec:
    """Return bagged trees, which try every feature at every split."""
    max_rows = _rows_for_exact_trees(shape)
    leaf_rows = _leaf_rows(shape, min(max_rows, shape.rows), preferred=2)
    base_tree = _tree(shape, min_samples_leaf=leaf_rows)
    kind = _by_task(shape, ensemble.BaggingClassifier, ensemble.BaggingRegressor)
    return MemberSpec(kind(base_tree, 50), max_rows=max_rows)


def adaboost(shape: TableShape) -> MemberSpec:
    """Return AdaBoost on shallow trees."""
    # Stumps cannot tell many classes apart, nor follow a curve.
    depth = 1 + math.ceil(math.log2(shape.classes)) if shape.classes else 6
    kind = _by_task(shape, ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
    estimator = kind(_tree(shape, max_depth=depth), n_estimators=100, learning_rate=0.5)
    return MemberSpec(estimator, max_rows=_rows_for_exact_trees(shape))


def tree(shape: TableShape) -> MemberSpec:
    """Return one shallow decision tree."""
    return MemberSpec(_tree(shape, max_depth=5), max_rows=rows_in_memory(shape))


def linear(shape: TableShape) -> MemberSpec:
    """Return logistic regression for classes, or ridge regression for values."""
    if shape.classes:
        logistic = linear_model.LogisticRegression(max_iter=_iterations(shape, 300))
        return MemberSpec(logistic, "robust", rows_in_memory(shape))
    # Clipping keeps a straight line straight, and stops an outlier from sending the answer far.
    return MemberSpec(linear_model.Ridge(), "clipped", rows_in_memory(shape))


def additive(shape: TableShape) -> MemberSpec:
    """Return a linear model that bends at several points along each number."""
    firm_logistic = linear_model.LogisticRegression(C=0.03, max_iter=100)
    estimator = _by_task(shape, firm_logistic, linear_model.Ridge(4.0))
    ramps = most_ramps(shape.features - shape.indicators)
    max_rows = rows_in_memory(replace(shape, features=shape.features + ramps))
    return MemberSpec(estimator, "piecewise", max_rows)


def glm(shape: TableShape) -> MemberSpec:
    """Return a generalised linear model: with a log link for values, and logistic for classes."""
    return linear(shape) if shape.classes else with_log_link(linear(shape), shape)


def with_log_link(spec: MemberSpec, shape: TableShape) -> MemberSpec:
    """Return a GLM on a linear member's features, whose penalty the folds choose."""
    objective = shape.objective if isinstance(shape.objective, Deviance) else POISSON
    is_narrow = spec.encoding != "sparse" and shape.features <= _NEWTON_FEATURES
    solver = "newton-cholesky" if is_narrow else "lbfgs"
    model = linear_model.TweedieRegressor(power=objective.power, solver=solver, tol=1e-6)
    estimator = on_scaled_target(model, centred=False)
    return replace(spec, estimator=estimator, stops_early=True, objective=objective)


def sparse_linear(shape: TableShape) -> MemberSpec:
    """Return a linear model with a weight for every category and every term of a text."""
    if shape.classes > FEW_CLASSES:  # With so many weights, SAGA is several times quicker.
        iterations = _iterations(shape, 20)
        estimator = linear_model.LogisticRegression(C=10, solver="saga", max_iter=iterations)
    elif shape.classes:
        iterations = _iterations(shape, 40 if shape.classes > 2 else 150)
        estimator = linear_model.LogisticRegression(C=10, max_iter=iterations)
    else:
        estimator = linear_model.Ridge(3.0, solver="lsqr")
    if shape.skewed and shape.positive:
        estimator = on_logged_target(estimator)
    max_rows = _rows_for_sparse_model(shape)
    return MemberSpec(estimator, "robust" if shape.classes else "clipped", max_rows, "sparse")


def stopped_mlp(shape: TableShape) -> MemberSpec:
    """Return a network that stops early, for tables that are too large for L-BFGS.

    A skewed target is learned through a log link.
    """
    rows = _usable_rows(shape)
    settings: dict[str, Any] = {
        "hidden_layer_sizes": (128, 64),
        "batch_size": max(min(128 if rows < 50_000 else 512, rows // 8), 1),
        "learning_rate_init": 0.0025,
        "max_iter": max(round(40 * min(6000 / rows, 1) ** 0.35), 5),
    }
    if shape.is_fast:
        settings["hidden_layer_sizes"] = (64, 32)
        settings["learning_rate_init"] *= 2
        settings["max_iter"] = max(settings["max_iter"] // 4, 3)
    network = _network(shape, settings)
    if shape.skewed and shape.objective == MEAN:
        core = core_of(network).set_params(loss="poisson")
        network = on_scaled_target(core, centred=False)
    elif shape.skewed and shape.positive:
        network = on_logged_target(network)
    return MemberSpec(network, "piecewise", rows_in_memory(shape), "crosses", stops_early=True)


def mlp(shape: TableShape) -> MemberSpec:
    """Return a network with a firm penalty."""
    network = _network(shape, _fixed_epoch_settings(shape, penalty=5.0))
    return MemberSpec(network, "quantile", rows_in_memory(shape))


def flexible_mlp(shape: TableShape) -> MemberSpec:
    """Return a network with a light penalty.

    Alone it overfits a small table, but it finds sharp structure that other members smooth over.
    """
    network = _network(shape, _fixed_epoch_settings(shape, penalty=1.0))
    return MemberSpec(network, "robust", rows_in_memory(shape))


def svc(shape: TableShape) -> MemberSpec:
    """Return a support vector machine with a Gaussian kernel."""
    machine = _by_task(shape, calibrated(svm.SVC(C=3.0)), on_scaled_target(svm.SVR(C=3.0)))
    affordable_rows = math.isqrt(_KERNEL_WORK // shape.features)
    return MemberSpec(machine, "robust", min(SVM_ROWS, affordable_rows))


def knn(shape: TableShape) -> MemberSpec:
    """Return nearest neighbours, weighted by their distance."""
    kind = _by_task(shape, neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
    neighbour_count = min(max(math.isqrt(shape.rows) // 2, 1), 25)
    max_rows = min(NEIGHBOUR_ROWS, rows_in_memory(shape) // 10)
    return MemberSpec(kind(neighbour_count, weights="distance"), "robust", max_rows)


def _by_task(shape: TableShape, classifier: Estimator, regressor: Estimator) -> Estimator:
    return classifier if shape.task == "classification" else regressor


def _iterations(shape: TableShape, usual: int) -> int:
    return usual // 3 if shape.is_fast else usual


def _network(shape: TableShape, settings: dict[str, Any]) -> Estimator:
    if shape.task == "classification":
        return neural_network.MLPClassifier(**settings)
    return on_scaled_target(neural_network.MLPRegressor(**settings))


def _fixed_epoch_settings(shape: TableShape, penalty: float) -> dict[str, Any]:
    """Return the settings of a network that does not stop early.

    `penalty` weighs the squared weights against the loss summed over all rows.
    """
    if shape.rows <= MEDIUM_TABLE_ROWS:
        return {"hidden_layer_sizes": (64,), "solver": "lbfgs", "alpha": penalty, "max_iter": 100}
    rows = _usable_rows(shape)
    batch_rows = 256 if rows < 200_000 else 1024
    epochs = round(20 * (30_000 / rows) ** 0.2)
    return _mini_batch_settings(rows, batch_rows, penalty, epochs)


def _mini_batch_settings(rows: int, batch_rows: int, penalty: float, epochs: int) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": (128, 64),
        "batch_size": batch_rows,
        "alpha": round(penalty * batch_rows / rows, 4),  # scikit-learn penalises each batch.
        "max_iter": epochs,
    }


def _tree(shape: TableShape, **settings: int) -> Estimator:
    kind = _by_task(shape, DecisionTreeClassifier, DecisionTreeRegressor)
    return kind(**settings)


def _deep_tree_settings(shape: TableShape, feature_share: float, leaf_rows: int) -> dict[str, Any]:
    """Return the settings of a forest's trees, within the budget for one tree.

    On a large table each tree draws a sample of its own, so the forest still sees every row.
    """
    narrowing = min(10 / math.sqrt(shape.features), 1)
    feature_share = round(feature_share * narrowing, 3)
    features_tried = max(feature_share * shape.features, 5)
    affordable_rows = max(int(_TREE_WORK / features_tried), SMALL_TABLE_ROWS)
    rows = _usable_rows(shape)
    drawn_rows = min(affordable_rows, rows)
    return {
        "criterion": "entropy" if shape.classes else "squared_error",
        "max_features": feature_share,
        "max_samples": round(drawn_rows / rows, 4) if drawn_rows < rows else None,
        "min_samples_leaf": _leaf_rows(shape, drawn_rows, leaf_rows),
    }


def _leaf_rows(shape: TableShape, rows: int, preferred: int) -> int:
    """Return the fewest rows that a leaf may have, which bounds the size of a tree."""
    numbers_per_node = 2 + max(shape.classes, 1)  # A split, and a number for each class.
    rows_for_size = rows * numbers_per_node // _TREE_NUMBERS
    return max(min(preferred, rows // 20), rows_for_size, 1)


def rows_in_memory(shape: TableShape) -> int:
    """Return the most rows whose features or opinions one fit may hold."""
    return max(_MAX_CELLS // max(shape.features, shape.classes), SMALL_TABLE_ROWS)


def rows_for_boosting(shape: TableShape, rounds: int) -> int:
    """Return the most rows that a booster of this many rounds may learn from."""
    # Tracking a row through a tree costs about as much as ten more features.
    work_per_row = rounds * shape.trees_per_round * (shape.features + 10)
    affordable_rows = max(_BOOSTING_WORK // work_per_row, SMALL_TABLE_ROWS)
    return min(affordable_rows, rows_in_memory(shape))


def _usable_rows(shape: TableShape) -> int:
    return min(shape.rows, rows_in_memory(shape))


def _rows_for_exact_trees(shape: TableShape) -> int:
    """Return the most rows for many trees that each try every feature at every split."""
    return max(2 * _TREE_WORK // shape.features, SMALL_TABLE_ROWS)


def _rows_for_sparse_model(shape: TableShape) -> int:
    """Return the most rows for a sparse model, whose work grows with the text and the classes."""
    classes_per_pass = 15 if shape.classes > FEW_CLASSES else 2
    passes = max(shape.classes / classes_per_pass, 1)
    readable_rows = int(_SPARSE_CHARACTERS / max(shape.characters, 1) / passes)
    return min(
        _SPARSE_ROWS,
        _SPARSE_WORK // max(shape.classes, 1),
        rows_in_memory(shape),
        max(readable_rows, _MIN_SPARSE_ROWS),
    )
