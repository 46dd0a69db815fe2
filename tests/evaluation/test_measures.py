import numpy as np
import pytest
from sklearn import metrics

from votary.evaluation.measures import MEASURES

REFERENCES = {
    "error": lambda p, y: metrics.zero_one_loss(y, p.argmax(axis=1)),
    "log_loss": lambda p, y: metrics.log_loss(y, p),
    "balanced_accuracy": lambda p, y: metrics.balanced_accuracy_score(y, p.argmax(axis=1)),
    "auc": lambda p, y: metrics.roc_auc_score(y, p, multi_class="ovr"),
    "rmse": lambda p, y: metrics.root_mean_squared_error(y, p),
    "mae": lambda p, y: metrics.mean_absolute_error(y, p),
    "r2": lambda p, y: metrics.r2_score(y, p),
}


def draw(task, random, rows=400):
    if task == "regression":
        targets = random.normal(size=rows)
        return (targets + random.normal(0.1, 0.5, rows))[:, None], targets
    targets = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    scores = random.integers(1, 5, (rows, 3)) + 1.5 * np.eye(3)[targets]  # With many ties.
    return scores / scores.sum(axis=1, keepdims=True), targets


@pytest.mark.parametrize(("task", "name"), [(t, name) for t in MEASURES for name in MEASURES[t]])
def test_the_value_is_scikit_learns_and_the_standard_error_is_the_real_spread(task, name):
    random, measure = np.random.default_rng(0), MEASURES[task][name]
    sample = draw(task, random)
    assert measure(*sample).value == pytest.approx(REFERENCES[name](*sample))
    estimates = [measure(*draw(task, random)) for _ in range(400)]
    claimed = np.mean([estimate.standard_error() for estimate in estimates])
    assert claimed == pytest.approx(np.std([estimate.value for estimate in estimates]), rel=0.1)


def test_copies_within_a_group_add_no_certainty():
    outputs, targets = draw("regression", np.random.default_rng(0))
    groups, mae = np.repeat(np.arange(400), 4), MEASURES["regression"]["mae"]
    copied = mae(outputs[groups], targets[groups]).standard_error(groups)
    assert copied == pytest.approx(mae(outputs, targets).standard_error())
