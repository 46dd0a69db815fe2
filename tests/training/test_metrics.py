"""`--metric` and `--positive`, and verdicts that noise cannot explain."""

import numpy as np
import polars as pl
import pytest

import votary
from tests.samples import customers, houses
from votary.ensemble.combiners import Validation
from votary.ensemble.decisions import Policy
from votary.errors import InputError
from votary.evaluation.baselines import baseline_for
from votary.evaluation.metrics import METRICS
from votary.schema import Target
from votary.training.scoring import weaknesses
from votary.training.scoring.cross_fitting import ValidationDesign
from votary.training.scoring.leaderboard import Leaderboard
from votary.training.scoring.verdict import verdict

OF_CLASSES = [name for name, metric in METRICS.items() if metric.task == "classification"]


def judged(signal, share=0.3, rows=300, metric=None, policy=None, assumed=None):
    """The leaderboard of two members that see the class through noise, and assume its share."""
    random, assumed = np.random.default_rng(0), assumed or share
    targets = (random.random(rows) < share) * 1
    evidence = random.normal(size=(rows, 2)) + signal * (targets[:, None] - 0.5)
    chances = 1 / (1 + np.exp(-max(signal, 0.5) * evidence) * (1 - assumed) / assumed)
    validation = Validation(np.stack([1 - chances, chances], axis=2), targets)
    target = Target("y", "classification", ("ok", "fraud"), positive=1, metric=metric)
    baseline, blocks = baseline_for(target, targets), np.arange(rows) % 2
    return Leaderboard(["a", "b"], validation, ValidationDesign(blocks), target, baseline, policy)


def score_warnings(board):
    return [str(warning) for warning in weaknesses.score_warnings(board)]


@pytest.mark.parametrize("name", OF_CLASSES)
def test_the_metric_orders_the_lines_picks_the_default_and_leads_the_verdict(name):
    board = judged(1.5, metric=name)
    lines, metric = board.scores(None), METRICS[name]
    values = [line[name] for line in lines]
    assert values == sorted(values, reverse=metric.higher_is_better)
    allowed = [entry.name for entry in board.entries if not board.is_barred(entry)]
    first = next(line for line in lines if line["name"] in allowed)
    assert board.best("combiner").name == first["name"]
    assert verdict(board)[0].startswith(f"The model's {metric.wording} is ")
    assert not any("baseline" in warning for warning in score_warnings(board))


@pytest.mark.parametrize("name", OF_CLASSES)
def test_no_metric_finds_a_gain_in_noise(name):
    board = judged(0, metric=name)
    assert verdict(board)[0].startswith("The model is no better than a baseline")
    assert "Do not rely on it" in score_warnings(board)[0]


def test_a_saving_in_cost_is_tested_against_noise():
    policy = Policy(np.array([1.0, 3.0]))
    clear, slight = (verdict(judged(signal, policy=policy))[3] for signal in (1.5, 0.3))
    assert clear.endswith("for flagging no one.")
    assert slight.endswith("so the model saves nothing beyond noise.")


def test_a_class_that_is_never_predicted_draws_advice():
    (warning,) = score_warnings(judged(0.5, share=0.03, rows=4000))
    assert warning.startswith("The default answer never predicts the class 'fraud'")
    assert "`cost='fraud=N'`" in warning
    assert "lower threshold=" in warning


def test_a_metric_that_picks_poor_probabilities_says_so():
    (warning,) = score_warnings(
        judged(1, share=0.1, assumed=0.5, rows=1000, metric="balanced_accuracy")
    )
    assert "which is best by balanced accuracy, cannot be taken at their word" in warning
    assert warning.endswith("ask for combiner=stacking.")


def test_a_model_that_ranks_well_but_flags_few_is_not_written_off():
    warning = score_warnings(judged(0.8, share=0.1, rows=2000, metric="f1"))[0]
    assert "no better than the baseline in F1 score, beyond noise. It does rank rows" in warning


def test_mae_is_set_against_the_median(train):
    table = houses(100).with_columns(pl.col("price") ** 2)
    described = train(table, "price", members="linear", metric="mae").describe()
    (baseline,) = (line for line in described["leaderboard"] if line["kind"] == "baseline")
    assert described["metric"] == "mae"
    assert baseline["mae"] == pytest.approx((table["price"] - table["price"].median()).abs().mean())


def test_the_positive_class_is_the_rarer_unless_it_is_named(plain, train, tmp_path):
    assert (plain.describe()["positive_class"], plain.describe()["metric"]) == ("yes", "log_loss")
    train(customers(100), members="linear", positive="no", metric="f1").save("m", tmp_path)
    described = votary.load("m", models=tmp_path).describe()
    assert (described["positive_class"], described["metric"]) == ("no", "f1")
    assert described["leaderboard"][0]["f1"] > 0.7


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("spend", {"metric": "auc"}, "no metric 'auc' for regression. Choose from 'rmse', 'mae'"),
        ("churn", {"metric": "rmse"}, "no metric 'rmse' for classification"),
        ("churn", {"positive": "maybe"}, "'maybe' is not a class.* Give `positive=` one"),
        ("plan", {"positive": "plus"}, "needs two classes, and the target 'plan' has 3"),
        ("spend", {"positive": 1}, "is a quantity"),
        (
            "churn",
            {"metric": "auc", "validation": customers(50).filter(churn="no")},
            "every validation row is of class 'no'",
        ),
    ],
)
def test_a_bad_choice_is_refused(target, options, message):
    with pytest.raises(InputError, match=message):
        votary.train(customers(50), target, **options)
