"""Permutation importance (Breiman, 2001): how much worse the model does with a column shuffled."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from votary.ensemble.decisions.calibration import calibrate
from votary.ensemble.ensemble import Ensemble
from votary.evaluation.measures import Estimate
from votary.evaluation.metrics import loss_of, metric_of
from votary.schema import Values
from votary.support.arrays import Floats
from votary.training.fitting import FittedMember, answer_in_chunks
from votary.training.job import FitJob
from votary.training.shuffles import Shuffles


def measure_importance(
    ensemble: Ensemble, fitted: Mapping[str, FittedMember], job: FitJob, shuffles: Shuffles
) -> list[dict[str, Any]]:
    """Measure the rise in the default combiner's loss for each column, largest first."""
    if not len(shuffles.origins):  # The validation rows are all alike.
        return []
    members = fitted.values()
    intact = _combine(ensemble, [member.opinions[shuffles.rows] for member in members])
    copies = _combine(ensemble, [_on_copies(member, shuffles) for member in members])
    targets = job.targets[job.held_out[shuffles.rows]]
    weights = shuffles.weights

    # Any other metric moves in steps, or not at all while a rare class is never predicted.
    target = job.schema.target
    loss = loss_of(target).of
    if target.classes and metric_of(target) != loss_of(target):
        # Under such a metric the default may count votes, whose log loss says little.
        calibration = calibrate(intact, targets, weights)
        intact = calibration(intact)
        copies = calibration(copies)
    intact_loss = loss(intact, targets, weights)

    importance: dict[str, float] = {}
    for index, part in enumerate(shuffles.parts):
        of_part = shuffles.origins[:, 1] == index
        outputs = intact.copy()
        outputs[shuffles.origins[of_part, 0]] = copies[of_part]
        rise = _shrunk(loss(outputs, targets, weights) - intact_loss)
        for place in part:
            importance[job.schema.columns[place].name] = rise / len(part)
    ordered = sorted(importance, key=lambda name: -importance[name])
    return [{"name": name, "importance": importance[name]} for name in ordered]


def _combine(ensemble: Ensemble, by_member: list[Floats]) -> Floats:
    opinions = np.stack(by_member, axis=1)
    floor = ensemble.validation.floor
    if floor is not None:
        opinions = opinions.clip(floor)
    return ensemble.combiner(None).combine(opinions)


def _shrunk(rise: Estimate) -> float:
    """Shrink a rise as far as it may be noise, or the noisiest column would lead a weak table."""
    noise = rise.standard_error()
    if rise.value <= noise:
        return 0.0
    return rise.value - noise**2 / rise.value


def _on_copies(member: FittedMember, shuffles: Shuffles) -> Floats:
    """Return a member's opinions of the shuffled copies."""
    if member.shuffled is not None:
        return member.shuffled
    # An imported member has seen no validation row, so it answers them as it is stored.
    return answer_in_chunks(member.pipeline, Values.concatenate(shuffles.copies))
