"""Refitting a model's combiners on its newest outcomes, with its members as they are.

Refitting can hurt, as at a change of season. So it is first rehearsed: each of the last few blocks
of rows is answered by a refit on the rows before it, and compared with the model as it stands.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from votary.ensemble.combiners import COMBINERS, Validation
from votary.ensemble.ensemble import Ensemble
from votary.errors import InputError
from votary.evaluation.formatting import HEADINGS
from votary.evaluation.measures import LOSSES, Estimate
from votary.schema import Values
from votary.store import StoredModel
from votary.support.text import figure
from votary.training.assembly import SAMPLE_ROWS
from votary.training.folds import FOLDS
from votary.training.scoring.cross_fitting import fit_and_predict
from votary.training.scoring.leaderboard import Leaderboard, baseline_for

COMBINER = "stacking"  # The gain is in its intercept and its scale, which weights alone lack.
MIN_ROWS = 100
WINDOWS = (250, 500, 1000, 4000)
_JUDGED_ROWS, _BLOCKS = 500, 5
MAX_ROWS = max(WINDOWS) + _JUDGED_ROWS
_SURE = 2.5  # Standard errors of the row-by-row difference. Over 2, as a window is picked too.
_SEEN = (
    "At least {:,} of the rows were in its training table, where members that memorise look better "
    "than they are. Give only rows from after training."
)


@dataclass(frozen=True)
class Reweighting:
    model: StoredModel
    window: int  # The newest rows, which its combiners are fitted on.
    judged: int  # The newest rows, which the next two are losses on.
    before: float
    after: float
    better: bool  # Beyond noise.


def reweight(model: StoredModel, values: Values, targets: NDArray[Any]) -> Reweighting:
    """The rows are oldest first, and no member was fitted on them."""
    if len(targets) < MIN_ROWS:
        raise InputError(f"Reweighting needs {MIN_ROWS} labelled rows, and has {len(targets)}.")
    ensemble, values, targets = model.ensemble, values[-MAX_ROWS:], targets[-MAX_ROWS:]
    recent = Validation(ensemble.opinions(values), targets, ensemble.validation.floor)
    judged = np.arange(len(recent))[-min(_JUDGED_ROWS, len(recent) // 2) :]
    loss = LOSSES[recent.task]
    with threadpool_limits(1):
        before = loss(ensemble.combiner(None).combine(recent.opinions[judged]), targets[judged])
        rehearsed = {
            window: loss(
                np.concatenate(list(_rehearse(ensemble, recent, judged, window))), targets[judged]
            )
            for window in sorted({min(window, len(recent)) for window in WINDOWS})
        }
        window = min(rehearsed, key=lambda size: rehearsed[size].value)
        gain = before - rehearsed[window]
        better = gain.value > _SURE * gain.standard_error()
        verdict = _verdict(recent, window, len(judged), before, rehearsed[window], better)
        if seen := _rows_seen(model, values[-window - len(judged) :]):
            better, verdict = False, _SEEN.format(seen)
        rows = len(recent) - 1 - np.random.default_rng(0).permutation(window)
        refitted = _refit(model, recent[rows], values[rows[:SAMPLE_ROWS]].trimmed(), verdict)
    return Reweighting(refitted, window, len(judged), before.value, rehearsed[window].value, better)


def _rows_seen(model: StoredModel, values: Values) -> int:
    """How many of the model's sample are among the rows; 0 if chance can explain them."""
    if "reweighted_from" in model.record:  # Its sample is of rows that no member has seen.
        return 0
    sample, given = ([row.tobytes() for row in v.numbers + 0.0] for v in (model.sample, values))
    copies = Counter(sample)
    unique = {row for row in copies if copies[row] == 1}
    # A row that the sample has once recurs about this often (Good-Turing).
    twice = sum(count == 2 for count in copies.values())
    by_chance = 2 * (twice + 1) * len(given) / len(sample)
    seen = len(unique.intersection(given))
    return seen if seen > by_chance + 4 * math.sqrt(by_chance) else 0


def _rehearse(
    ensemble: Ensemble, recent: Validation, judged: NDArray[Any], window: int
) -> Iterator[NDArray[Any]]:
    for block in np.array_split(judged, _BLOCKS):
        earlier = recent[np.arange(block[0])[-window:]]
        fit = COMBINERS[COMBINER].fit
        yield fit_and_predict(fit, ensemble.policy, earlier, recent.opinions[block]).outputs


def _refit(model: StoredModel, validation: Validation, sample: Values, verdict: str) -> StoredModel:
    old = model.ensemble
    baseline = baseline_for(old.schema.target, validation.targets)
    blocks = np.arange(len(validation)) % FOLDS
    board = Leaderboard(list(old.pipelines), validation, baseline, blocks, None, old.policy)
    ensemble = Ensemble(
        old.schema,
        old.pipelines,
        validation,
        COMBINER,
        policy=old.policy,
        residuals=board.residuals(),
    )
    record = model.record.copy()
    record["created"] = datetime.now(UTC).isoformat(timespec="seconds")
    record["rows"] = {"training": record["rows"]["training"], "validation": len(validation)}
    record["reweighted_from"] = model.version
    record["leaderboard"] = board.scores(None)
    record["verdict"] = [f"This has the members of version {model.version}.", verdict]
    return replace(model, ensemble=ensemble, record=record, sample=sample)


def _verdict(
    recent: Validation, window: int, judged: int, before: Estimate, after: Estimate, better: bool
) -> str:
    measure = HEADINGS["rmse" if recent.task == "regression" else "log_loss"]
    return (
        f"Its combiners are fitted on the newest {window:,} labelled rows. {measure} on the newest "
        f"{judged:,}, each answered from earlier rows only, is {figure(after.value, 4)} against "
        f"{figure(before.value, 4)} before: {'a' if better else 'no'} gain beyond noise."
    )
