"""LightGBM's members. The folds choose how many of their rounds are used."""

from dataclasses import replace
from typing import Any

from votary.training.lightgbm_library import load_lightgbm
from votary.training.roster.presets import SMALL_TABLE_ROWS, rows_in_memory
from votary.training.roster.specs import MemberSpec, TableShape, on_scaled_target

_MAX_TREES = 1500  # They bound the time of a fit, and that of a prediction.
_AMPLE_WIDTH = 100
_WORK = 30_000_000_000  # Trees x rows x features, for one fit.


def lightgbm(shape: TableShape) -> MemberSpec:
    return _booster(shape, rate=0.04, colsample_bytree=0.5, min_child_samples=10)


def lightgbm_extra(shape: TableShape) -> MemberSpec:
    """Random thresholds make it smoother, and make its mistakes differ from the first's."""
    return _booster(shape, rate=0.06, extra_trees=True, colsample_bytree=0.7, min_child_samples=5)


def lightgbm_shallow(shape: TableShape) -> MemberSpec:
    """For a weak signal, in which deep trees find mostly noise."""
    spec = _booster(shape, rate=0.06, leaves=5, colsample_bytree=0.3, min_child_samples=10)
    return replace(spec, encoding="columns")


def lightgbm_tweedie(shape: TableShape) -> MemberSpec:
    """For amounts whose effects multiply, and whose noise grows with their size."""
    settings: dict[str, Any] = (
        {} if shape.classes else {"objective": "tweedie", "tweedie_variance_power": 1.5}
    )
    return _booster(shape, rate=0.05, colsample_bytree=0.4, min_child_samples=10, **settings)


def _booster(shape: TableShape, rate: float, leaves: int = 24, **settings: Any) -> MemberSpec:
    library, most_rows = load_lightgbm(), rows_in_memory(shape)
    growth = max(min(shape.rows, most_rows) / (3 * SMALL_TABLE_ROWS), 1)
    trees_a_round = shape.classes if shape.classes > 2 else 1
    # On a wide table too it takes fewer and longer steps. Crosses count among the features.
    width = shape.features - shape.indicators * 0.9 + 30
    crowding = max(width * trees_a_round**0.3 / _AMPLE_WIDTH, 1)
    rounds = max(round(_MAX_TREES / growth**0.2 / trees_a_round**0.7 / crowding), 20)
    settings |= {
        "n_estimators": rounds,
        "learning_rate": round(
            min(rate * growth**0.15 * trees_a_round**0.3 * crowding**0.5, 0.2), 3
        ),
        "num_leaves": round(leaves * growth**0.2),
        "min_child_samples": min(
            round(settings["min_child_samples"] * growth**0.3), max(shape.rows // 20, 1)
        ),
        "subsample": 0.8,
        "subsample_freq": 1,
        "reg_lambda": 1.0,
        "max_bin": 127 if growth < 10 else 255,
        # Left to choose, LightGBM times both ways, and a seed would not decide the model.
        "force_col_wise": True,
        "n_jobs": 1,
        "verbose": -1,
    }
    if shape.classes:
        estimator = library.LGBMClassifier(**settings)
    else:
        estimator = on_scaled_target(
            library.LGBMRegressor(**settings), centred="objective" not in settings
        )
    affordable = _WORK // (rounds * trees_a_round * (shape.features + 10))
    rows = min(max(affordable, SMALL_TABLE_ROWS), most_rows)
    return MemberSpec(estimator, "raw", rows, "crosses", stops_early=True)
