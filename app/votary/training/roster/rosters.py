"""The members that Votary offers by name, and its two rosters."""

from collections.abc import Callable

from sklearn import ensemble, neighbors, svm, tree
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.naive_bayes import GaussianNB

from votary.training.roster import boosters, presets
from votary.training.roster.presets import NEIGHBOUR_ROWS, SVM_ROWS
from votary.training.roster.specs import MemberSpec, TableShape, calibrated

GP_ROWS, GP_ROWS_FOR_MANY_CLASSES = 1000, 500  # Fitting time grows with the cube of the rows.
LARGE_TABLE_ROWS = 20_000
MAX_BOOSTED_CLASSES = 50  # Beyond this, too few rounds are affordable to be of use.


def _gp(shape: TableShape) -> MemberSpec:
    rows = GP_ROWS if shape.classes == 2 else GP_ROWS_FOR_MANY_CLASSES
    return MemberSpec(GaussianProcessClassifier(RBF(1.0)), max_rows=rows)


# The roster of Kunapuli's "Ensemble Methods for Machine Learning", section 3.2.
CLASSIC: dict[str, Callable[[TableShape], MemberSpec]] = {
    "dt": lambda _: MemberSpec(tree.DecisionTreeClassifier(max_depth=5)),
    "svm": lambda _: MemberSpec(calibrated(svm.SVC(gamma=1.0, C=1.0)), max_rows=SVM_ROWS),
    "gp": _gp,
    "3nn": lambda _: MemberSpec(neighbors.KNeighborsClassifier(3), max_rows=NEIGHBOUR_ROWS),
    "rf": lambda _: MemberSpec(ensemble.RandomForestClassifier(25, max_depth=3)),
    "gnb": lambda _: MemberSpec(GaussianNB()),
}

BOOSTERS: dict[str, Callable[[TableShape], MemberSpec]] = {
    "lightgbm": boosters.lightgbm,
    "lightgbm_extra": boosters.lightgbm_extra,
    "lightgbm_tweedie": boosters.lightgbm_tweedie,
}

MEMBERS: dict[str, Callable[[TableShape], MemberSpec]] = CLASSIC | {
    "extra_trees": presets.extra_trees,
    "forest": presets.forest,
    "boosting": presets.boosting,
    "adaboost": presets.adaboost,
    "bagging": presets.bagging,
    "tree": presets.tree,
    "linear": presets.linear,
    "mlp": presets.mlp,
    "flexible_mlp": presets.flexible_mlp,
    "svc": presets.svc,
    "knn": presets.knn,
    "sparse_linear": presets.sparse_linear,
    "log_mlp": presets.log_mlp,
    **BOOSTERS,
}


def default_roster(shape: TableShape) -> dict[str, MemberSpec]:
    """Members that err in different ways. The slowest come first, so cores finish together."""
    modest = shape.rows <= LARGE_TABLE_ROWS
    wanted = {
        "boosting": shape.classes <= MAX_BOOSTED_CLASSES,
        "flexible_mlp": True,
        "extra_trees": True,
        "forest": modest and shape.task == "classification",
        "mlp": modest,
        "svc": modest,
        "linear": True,
    }
    return {name: MEMBERS[name](shape) for name in wanted if wanted[name]}
