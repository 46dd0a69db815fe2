"""What the records that have no outcome could hide, and what they could not."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from votary.evaluation.evidence import MIN_ROWS, Gain
from votary.evaluation.fair_sample import Sampling
from votary.evaluation.formatting import Score
from votary.evaluation.metrics import as_loss
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.assessment.selection import Evidence
from votary.monitoring.scores import is_worse
from votary.support.arrays import Floats

_AGES = 4  # The youngest records have few outcomes yet, and would water down the older ones'.
_HARMLESS_EXCESS = 0.05  # A class may be this much commoner than foreseen, in standard deviations.
_LIKE_SHARE = 0.8  # A share of outcomes is as usual if it is this much of the earlier records'.
_LOOKS = 4


def is_worse_at_best(
    context: Context, served: Score, outcomes: Outcomes, promised: Score, labelled_share: float
) -> bool:
    """Say whether the loss is above validation's even if every other answer proves perfect.

    That holds however the labelled rows were chosen. A measure of ranks has no such bound.
    """
    measure = context.report.judged_by
    loss = served[measure]
    is_loss = as_loss(measure, 1.0) > 0
    if not is_loss or loss is None or loss <= 0 or outcomes.effective_size() < MIN_ROWS:
        return False
    costs = context.scorer.costs
    if costs is not None and costs.min() < 0:  # Other answers could earn back any loss.
        return False
    scale = math.sqrt(labelled_share) if measure == "rmse" else labelled_share
    share_error = loss * math.sqrt((1 - labelled_share) / outcomes.effective_size())
    error = math.hypot(served[f"{measure}_se"] or 0.0, share_error)
    at_best = {measure: scale * loss, f"{measure}_se": scale * error}
    return is_worse(at_best, outcomes, promised, context.validation, measure)


def by_age(records: Sample) -> Iterator[Sample]:
    """Yield some records in a few parts, oldest first."""
    for places in np.array_split(np.arange(len(records)), _AGES):
        yield records[places]


def has_too_many_of_a_class(
    context: Context, outcomes: Outcomes, labelled_share: float, foreseen: Floats
) -> bool:
    """Say whether the known outcomes alone have more of a class than all the records should.

    `foreseen` is the mean of all their probabilities. A model may have understated a class in
    validation too, so the class's share there must also be exceeded.
    """
    records = outcomes.effective_size() / labelled_share
    if not outcomes.are_classes or records < MIN_ROWS:
        return False
    validation = context.model.validation_outcomes
    noise = math.sqrt(1 / records + 1 / validation.effective_size())
    for index, probability in enumerate(foreseen):
        known = labelled_share * np.mean(outcomes.targets == index)
        usual = max(probability, np.mean(validation.targets == index))
        middle = (known + usual) / 2
        spread = math.sqrt(middle * (1 - middle))
        excess = Gain(known - usual, spread * noise)
        if excess.surely_exceeds(_HARMLESS_EXCESS * spread, tries=_LOOKS * len(foreseen)):
            return True
    return False


def as_foreseen(sampling: Sampling, sample: Sample, outcomes: Outcomes) -> Outcomes | None:
    """Weigh the outcomes as if the missing ones brought the whole as near the answers as can be.

    A missing outcome is taken to be like the known ones of its class or, for a value, like those
    on its side of their predictions. Return None if all the known values are on one side.
    """
    others = sampling.outputs[~sampling.is_labelled]
    missing = sampling.unlabelled_weight * len(others)
    misses = sample.misses
    if outcomes.are_classes:
        kinds = outcomes.targets
        foreseen = missing * others.mean(axis=0) - misses.sum(axis=0)
        wanted = np.append(np.maximum(foreseen, 0), 0)  # The last is for a class that is unknown.
        shares = wanted / wanted.sum()
    else:
        kinds = (misses[:, 0] > 0).astype(np.int64)
        if kinds.all() or not kinds.any():
            return None
        low, high = np.bincount(kinds, misses[:, 0]) / np.bincount(kinds)
        high_share = np.clip((-misses.sum() / missing - low) / (high - low), 0, 1)
        shares = np.array([1 - high_share, high_share])
    weights = 1 + missing * shares[kinds] / np.bincount(kinds)[kinds]
    if outcomes.weights is not None:
        weights *= outcomes.weights
    return replace(outcomes, weights=weights)


def departs_anew(context: Context, evidence: Evidence, sample: Sample) -> bool:
    """Say whether the outcomes depart from the answers as those of earlier records did not.

    If about as many outcomes came then, the way in which they are reported cannot be the cause.
    """
    everything = evidence.history.made_between(None, int(sample.times[0]))
    labelled = everything.count_labelled()
    if labelled < MIN_ROWS:
        return False
    if evidence.labelled_share < _LIKE_SHARE * labelled / everything.count_made():
        return False
    earlier = context.reader.read(everything.labelled(context.share_to_sample(labelled)))
    if earlier is None:
        return False
    earlier = earlier[earlier.has_answer & earlier.labels.has_target]
    if len(earlier) < MIN_ROWS:
        return False
    misses = sample.misses
    output = np.abs(misses.mean(axis=0)).argmax()
    now = misses[:, output]
    before = earlier.misses[:, output]
    error = math.sqrt(now.var() / len(now) + before.var() / len(before))
    return Gain(abs(now.mean()) - abs(before.mean()), error).surely_exceeds(tries=_LOOKS)
