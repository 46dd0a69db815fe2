"""Scores without outcomes, against the true scores of the same rows."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import votary
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers, Scorer
from votary.monitoring.estimate import ScoreEstimator
from votary.schema import Values

STORED = sorted(Path(__file__).parents[1].glob("compatibility/format-*/*/1"))


def draw(task, rows, seed=0):
    """Two numbers and a target. Rows are harder to predict where `hard` is above 0."""
    random = np.random.default_rng(seed)
    signal, hard = random.normal(size=(2, rows))
    if task == "values":
        return signal, hard, 3 * signal + random.normal(size=rows) * np.where(hard > 0, 3, 1)
    classes = {"two": 2, "six": 6}[task]
    scores = np.outer(signal, np.linspace(-3, 3, classes)) + random.gumbel(size=(rows, classes))
    return signal, hard, scores.argmax(axis=1)


def answer(model, values):
    prediction = model.ensemble.predict(values)
    outputs = model.ensemble.outputs(values)
    return Answers(outputs, model.ensemble.choose(outputs), prediction.review)


def serve(model, task, rows, seed, harder=False):
    signal, hard, targets = draw(task, rows, seed)
    keep = np.ones(rows, bool)
    if harder:
        keep = hard > 0 if task == "values" else np.abs(signal) < 0.6
    values = Values(np.column_stack([signal, hard]))[keep]
    return answer(model, values), values, Outcomes(targets[keep])


@pytest.fixture(scope="module", params=["two", "six", "values"])
def trained(request):
    task = request.param
    table = pl.DataFrame(dict(zip(["signal", "hard", "y"], draw(task, 3000), strict=True)))
    options = {"task": "regression" if task == "values" else "classification"}
    if task == "two":
        options |= {"cost": {"0": 1, "1": 2}, "review": 0.1}
    model = votary.train(table, "y", members="linear", jobs=1, **options)._stored
    return task, model, ScoreEstimator(model)


def test_every_measure_follows_a_change_of_mix(trained):
    task, model, estimator = trained
    answers, values, outcomes = serve(model, task, 20_000, seed=1, harder=True)
    estimated = estimator.estimate(answers, values)
    true = Scorer.of(model.ensemble).score(answers, outcomes)

    answers, _, outcomes = serve(model, task, 20_000, seed=1)
    usual = Scorer.of(model.ensemble).score(answers, outcomes)

    assert estimated.worse
    assert estimated.score.keys() == true.keys()
    for measure in [name for name in true if not name.endswith("_se")]:
        noise = np.hypot(estimated.score[f"{measure}_se"], true[f"{measure}_se"])
        change = abs(usual[measure] - true[measure])
        assert abs(estimated.score[measure] - true[measure]) < max(3 * noise, change / 3), measure


def test_unchanged_rows_raise_no_alarm_and_harder_ones_do(trained):
    task, model, estimator = trained

    def alarms(harder):
        windows = (serve(model, task, 1000, seed, harder) for seed in range(1, 21))
        return sum(estimator.estimate(answers, values).worse for answers, values, _ in windows)

    assert (alarms(harder=False), alarms(harder=True)) == (0, 20)


def test_a_few_rows_or_a_few_groups_decide_nothing(trained):
    task, model, estimator = trained
    answers, values, _ = serve(model, task, 2000, seed=1, harder=True)
    few_rows = estimator.estimate(answers[:1], values[:1])
    few_groups = estimator.estimate(answers, values, groups=np.arange(len(values)) % 5)
    assert (few_rows.worse, few_groups.worse) == (False, False)
    assert "1 row" in few_rows.too_few
    assert "count as 5" in few_groups.too_few


def test_weights_count_as_copies(trained):
    task, model, estimator = trained
    answers, values, _ = serve(model, task, 2000, seed=1)
    weights = np.where(np.abs(values.numbers).min(axis=1) < 0.3, 5, 1)
    copies = np.repeat(np.arange(len(values)), weights)
    measure = Scorer.of(model.ensemble).judged_by
    weighted = estimator.estimate(answers, values, weights=weights.astype(float)).score
    copied = estimator.estimate(answers[copies], values[copies]).score
    assert weighted[measure] == pytest.approx(copied[measure], rel=0.02)


@pytest.mark.parametrize("trained", ["two"], indirect=True)
def test_the_choices_that_were_served_are_scored(trained):
    task, model, estimator = trained
    answers, _, _ = serve(model, task, 1000, seed=1)
    flagging_no_one = Answers(answers.outputs, np.zeros(1000, np.int64))
    estimated = estimator.estimate(flagging_no_one)
    assert (estimated.score["recall"], estimated.score["precision"]) == (0, None)
    assert estimated.worse


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: "/".join(folder.parts[-3:-1]))
def test_every_stored_format_is_estimated(folder):
    model = votary.load(folder.parent.name, folder.parents[1])._stored
    validation = model.ensemble.validation
    outputs = model.ensemble.combiner(None).combine(validation.opinions[: len(model.sample)])
    answers = Answers(outputs, model.ensemble.choose(outputs))
    estimated = ScoreEstimator(model).estimate(answers, model.sample)
    assert np.isfinite(estimated.score[Scorer.of(model.ensemble).judged_by])
    assert not estimated.worse


def test_copies_of_a_few_rows_raise_no_alarm(trained):
    task, model, estimator = trained
    copies = np.arange(2000) % 20
    for seed in range(1, 9):
        answers, values, _ = serve(model, task, 20, seed)
        assert not estimator.estimate(answers[copies], values[copies]).worse
