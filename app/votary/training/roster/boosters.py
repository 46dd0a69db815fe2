"""LightGBM's members. The folds choose how many of their rounds are used."""

from dataclasses import replace
from typing import Any

from votary.training.lightgbm_library import load_lightgbm
from votary.training.roster.presets import SMALL_TABLE_ROWS, rows_for_boosting, rows_in_memory
from votary.training.roster.specs import MemberSpec, TableShape, on_scaled_target

_MAX_TREES = 1500  # The number of trees bounds the time of a fit, and that of a prediction.
_MIN_ROUNDS = 20
_MAX_RATE = 0.2
_AMPLE_WIDTH = 100  # A table with more features than this gets fewer rounds.
_INDICATOR_DISCOUNT = 0.9  # An indicator costs this much less than another feature.
_FAST_CROWDING = 6  # This gives a sixth of the rounds, at a rate that is 2.4 times as high.
_CROSSES = 30  # Roughly the number of features that crosses of columns add.


def lightgbm(shape: TableShape) -> MemberSpec:
    """Return the main booster."""
    return _booster(shape, rate=0.05, leaf_rows=10, colsample_bytree=0.5)


def lightgbm_extra(shape: TableShape) -> MemberSpec:
    """Return a booster with random thresholds, which is smoother and makes other mistakes."""
    return _booster(shape, rate=0.07, leaf_rows=5, extra_trees=True, colsample_bytree=0.7)


def lightgbm_shallow(shape: TableShape) -> MemberSpec:
    """Return a booster of small trees, for a weak signal in which deep trees find mostly noise."""
    spec = _booster(shape, rate=0.06, leaf_rows=10, leaves=5, colsample_bytree=0.3)
    return replace(spec, encoding="columns")


def lightgbm_tweedie(shape: TableShape) -> MemberSpec:
    """Return a booster for amounts whose effects multiply and whose noise grows with their size."""
    loss: dict[str, Any] = {}
    if not shape.classes:
        loss = {"objective": "tweedie", "tweedie_variance_power": 1.5}
    return _booster(shape, rate=0.05, leaf_rows=10, colsample_bytree=0.4, **loss)


def _booster(
    shape: TableShape, rate: float, leaf_rows: int, leaves: int = 24, **settings: Any
) -> MemberSpec:
    """Return a LightGBM member, with its settings for a small table adapted to this table."""
    rows = min(shape.rows, rows_in_memory(shape))
    growth = max(rows / (3 * SMALL_TABLE_ROWS), 1)
    # A long table, a wide table and many classes each call for fewer and longer steps.
    trees_per_round = shape.trees_per_round
    width = shape.features - shape.indicators * _INDICATOR_DISCOUNT + _CROSSES
    crowding = max(width * trees_per_round**0.3 / _AMPLE_WIDTH, 1)
    if shape.is_fast:
        crowding *= _FAST_CROWDING
    rounds = max(round(_MAX_TREES / growth**0.2 / trees_per_round**0.7 / crowding), _MIN_ROUNDS)
    learning_rate = min(rate * growth**0.15 * trees_per_round**0.3 * crowding**0.5, _MAX_RATE)
    max_leaf_rows = max(shape.rows // 20, 1)
    settings |= {
        "n_estimators": rounds,
        "learning_rate": round(learning_rate, 3),
        "num_leaves": round(leaves * growth**0.2),
        "min_child_samples": min(round(leaf_rows * growth**0.3), max_leaf_rows),
        "subsample": 0.8,
        "subsample_freq": 1,
        "reg_lambda": 1.0,
        "max_bin": 127 if growth < 10 else 255,
        # Left to choose, LightGBM times both ways, and a seed would not decide the model.
        "force_col_wise": True,
        "n_jobs": 1,
        "verbose": -1,
    }

    library = load_lightgbm()
    if shape.classes:
        estimator = library.LGBMClassifier(**settings)
    else:
        has_log_link = "objective" in settings
        estimator = on_scaled_target(library.LGBMRegressor(**settings), centred=not has_log_link)
    max_rows = rows_for_boosting(shape, rounds)
    return MemberSpec(estimator, "raw", max_rows, "crosses", stops_early=True)
