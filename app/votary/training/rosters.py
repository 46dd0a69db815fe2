"""The members that Votary offers by name, and its two rosters."""

from collections.abc import Callable

from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.naive_bayes import GaussianNB

from votary.training.exporters import Estimator
from votary.training.recipes import Recipe, Shape, calibrated, on_scaled_target

# Fitting time grows with the square of the rows for an SVM, and the cube for a Gaussian process.
SVM_ROWS = 4000
GP_ROWS, GP_ROWS_FOR_MANY_CLASSES = 1000, 500
NEIGHBOUR_ROWS = 50_000  # Each prediction reads them all.


def _for(shape: Shape, classifier: Estimator, regressor: Estimator) -> Estimator:
    return classifier if shape.task == "classification" else regressor


def _gp(shape: Shape) -> Recipe:
    rows = GP_ROWS if shape.classes == 2 else GP_ROWS_FOR_MANY_CLASSES
    return Recipe(GaussianProcessClassifier(RBF(1.0)), max_rows=rows)


def _extra_trees(shape: Shape) -> Recipe:
    kind = _for(shape, ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor)
    leaf = max(1, min(shape.rows, 200_000) // 5000)
    return Recipe(kind(max_features=0.5, min_samples_leaf=leaf), "robust", 200_000)


def _forest(shape: Shape) -> Recipe:
    kind = _for(shape, ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)
    leaf = max(3, min(shape.rows, 50_000) // 5000)
    return Recipe(kind(max_features=0.3, min_samples_leaf=leaf), "robust", 50_000)


def _boosting(shape: Shape) -> Recipe:
    kinds = ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor
    trees_a_round = max(shape.classes / 1.5, 1) if shape.classes > 2 else 1
    boosted = _for(shape, *kinds)(
        max_iter=round(200 / trees_a_round**0.7),
        learning_rate=0.05 * trees_a_round**0.35,
        max_leaf_nodes=8 if shape.rows < 5000 else 31,
        min_samples_leaf=min(10, max(shape.rows // 20, 1)),
        max_features=0.3,
        l2_regularization=1.0,
        early_stopping=False,
    )
    return Recipe(boosted, "robust")


def _adaboost(shape: Shape) -> Recipe:
    return Recipe(_for(shape, ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)())


def _bagging(shape: Shape) -> Recipe:
    return Recipe(_for(shape, ensemble.BaggingClassifier, ensemble.BaggingRegressor)(None, 50))


def _tree(shape: Shape) -> Recipe:
    return Recipe(_for(shape, tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)(max_depth=5))


def _linear(shape: Shape) -> Recipe:
    return Recipe(
        _for(shape, linear_model.LogisticRegression(max_iter=500), linear_model.Ridge()), "robust"
    )


def _mlp(shape: Shape) -> Recipe:
    settings = {"hidden_layer_sizes": (64,), "alpha": 3.0, "solver": "lbfgs", "max_iter": 100}
    regressor = on_scaled_target(neural_network.MLPRegressor(**settings))
    return Recipe(
        _for(shape, neural_network.MLPClassifier(**settings), regressor), "robust", 50_000
    )


def _svc(shape: Shape) -> Recipe:
    machine = _for(shape, calibrated(svm.SVC(C=3)), on_scaled_target(svm.SVR(C=3)))
    return Recipe(machine, "robust", max_rows=SVM_ROWS)


def _knn(shape: Shape) -> Recipe:
    kind = _for(shape, neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
    return Recipe(kind(10, weights="distance"), max_rows=NEIGHBOUR_ROWS)


# The roster of Kunapuli's "Ensemble Methods for Machine Learning", section 3.2.
CLASSIC: dict[str, Callable[[Shape], Recipe]] = {
    "dt": lambda _: Recipe(tree.DecisionTreeClassifier(max_depth=5)),
    "svm": lambda _: Recipe(calibrated(svm.SVC(gamma=1.0, C=1.0)), max_rows=SVM_ROWS),
    "gp": _gp,
    "3nn": lambda _: Recipe(neighbors.KNeighborsClassifier(3), max_rows=NEIGHBOUR_ROWS),
    "rf": lambda _: Recipe(ensemble.RandomForestClassifier(25, max_depth=3)),
    "gnb": lambda _: Recipe(GaussianNB()),
}

MEMBERS: dict[str, Callable[[Shape], Recipe]] = CLASSIC | {
    "extra_trees": _extra_trees,
    "forest": _forest,
    "boosting": _boosting,
    "adaboost": _adaboost,
    "bagging": _bagging,
    "tree": _tree,
    "linear": _linear,
    "mlp": _mlp,
    "svc": _svc,
    "knn": _knn,
}


def default_roster(shape: Shape) -> dict[str, Recipe]:
    names = ("boosting", "extra_trees", "forest", "mlp", "svc", "linear")
    return {name: MEMBERS[name](shape) for name in names}
