"""Permutation importance (Breiman, 2001): how much worse the model does with a column shuffled."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from votary.ensemble.decisions.calibration import calibrate
from votary.ensemble.ensemble import Ensemble
from votary.evaluation.measures import Estimate, Loss, log_loss, mae, rmse
from votary.evaluation.metrics import metric_of
from votary.schema import Values
from votary.support.arrays import Floats
from votary.training.fitting import FittedMember, answer_in_chunks
from votary.training.job import FitJob
from votary.training.shuffles import Shuffles

# Any other metric moves in steps, or not at all while a rare class is never predicted.
_LOSSES: dict[str, Loss] = {"log_loss": log_loss, "rmse": rmse, "mae": mae}


def measure_importance(
    ensemble: Ensemble, fitted: Mapping[str, FittedMember], job: FitJob, shuffles: Shuffles
) -> list[dict[str, Any]]:
    """The rise in the default combiner's loss, for each column, largest first."""
    if not len(shuffles.origins):  # The validation rows are all alike.
        return []
    floor = ensemble.validation.floor

    def combine(by_member: list[Floats]) -> Floats:
        opinions = np.stack(by_member, axis=1)
        return ensemble.combiner(None).combine(opinions if floor is None else opinions.clip(floor))

    before = combine([member.opinions[shuffles.rows] for member in fitted.values()])
    after = combine([_on_copies(member, shuffles) for member in fitted.values()])
    targets, weights = job.targets[job.held_out[shuffles.rows]], shuffles.weights
    metric = metric_of(job.schema.target).name
    if metric not in _LOSSES:  # Then the default may count votes, whose log loss says little.
        calibration = calibrate(before, targets, weights)
        before, after = calibration(before), calibration(after)
    loss = _LOSSES.get(metric, log_loss)

    unshuffled, importance = loss(before, targets, weights), dict[str, float]()
    for index, part in enumerate(shuffles.parts):
        outputs, own = before.copy(), shuffles.origins[:, 1] == index
        outputs[shuffles.origins[own, 0]] = after[own]
        rise = _shrunk(loss(outputs, targets, weights) - unshuffled)
        importance |= {job.schema.columns[place].name: rise / len(part) for place in part}
    ordered = sorted(importance, key=lambda name: -importance[name])
    return [{"name": name, "importance": importance[name]} for name in ordered]


def _shrunk(rise: Estimate) -> float:
    """Towards 0, as far as it may be noise. Or on a weak table the noisiest would come first."""
    noise = rise.standard_error()
    return rise.value - noise**2 / rise.value if rise.value > noise else 0.0


def _on_copies(member: FittedMember, shuffles: Shuffles) -> Floats:
    """An imported member has seen no validation row, so it answers them as it is stored."""
    if member.shuffled is not None:
        return member.shuffled
    return answer_in_chunks(member.pipeline, Values.concatenate(shuffles.copies))
