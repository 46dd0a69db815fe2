"""The choice of the default combiner, and the leaderboard in a terminal."""

import numpy as np
import pytest

from tests.samples import customers
from votary.cli.leaderboard import show_leaderboard
from votary.ensemble.combiners import Validation, candidates_for, combiners_for
from votary.schema import Target
from votary.training.scoring.cross_fitting import ValidationDesign
from votary.training.scoring.leaderboard import Leaderboard
from votary.training.scoring.verdict import verdict


def test_a_rule_that_is_no_candidate_may_lead_but_is_not_the_default():
    # The product is the best possible rule for calibrated members with independent evidence.
    random, targets = np.random.default_rng(0), np.arange(60) % 2
    evidence = random.normal(size=(60, 3)) + targets[:, None] - 0.5
    chances = 1 / (1 + np.exp(-evidence))
    validation = Validation(np.stack([1 - chances, chances], axis=2), targets)
    target = Target("y", "classification", (0, 1))
    design = ValidationDesign(np.arange(60) % 5)
    board = Leaderboard(list("abc"), validation, design, target, np.full(2, 0.5))
    assert board.entries[0].name == "product_rule"
    assert board.best("combiner").name in candidates_for("classification")
    why = verdict(board)[2]
    assert "never the default of such a model. Of those, product_rule scores lower" in why


def test_the_whole_leaderboard_has_every_line_in_order(plain, capsys):
    description = plain.describe()
    show_leaderboard(description)
    first_words = [line.split()[0] for line in capsys.readouterr().out.splitlines() if "±" in line]
    assert first_words[1:] == [line["name"] for line in description["leaderboard"]]
    assert len(description["leaderboard"]) == len(combiners_for("classification")) + 3 + 1


@pytest.mark.parametrize("name", ["product_rule", "decision_templates", "dynamic_selection"])
def test_costs_and_review_work_with_the_rules_that_are_no_candidates(costed, unseen, name):
    answer = costed.predict(unseen, name)
    no, yes = answer.probabilities.T
    assert (answer.predictions == "yes").tolist() == (5 * yes > no).tolist()
    assert yes.mean() == pytest.approx((unseen["churn"] == "yes").mean(), abs=0.04)
    assert answer.review.mean() == pytest.approx(0.2, abs=0.1)


def test_a_member_may_still_have_such_a_rules_name(train):
    model = train(customers(), members={"median": "tree"})
    assert model.describe()["members"] == ["median"]


def test_a_vote_that_was_never_wrong_is_not_the_default_for_log_loss():
    targets = np.arange(60) % 2
    validation = Validation(np.stack([0.1 + 0.8 * np.eye(2)[targets]] * 3, axis=1), targets)
    target = Target("y", "classification", (0, 1))
    design = ValidationDesign(np.arange(60) % 5)
    board = Leaderboard(list("abc"), validation, design, target, np.full(2, 0.5))
    assert board.entries[0].answers.outputs.min() == 0
    assert board.best("combiner").answers.outputs.min() > 0
