"""The members that Votary offers by name, and its two rosters."""

from collections.abc import Callable

from sklearn import ensemble, neighbors, svm, tree
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.naive_bayes import GaussianNB

from votary.training.roster import boosters, presets
from votary.training.roster.presets import FEW_CLASSES, NEIGHBOUR_ROWS, SMALL_TABLE_ROWS, SVM_ROWS
from votary.training.roster.specs import MemberSpec, TableShape, calibrated

GP_ROWS, GP_ROWS_FOR_MANY_CLASSES = 1000, 500  # Fitting time grows with the cube of the rows.
LARGE_TABLE_ROWS = 20_000
_NARROW_FEATURES = 120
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
    "lightgbm_shallow": boosters.lightgbm_shallow,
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
    "stopped_mlp": presets.stopped_mlp,
    **BOOSTERS,
}


def default_roster(shape: TableShape) -> dict[str, MemberSpec]:
    """Members that err in different ways, in the order in which a time limit should reach them."""
    small, modest = shape.rows <= SMALL_TABLE_ROWS, shape.rows <= LARGE_TABLE_ROWS
    boosts = shape.classes <= MAX_BOOSTED_CLASSES
    several = boosts and shape.classes <= FEW_CLASSES
    varied = shape.has_text or shape.has_many_categories
    plain = modest and not varied and shape.features <= _NARROW_FEATURES
    wanted = {
        "sparse_linear": varied or (modest and not small),
        "linear": True,
        "lightgbm": several if small else boosts,
        "lightgbm_tweedie": boosts and shape.skewed,
        "lightgbm_extra": several and modest and not small,
        "stopped_mlp": not small,
        "extra_trees": True,
        "lightgbm_shallow": several and modest and not small,
        "boosting": boosts and (small or (several and plain)),
        "flexible_mlp": small,
        "forest": small and shape.task == "classification",
        "mlp": small,
        "svc": small or (plain and shape.classes <= 3),
    }
    return {name: MEMBERS[name](shape) for name in wanted if wanted[name]}
