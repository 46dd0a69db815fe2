import numpy as np
import pytest
from sklearn import metrics

from votary.evaluation.measures import MEASURES
from votary.evaluation.metrics import METRICS, estimate_all, metric_of
from votary.schema import Target

REFERENCES = {
    "error": lambda p, y, **w: metrics.zero_one_loss(y, p.argmax(axis=1), **w),
    "log_loss": lambda p, y, **w: metrics.log_loss(y, p, **w),
    "balanced_accuracy": lambda p, y, **w: metrics.balanced_accuracy_score(y, p.argmax(1), **w),
    "f1": lambda p, y, **w: metrics.f1_score(y, p.argmax(axis=1), average="macro", **w),
    "auc": lambda p, y, **w: metrics.roc_auc_score(y, p, multi_class="ovr", **w),
    "average_precision": lambda p, y, **w: metrics.average_precision_score(y, p, **w),
    "rmse": lambda p, y, **w: metrics.root_mean_squared_error(y, p, **w),
    "mae": lambda p, y, **w: metrics.mean_absolute_error(y, p, **w),
    "r2": lambda p, y, **w: metrics.r2_score(y, p, **w),
}


def draw(task, random, rows=400):
    if task == "regression":
        targets = random.normal(size=rows)
        return (targets + random.normal(0.1, 0.5, rows))[:, None], targets
    targets = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    scores = random.integers(1, 5, (rows, 3)) + 1.5 * np.eye(3)[targets]  # With many ties.
    return scores / scores.sum(axis=1, keepdims=True), targets


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", REFERENCES)
def test_the_value_is_scikit_learns_and_the_standard_error_is_the_real_spread(name, weighted):
    task = "regression" if name in MEASURES["regression"] else "classification"
    random, measure = np.random.default_rng(0), MEASURES[task].get(name) or METRICS[name].measure

    def sample():
        outputs, targets = draw(task, random, rows=800)
        return (
            outputs,
            targets,
            random.exponential(9, 800) * (1 + (targets > 0)) if weighted else None,
        )

    outputs, targets, weights = sample()
    expected = REFERENCES[name](outputs, targets, sample_weight=weights)
    assert measure(outputs, targets, weights).value == pytest.approx(expected)
    estimates = [measure(*sample()) for _ in range(400)]
    claimed = np.mean([estimate.standard_error() for estimate in estimates])
    assert claimed == pytest.approx(np.std([estimate.value for estimate in estimates]), rel=0.1)


@pytest.mark.parametrize("positive", [0, 1])
def test_two_classes_are_judged_by_the_positive_one_and_by_the_choices_made(positive):
    random = np.random.default_rng(0)
    targets = (random.random(300) < 0.2) * 1
    chances = 0.6 * random.random(300) + 0.3 * targets
    outputs, choices = np.column_stack([1 - chances, chances]), (chances > 0.3) * 1

    def score(name):
        target = Target("y", "classification", (0, 1), positive=positive, metric=name)
        return estimate_all(metric_of(target), outputs, targets, choices=choices)[name].value

    assert score("f1") == pytest.approx(metrics.f1_score(targets, choices, pos_label=positive))
    assert score("average_precision") == pytest.approx(
        metrics.average_precision_score(targets == positive, outputs[:, positive])
    )


def test_copies_within_a_group_add_no_certainty():
    outputs, targets = draw("regression", np.random.default_rng(0))
    groups, mae = np.repeat(np.arange(400), 4), MEASURES["regression"]["mae"]
    copied = mae(outputs[groups], targets[groups]).standard_error(groups)
    assert copied == pytest.approx(mae(outputs, targets).standard_error())
