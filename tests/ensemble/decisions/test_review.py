import numpy as np
import pytest

from votary.ensemble.combiners import Validation, one_member
from votary.ensemble.decisions import Policy, fit_rule
from votary.training.scoring.cross_fitting import ValidationDesign, cross_fit


def test_the_riskiest_share_of_new_rows_is_marked(costed, unseen):
    result = costed.predict(unseen)
    no, yes = result.probabilities.T
    risks = np.minimum(no, 5 * yes)
    assert risks[result.review].min() > risks[~result.review].max()
    assert result.review.mean() == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("combiner", ["stacking", "accuracy_weighting"])
def test_a_flag_does_not_depend_on_the_batch(costed, costed_client, unseen, combiner):
    rows = unseen.head(30).to_dicts()
    together = costed.predict(unseen, combiner).review[:30].tolist()
    answers = [
        costed_client.post(f"/predict?combiner={combiner}", json={"instances": [row]}).json()
        for row in rows
    ]
    assert [answer["review"] for answer in answers] == [[flag] for flag in together]
    assert set(together) == {False, True}


def test_review_alone_changes_no_answer(train, plain, unseen):
    model = train(review=0.3)
    for name in plain.describe()["combiners"]:
        before, after = plain.predict(unseen, name), model.predict(unseen, name)
        np.testing.assert_array_equal(after.probabilities, before.probabilities)
        np.testing.assert_array_equal(after.predictions, before.predictions)
    result = model.predict(unseen)
    sureness = result.probabilities.max(axis=1)
    assert sureness[result.review].max() < sureness[~result.review].min()
    best = model.describe()["leaderboard"][0]
    assert best["kept_cost"] == best["kept_error"] < best["error"]


@pytest.mark.parametrize(
    ("doubts", "share", "marked"),
    [
        (np.arange(10) / 100, 0.2, 2),
        (np.arange(10) / 100, 0.99, 9),
        (np.arange(10) / 100, 0.01, 0),
        ([0] * 9 + [0.4], 0.3, 1),
        ([0] * 5 + [0.2] * 4 + [0.4], 0.4, 5),
        ([0.3 + 1e-16] * 2 + [0.3] * 8, 0.2, 0),  # Equal but for rounding.
    ],
)
def test_rows_of_equal_risk_go_together_and_the_share_is_the_nearest(doubts, share, marked):
    outputs, policy = np.column_stack([doubts, 1 - np.array(doubts)]), Policy(review=share)
    rule = fit_rule(policy, outputs, np.ones(10, dtype=np.int64))
    assert rule.review(policy, outputs).sum() == marked


def test_a_block_is_scored_by_a_rule_that_never_saw_its_labels():
    random = np.random.default_rng(0)
    opinions, blocks = random.dirichlet([1, 1], (90, 1)), np.arange(90) % 3
    targets, policy = opinions[:, 0].argmax(axis=1), Policy(np.array([1.0, 5.0]), 0.2)
    before, after = (
        cross_fit(one_member(0), policy, Validation(opinions, labels), ValidationDesign(blocks))
        for labels in (targets, np.where(blocks == 0, 1 - targets, targets))
    )
    np.testing.assert_array_equal(before.outputs[blocks == 0], after.outputs[blocks == 0])
    np.testing.assert_array_equal(before.review[blocks == 0], after.review[blocks == 0])
    assert not np.allclose(before.outputs[blocks == 1], after.outputs[blocks == 1])
