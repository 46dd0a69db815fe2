"""Quick runs of the simulations in benchmarks/rollouts.py, which count both kinds of mistake."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import rollouts
from votary.evaluation.evidence import Gain, tries_of_repeated_looks


@pytest.mark.parametrize("rows", [100, 1000, 5000, 1_000_000])
def test_the_margin_is_that_of_the_published_confidence_sequence(rows):
    r = (-2 * np.log(0.05) + np.log(1 - 2 * np.log(0.05))) / 1000
    half_width = np.sqrt(2 * (rows * r + 1) / (rows**2 * r) * np.log(np.sqrt(rows * r + 1) / 0.05))
    assert Gain(0, rows**-0.5).margin(tries_of_repeated_looks(rows)) == pytest.approx(half_width)


@pytest.mark.parametrize("name", [name for name, (tie, _) in rollouts.TIES.items() if tie.has_ids])
def test_equal_versions_stay_undecided(name):
    tie, _ = rollouts.TIES[name]
    assert tie.verdicts(runs=10)["undecided"] >= 9


def test_a_better_version_wins_although_outcomes_are_late():
    better = replace(rollouts.Tie(delays=(8, 1)), advantage=1)
    verdicts = better.verdicts(runs=10)
    assert (verdicts["better"] >= 8, verdicts["worse"]) == (True, 0)


def test_a_gap_of_five_percent_is_decided_either_way_within_5000_outcomes():
    targets, own_error = np.random.default_rng(0).normal(size=(2, 50_000))
    gap = rollouts.Gap("regression", 0.33 * own_error[:, None], np.zeros((50_000, 1)), targets)
    for race, verdict in ((gap, "better"), (gap.reversed(), "worse")):
        assert Counter(lead for lead, _ in race.verdicts(runs=10)) == {verdict: 10}


@pytest.mark.parametrize("name", rollouts.MISLEADING)
def test_outcomes_of_only_the_approved_loans_decide_nothing(name):
    traffic = rollouts.MISLEADING[name].draw(np.random.default_rng(0))
    standing = traffic.standing(rollouts.RECORDS)
    assert standing.contest.gain.value * traffic.true_gain < 0  # The known outcomes mislead.
    assert standing.lead == "undecided"
    assert "with no outcome could reverse the result" in standing.contest.doubt


@pytest.mark.parametrize("name", rollouts.HARMLESS)
def test_outcomes_that_are_lost_by_chance_do_not_stop_a_decision(name):
    assert rollouts.HARMLESS[name].verdicts(runs=3) == {"right": 3}


def test_an_import_wins_on_new_rows_and_not_on_those_that_it_knows():
    assert rollouts.Import(0, (0.55, 0)).verdicts(runs=5)["better"] >= 4
    traffic = rollouts.Import(0.5, (0, 0.55)).draw(np.random.default_rng(0))
    assert "far better on these rows" in traffic.standing(2000).contest.doubt


def test_nor_on_a_tenth_of_them_with_no_validation_rows_to_go_by():
    assert (
        rollouts.Import(0.1, (0, 0.55), rival_knows_validation=True).verdicts(runs=3)["better"] == 0
    )
