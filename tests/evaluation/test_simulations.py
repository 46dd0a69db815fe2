"""Quick runs of the simulations in benchmarks/judgements.py, which count both kinds of mistake."""

import numpy as np
import pytest

from benchmarks import judgements
from votary.evaluation.metrics import METRICS
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers, Scorer


def test_the_gate_stops_a_worse_version_at_any_size_and_passes_a_better_one():
    targets, own_error = np.random.default_rng(0).normal(size=(2, 50_000))
    better, worse = (
        Answers(spread * own_error[:, None], np.zeros(50_000, int)) for spread in (0, 0.33)
    )
    rivals = judgements.Rivals(Scorer(METRICS["rmse"]), better, worse, Outcomes(targets))
    assert 0.05 <= rivals.gap < 0.06
    for rows in (30, 40, 100, 300):
        wrongly, _ = rivals.promotions(rows, runs=200)
        assert wrongly < 0.05
    _, rightly = rivals.promotions(1000, runs=200)
    assert rightly > 0.9


@pytest.mark.parametrize("name", [name for name, tie in judgements.TIES.items() if tie.is_named])
def test_equal_versions_are_seldom_called_different(name):
    assert judgements.TIES[name].false_differences(runs=600) <= 0.065


def test_people_count_once_even_if_no_column_names_them():
    tie = judgements.Tie(people=60, visits=5, is_named=False)
    assert tie.false_differences(runs=40) <= 0.1


@pytest.mark.parametrize(
    "name", ["New people, with no such column", "Later rows, after a jump half way"]
)
def test_the_stated_score_holds_in_use(name):
    assert abs(judgements.USES[name](np.random.default_rng(0)).miss()) <= 2


@pytest.mark.parametrize(
    ("name", "count"), list(zip(judgements.CHANGES, [0, 0, 2, 2], strict=True))
)
def test_only_a_harmful_retraining_is_held_back(name, count):
    assert judgements.held_back(judgements.CHANGES[name], runs=2) == count


@pytest.mark.parametrize("name", judgements.FAIR)
def test_a_fair_sample_of_outcomes_passes(name):
    assert judgements.FAIR[name].called_unfair(runs=100) <= 0.04


@pytest.mark.parametrize("name", judgements.UNFAIR)
def test_an_unfair_sample_of_outcomes_does_not(name):
    assert judgements.UNFAIR[name].called_unfair(runs=100) >= 0.95
