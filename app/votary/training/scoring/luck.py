"""How far the best of several scores is flattered by having been chosen for that."""

from collections.abc import Sequence

import numpy as np

from votary.evaluation.measures import Estimate
from votary.evaluation.metrics import Metric
from votary.evaluation.outcomes import Outcomes

_DRAWS = 2000


def winners_luck(scores: Sequence[Estimate], metric: Metric, outcomes: Outcomes) -> float:
    """Estimate the noise that favours whichever score wins, by a parametric bootstrap."""
    influences = np.stack([outcomes.by_group(score.influences) for score in scores])
    covariance = influences @ influences.T
    random = np.random.default_rng(0)
    noise = random.multivariate_normal(
        np.zeros(len(scores)), covariance, _DRAWS, check_valid="ignore", method="eigh"
    )
    noise -= noise.mean(axis=0)
    values = np.array([score.value for score in scores])
    merits = values if metric.higher_is_better else -values
    winners = np.argmax(merits + noise, axis=1)
    return float(noise[np.arange(_DRAWS), winners].mean())
