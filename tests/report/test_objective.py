"""The report follows what training was asked for: weights, a positive class, a metric."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix

from tests.samples import customers
from votary.report import model_tables, opening
from votary.report.page import render_report
from votary.report.plots.diagnostics import reliability
from votary.report.plots.predictors import background
from votary.report.validation import ValidationResults, confusion


@pytest.fixture(scope="module")
def model(trained):
    """Premium customers weigh twenty times as much as the others."""
    table = customers().with_columns(size=1 + 19 * (pl.col("plan") == "premium"))
    options = {"weight": "size", "positive": "no", "metric": "auc", "decreasing": ["spend"]}
    return trained(table, "churn", {"linear": {}, "boosting": {"max_iter": 20}}, **options)


def test_mistakes_count_by_weight(model):
    held, weights = ValidationResults.of(model), model.ensemble.validation.weights
    assert held.error() == pytest.approx(weights @ (held.predictions != held.targets) / 200)
    expected = confusion_matrix(held.targets, held.predictions, sample_weight=weights)
    shown = [[int(cell.text) for cell in row.cells[:2]] for row in confusion(held).rows]
    assert np.array_equal(shown, expected.round())


def test_a_heavy_row_moves_the_calibration_curve_and_makes_it_less_sure():
    bands = reliability(np.array([0.5, 0.54]), np.array([True, False]), np.array([3.0, 1]))
    assert np.ravel(bands) == pytest.approx([16 / 10, 0.51, 0.75])


def test_pictures_average_over_rows_by_weight(model):
    plans = background(model, axes=1).numbers[:, 1]
    assert np.mean(plans == model.ensemble.schema.columns[1].categories.index("premium")) > 0.75


def test_the_page_says_what_was_asked_for(model):
    assert list(opening.cards(model)[0].figures) == ["Error %", "AUC"]
    assert model_tables.leaderboards(model)[0].headings[-1] == "AUC range"
    page = " ".join(render_report(model).split())
    for words in (
        "The positive class is <b><bdi>no</bdi>",
        "Rows count by their <b><bdi>size</bdi>",
        "Best first, by AUC",
        "probability given to no",
        "Probability of churn = no,",
        "<bdi>spend</bdi></b> never raises the probability of <bdi>no</bdi>",
    ):
        assert words in page
