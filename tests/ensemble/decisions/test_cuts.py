"""Tuned cuts, on classes whose true probabilities are known."""

import numpy as np
import polars as pl
import pytest

import votary
from votary.ensemble.decisions import TUNED_METRICS, Policy, fit_rule
from votary.evaluation.metrics import metric_of
from votary.schema import Target


def draw(rows, shares, seed):
    """Return probabilities that are far too timid, and the classes."""
    random = np.random.default_rng(seed)
    targets = random.choice(len(shares), rows, p=shares)
    evidence = random.normal(size=(rows, len(shares))) + np.eye(len(shares))[targets]
    timid = np.sqrt(np.exp(evidence) * shares)
    return timid / timid.sum(axis=1, keepdims=True), targets


def scorer(metric, probabilities, targets, positive=None):
    classes = tuple(range(probabilities.shape[1]))
    measure = metric_of(Target("y", "classification", classes, positive=positive, metric=metric))

    def score(choices):
        value = measure.estimate(probabilities, targets, choices=choices).value
        return value if measure.higher_is_better else 1 - value

    return score


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("metric", TUNED_METRICS)
def test_the_cut_of_two_classes_is_nearly_the_best_in_hindsight(metric, positive):
    shares = [0.94, 0.06]
    rule = fit_rule(Policy(tuned_for=metric, positive=positive), *draw(2000, shares, seed=0))
    outputs, targets = draw(20_000, shares, seed=1)
    score = scorer(metric, outputs, targets, positive)
    best = max(score((outputs[:, 1] > cut) * 1) for cut in np.linspace(0.05, 0.7, 40))
    assert score(rule.cut.choose(rule.calibrated(outputs))) > 0.97 * best


@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy"])
def test_the_cut_of_more_classes_beats_the_most_probable(metric):
    shares = [0.88, 0.08, 0.04]
    rule = fit_rule(Policy(tuned_for=metric), *draw(2000, shares, seed=0))
    outputs, targets = draw(20_000, shares, seed=1)
    score = scorer(metric, outputs, targets)
    assert score(rule.cut.choose(rule.calibrated(outputs))) > 1.1 * score(outputs.argmax(axis=1))


def test_the_share_for_review_goes_by_weight():
    outputs, targets = draw(2000, [0.7, 0.3], seed=0)
    weights = np.where(outputs.max(axis=1) > 0.7, 20.0, 1.0)
    policy = Policy(review=0.2)
    flagged = fit_rule(policy, outputs, targets, weights).review(policy, outputs)
    assert np.average(flagged, weights=weights) == pytest.approx(0.2, abs=0.005)


def rare(rows, seed):
    outputs, targets = draw(rows, [0.93, 0.07], seed)
    return pl.DataFrame({"sign": np.log(outputs[:, 1] / outputs[:, 0]), "fraud": targets})


def test_a_model_for_f1_is_stored_served_and_scored_with_its_cut(tmp_path):
    new = rare(3000, seed=1)
    options = {"members": "linear,tree", "metric": "f1", "test": new, "jobs": 1}
    votary.train(rare(1000, seed=0), "fraud", **options).save("fraud", tmp_path)
    model = votary.load("fraud", tmp_path)
    described = model.describe()
    answer = model.predict(new)
    assert 0.05 < described["threshold"] < 0.3
    assert np.array_equal(answer.predictions, answer.probabilities[:, 1] >= described["threshold"])
    assert model.predict(new, threshold=0.5).predictions.sum() < answer.predictions.sum() / 3

    in_training = {line["name"]: line["test_f1"] for line in described["leaderboard"]}
    evaluated = {line["name"]: line["f1"] for line in model.evaluate(new)["leaderboard"]}
    assert evaluated == pytest.approx({name: in_training[name] for name in evaluated})
    assert evaluated[answer.combiner] > 0.3
