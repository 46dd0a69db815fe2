"""Whether a version has learned anything, by the validation rows that it stores."""

from dataclasses import replace

import numpy as np

from votary.ensemble.ensemble import Ensemble
from votary.evaluation.baselines import baseline_for
from votary.evaluation.evidence import Gain, paired_gain
from votary.evaluation.measures import auc
from votary.evaluation.metrics import loss_of
from votary.evaluation.outcomes import Outcomes

# Shuffled labels must pass for skill far less often than noise passes for an ordinary gain. This
# many tries ask for three standard errors.
_TRIES = 17
# A version whose skill is this many margins may have it by luck, and lose it with another seed.
_NEAR_THE_BAR = 2 / 3


def skill(ensemble: Ensemble, outcomes: Outcomes) -> float:
    """Return the members' lead over chance, as a multiple of the margin that noise allows.

    Above 1, the version has learned something. The lead is in the loss or in the ranking of rows,
    whichever is clearer. The members' plain mean is judged, which no fitted combiner flatters.
    """
    outputs = ensemble.validation.opinions.mean(axis=1)
    target = ensemble.schema.target
    baseline = baseline_for(target, outcomes.targets, outcomes.weights)
    loss = loss_of(target).of
    constant = np.broadcast_to(baseline, outputs.shape)
    of_baseline = loss(constant, outcomes.targets, outcomes.weights)
    of_members = loss(outputs, outcomes.targets, outcomes.weights)
    leads = [paired_gain(of_baseline, of_members, outcomes)]

    classes = outcomes.targets
    if not target.classes:  # Values are ranked as scores for being below or above the mean.
        outputs = np.hstack([-outputs, outputs])
        classes = (outcomes.targets > baseline).astype(np.int64)
    area = auc(outputs, classes, outcomes.weights)
    if area is not None:
        ranking = paired_gain(area, 0.5, outcomes)
        error = max(ranking.standard_error, _error_of_chance(replace(outcomes, targets=classes)))
        leads.append(replace(ranking, standard_error=error))
    return max(_in_margins(lead) for lead in leads)


def has_lost_skill(current: float, new: float) -> bool:
    """Say whether a new version shows no skill where the current one does, given their `skill`."""
    return current > 1 and new <= 1 and new < current - _NEAR_THE_BAR


def _in_margins(lead: Gain) -> float:
    margin = lead.margin(_TRIES)
    if margin == 0:
        return np.inf if lead.value > 0 else 0.0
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
