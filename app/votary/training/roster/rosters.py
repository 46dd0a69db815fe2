"""The members that Votary offers by name, and its two rosters."""

from collections.abc import Callable

from sklearn import ensemble, neighbors, svm, tree
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.naive_bayes import GaussianNB

from votary.objectives import MEDIAN
from votary.training.roster import boosters, presets
from votary.training.roster.objectives import fitted_for_objective
from votary.training.roster.presets import FEW_CLASSES, NEIGHBOUR_ROWS, SMALL_TABLE_ROWS, SVM_ROWS
from votary.training.roster.specs import MemberSpec, TableShape, calibrated

# A Gaussian process takes time that grows with the cube of the rows.
GP_ROWS = 1000
GP_ROWS_FOR_MANY_CLASSES = 500
LARGE_TABLE_ROWS = 20_000
_OF_THE_MEAN = ("boosting", "lightgbm_extra")
MAX_BOOSTED_CLASSES = 50  # Beyond this, too few rounds are affordable to be of use.


def _gaussian_process(shape: TableShape) -> MemberSpec:
    rows = GP_ROWS if shape.classes == 2 else GP_ROWS_FOR_MANY_CLASSES
    return MemberSpec(GaussianProcessClassifier(RBF(1.0)), max_rows=rows)


# The roster of Kunapuli's "Ensemble Methods for Machine Learning", section 3.2.
CLASSIC: dict[str, Callable[[TableShape], MemberSpec]] = {
    "dt": lambda _: MemberSpec(tree.DecisionTreeClassifier(max_depth=5)),
    "svm": lambda _: MemberSpec(calibrated(svm.SVC(gamma=1.0, C=1.0)), max_rows=SVM_ROWS),
    "gp": _gaussian_process,
    "3nn": lambda _: MemberSpec(neighbors.KNeighborsClassifier(3), max_rows=NEIGHBOUR_ROWS),
    "rf": lambda _: MemberSpec(ensemble.RandomForestClassifier(25, max_depth=3)),
    "gnb": lambda _: MemberSpec(GaussianNB()),
}

MEMBERS: dict[str, Callable[[TableShape], MemberSpec]] = CLASSIC | {
    "extra_trees": presets.extra_trees,
    "forest": presets.forest,
    "boosting": presets.boosting,
    "adaboost": presets.adaboost,
    "bagging": presets.bagging,
    "tree": presets.tree,
    "linear": presets.linear,
    "additive": presets.additive,
    "glm": presets.glm,
    "mlp": presets.mlp,
    "flexible_mlp": presets.flexible_mlp,
    "svc": presets.svc,
    "knn": presets.knn,
    "sparse_linear": presets.sparse_linear,
    "stopped_mlp": presets.stopped_mlp,
    "lightgbm": boosters.lightgbm,
    "lightgbm_extra": boosters.lightgbm_extra,
    "lightgbm_shallow": boosters.lightgbm_shallow,
    "lightgbm_tweedie": boosters.lightgbm_tweedie,
}


def member_of_kind(kind: str, shape: TableShape) -> MemberSpec:
    """Return one of `MEMBERS`, set up for a table and its objective."""
    return fitted_for_objective(MEMBERS[kind](shape), shape)


def default_roster(shape: TableShape) -> dict[str, MemberSpec]:
    """Return members that err in different ways, in the order that a time limit should reach."""
    is_small = shape.rows <= SMALL_TABLE_ROWS
    is_large = shape.rows > LARGE_TABLE_ROWS
    is_medium = not is_small and not is_large
    can_boost = shape.classes <= MAX_BOOSTED_CLASSES
    has_few_classes = shape.classes <= FEW_CLASSES
    has_many_values = shape.has_text or shape.has_many_categories
    if shape.is_fast:
        is_wanted = {
            "sparse_linear": has_many_values or not is_small,
            "linear": is_small or shape.has_text,
            "stopped_mlp": True,
            "lightgbm": has_few_classes,
        }
        return _wanted(is_wanted, shape)
    if shape.objective.has_log_link:
        # Counts are mostly noise, which calls for smooth members that stop in time.
        is_wanted = {
            "glm": True,
            "sparse_linear": has_many_values,
            "lightgbm_shallow": True,
            "lightgbm": True,
            "lightgbm_extra": not is_large,
            "stopped_mlp": True,
            "extra_trees": True,
        }
        return _wanted(is_wanted, shape)
    is_wanted = {
        "sparse_linear": has_many_values or is_medium,
        "linear": True,
        "additive": shape.classes == 2,
        "lightgbm": has_few_classes if is_small else can_boost,
        "lightgbm_tweedie": can_boost and shape.skewed,
        "lightgbm_extra": has_few_classes and is_medium,
        "stopped_mlp": True,
        "extra_trees": True,
        "lightgbm_shallow": 0 < shape.classes <= FEW_CLASSES and is_medium,
        "boosting": can_boost and is_small and not has_few_classes,
        "flexible_mlp": is_small,
        "forest": is_small and shape.task == "classification",
        "mlp": is_small,
        "svc": is_small,
    }
    roster = _wanted(is_wanted, shape)
    if shape.objective == MEDIAN:
        # Where noise is even on both sides, the mean is the median, and is learned from fewer rows.
        roster |= {name: MEMBERS[name](shape) for name in _OF_THE_MEAN if name in roster}
    return roster


def _wanted(is_wanted: dict[str, bool], shape: TableShape) -> dict[str, MemberSpec]:
    return {name: member_of_kind(name, shape) for name in is_wanted if is_wanted[name]}
