"""Refitting a model's combiners on its newest outcomes, with its members as they are.

Refitting can hurt, as at a change of season. So it is first rehearsed: each of the last few blocks
of rows is answered by a refit on the rows before it, and compared with the model as it stands.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from votary.ensemble.combiners import COMBINERS, Validation
from votary.ensemble.ensemble import Ensemble
from votary.errors import InputError
from votary.evaluation.baselines import baseline_for
from votary.evaluation.measures import Estimate
from votary.evaluation.metrics import DEFAULT_METRICS, Metric, metric_of
from votary.monitoring.overlap import rows_seen
from votary.schema import Values
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.support.text import figure
from votary.training.assembly import SAMPLE_ROWS
from votary.training.folds import FOLDS
from votary.training.scoring.cross_fitting import fit_and_predict
from votary.training.scoring.leaderboard import Leaderboard
from votary.training.weights import normalised, weights_at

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
    judged: int  # The newest rows, which the next two are the model's metric on.
    before: float
    after: float
    better: bool  # Beyond noise.


@dataclass(frozen=True)
class _Trial:
    metric: Metric
    before: Estimate
    after: Estimate

    def __str__(self) -> str:
        before, after = figure(self.before.value, 4), figure(self.after.value, 4)
        gain = "a gain" if self.is_gain else "no gain"
        return f"the {self.metric.wording} is {after} against {before} before: {gain} beyond noise"

    @property
    def is_gain(self) -> bool:
        gain = self.metric.gain(self.after, self.before)
        return bool(gain.value > _SURE * gain.standard_error())


def reweight(
    model: StoredModel, values: Values, targets: NDArray[Any], weights: Floats | None = None
) -> Reweighting:
    """The rows are oldest first, and no member was fitted on them."""
    if len(targets) < MIN_ROWS:
        raise InputError(f"Reweighting needs {MIN_ROWS} labelled rows, and has {len(targets)}.")
    ensemble, values = model.ensemble, values[-MAX_ROWS:]
    recent = replace(
        ensemble.validation,
        opinions=ensemble.opinions(values),
        targets=targets[-MAX_ROWS:],
        weights=None if weights is None else normalised(weights[-MAX_ROWS:]),
    )
    judged = np.arange(len(recent))[-min(_JUDGED_ROWS, len(recent) // 2) :]
    with threadpool_limits(1):
        standing = ensemble.combiner(None).combine(recent.opinions[judged])
        rehearsed = {
            window: np.concatenate(list(_rehearse(ensemble, recent, judged, window)))
            for window in sorted({min(window, len(recent)) for window in WINDOWS})
        }
        score = partial(_score, ensemble, recent[judged])
        loss, metric = DEFAULT_METRICS[recent.task], metric_of(ensemble.schema.target)
        window = min(rehearsed, key=lambda size: score(loss, rehearsed[size]).value)
        # A refit lowers the loss. Where it has not, a gain in another metric is luck.
        trials = [
            _Trial(one, score(one, standing), score(one, rehearsed[window]))
            for one in ([loss] if metric is loss else [metric, loss])
        ]
        better = all(trial.is_gain for trial in trials)
        verdict = (
            f"Its combiners are fitted on the newest {window:,} labelled rows. On the newest "
            f"{len(judged):,}, each answered from earlier rows only, {'; '.join(map(str, trials))}."
        )
        # A reweighted version's sample is of rows that no member has seen.
        is_original = "reweighted_from" not in model.record
        if is_original and (seen := rows_seen(model, values[-window - len(judged) :])):
            better, verdict = False, _SEEN.format(seen)
        rows = len(recent) - 1 - np.random.default_rng(0).permutation(window)
        validation = replace(recent[rows], weights=weights_at(recent.weights, rows))
        refitted = _refit(model, validation, values[rows[:SAMPLE_ROWS]].trimmed(), verdict)
    before, after = trials[0].before.value, trials[0].after.value
    return Reweighting(refitted, window, len(judged), before, after, better)


def _score(ensemble: Ensemble, rows: Validation, metric: Metric, outputs: Floats) -> Estimate:
    estimate = metric.estimate(outputs, rows.targets, rows.weights, ensemble.choose(outputs))
    if estimate is None:
        raise InputError(
            f"The model is judged by its {metric.wording}, which cannot be measured on the newest "
            f"{len(rows):,} rows, as they lack a class. Give the rows in time order."
        )
    return estimate


def _rehearse(
    ensemble: Ensemble, recent: Validation, judged: NDArray[Any], window: int
) -> Iterator[NDArray[Any]]:
    for block in np.array_split(judged, _BLOCKS):
        earlier = recent[np.arange(block[0])[-window:]]
        fit = COMBINERS[COMBINER].fit
        yield fit_and_predict(fit, ensemble.policy, earlier, recent.opinions[block]).outputs


def _refit(model: StoredModel, validation: Validation, sample: Values, verdict: str) -> StoredModel:
    old, target = model.ensemble, model.ensemble.schema.target
    baseline = baseline_for(target, validation.targets, validation.weights)
    blocks = np.arange(len(validation)) % FOLDS
    board = Leaderboard(list(old.pipelines), validation, baseline, blocks, None, old.policy, target)
    lowest = min(old.validation.targets.min(), validation.targets.min())
    ensemble = Ensemble(
        old.schema,
        old.pipelines,
        validation,
        COMBINER,
        policy=old.policy,
        residuals=board.residuals(never_negative=lowest >= 0),
    )
    record = model.record.copy()
    record["created"] = datetime.now(UTC).isoformat(timespec="seconds")
    record["rows"] = {"training": record["rows"]["training"], "validation": len(validation)}
    record["reweighted_from"] = model.version
    if record.get("importance") and "reweighted_from" not in model.record:
        note = f"Column importance is that of version {model.version}, before its reweighting."
        record["notes"] = [*record["notes"], note]
    record["leaderboard"] = board.scores(None)
    record["verdict"] = [f"This has the members of version {model.version}.", verdict]
    return replace(model, ensemble=ensemble, record=record, sample=sample)
