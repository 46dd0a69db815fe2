"""Whether a version has learned anything, by the validation rows that it stores."""

from dataclasses import dataclass, replace

import numpy as np

from votary.ensemble.ensemble import Ensemble
from votary.evaluation.baselines import baseline_for, for_each_row
from votary.evaluation.evidence import Gain, paired_gain
from votary.evaluation.measures import auc
from votary.evaluation.metrics import loss_of
from votary.evaluation.outcomes import Outcomes

# Shuffled labels must pass for skill far less often than noise passes for an ordinary gain. This
# many tries ask for three standard errors.
_TRIES = 17
# A version whose skill is this many margins may have it by luck, and lose it with another seed.
_NEAR_THE_BAR = 2 / 3
# Each row helps to predict the others' folds, so noise spreads further than its standard errors
# say, and now and then reaches this many margins.
_REACH_OF_LUCK = 1.5
_CERTAIN = 1e6  # The margins of a lead with no noise. JSON has no infinity.


@dataclass(frozen=True)
class Skill:
    """The members' lead over chance."""

    margins: float  # As a multiple of what noise allows, in the loss or the ranking of rows.
    ranking: float  # The AUC, less a half.

    @property
    def is_shown(self) -> bool:
        return self.margins > 1


def skill(ensemble: Ensemble, outcomes: Outcomes) -> Skill:
    """Measure the skill of the members' plain mean, which no fitted combiner flatters."""
    outputs = ensemble.validation.opinions.mean(axis=1)
    target = ensemble.schema.target
    exposures = ensemble.validation.exposures
    baseline = baseline_for(target, outcomes.targets, outcomes.weights, exposures)
    loss = loss_of(target).of
    constant = for_each_row(baseline, len(outputs), exposures)
    of_baseline = loss(constant, outcomes.targets, outcomes.weights)
    of_members = loss(outputs, outcomes.targets, outcomes.weights)
    loss_lead = paired_gain(of_baseline, of_members, outcomes)

    classes = outcomes.targets
    if not target.classes:  # Values are ranked as scores for being below or above the mean.
        if exposures is not None:  # It takes no skill to rank by the exposure.
            outputs = outputs / exposures[:, None]
        outputs = np.hstack([-outputs, outputs])
        classes = (outcomes.targets > constant[:, 0]).astype(np.int64)
    area = auc(outputs, classes, outcomes.weights)
    if area is None:
        return Skill(_in_margins(loss_lead), ranking=0.0)
    ranking = paired_gain(area, 0.5, outcomes)
    error = max(ranking.standard_error, _error_of_chance(replace(outcomes, targets=classes)))
    ranking = replace(ranking, standard_error=error)
    return Skill(max(_in_margins(loss_lead), _in_margins(ranking)), ranking.value)


def has_lost_skill(current: Skill, new: Skill) -> bool:
    """Say whether a new version shows no skill where the current one does."""
    if not current.is_shown or new.margins >= current.margins - _NEAR_THE_BAR:
        return False
    is_far_weaker = new.ranking < current.ranking / 2
    return new.margins <= (_REACH_OF_LUCK if is_far_weaker else 1)


def _in_margins(lead: Gain) -> float:
    margin = lead.margin(_TRIES)
    if margin == 0:
        return _CERTAIN if lead.value > 0 else 0.0
    return lead.value / margin


def _error_of_chance(outcomes: Outcomes) -> float:
    """Return the standard error of an AUC under random labels (Mann and Whitney, 1947).

    The AUC's own standard error is far too small when a class of a few rows ranks well by luck.
    """
    labels = np.unique(outcomes.targets)
    variances = []
    for label in labels:
        inside = outcomes[outcomes.targets == label].effective_size()
        outside = outcomes[outcomes.targets != label].effective_size()
        variances.append((inside + outside + 1) / (12 * inside * outside))
    # The areas of two classes are one and the same.
    independent = max(len(labels) - 1, 1)
    return float(np.sqrt(np.mean(variances) / independent))
