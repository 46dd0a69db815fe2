"""The standard error of the default combiner covers the luck that chose it."""

import numpy as np
import pytest

from votary.evaluation.measures import mean_of
from votary.evaluation.metrics import METRICS
from votary.evaluation.outcomes import Outcomes
from votary.training.scoring.luck import winners_luck

OUTCOMES = Outcomes(np.zeros(200))


@pytest.mark.parametrize(("metric", "choose"), [("mae", min), ("f1", max)])
def test_two_errors_cover_the_best_of_equal_scores(metric, choose):
    random = np.random.default_rng(0)
    covered = []
    for _ in range(200):
        losses = random.normal(size=200) + 0.6 * random.normal(size=(10, 200))
        scores = [mean_of(row) for row in losses]
        best = choose(scores, key=lambda score: score.value)
        plain = 2 * best.standard_error()
        widened = plain + winners_luck(scores, METRICS[metric], OUTCOMES)
        covered.append([abs(best.value) <= plain, abs(best.value) <= widened])
    without_luck, with_luck = np.mean(covered, axis=0)
    assert without_luck < 0.94 <= with_luck < 1


def test_a_clear_winner_owes_nothing_to_luck():
    losses = np.random.default_rng(0).normal([[0], [1], [2]], size=(3, 200))
    luck = winners_luck([mean_of(row) for row in losses], METRICS["mae"], OUTCOMES)
    assert luck == pytest.approx(0, abs=1e-12)
