"""The report's numbers, against independent calculations."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

from votary.evaluation.outcomes import Outcomes
from votary.inspection.bands import _class_band
from votary.report import model_tables, opening
from votary.report.model_tables import bars
from votary.report.page import render_report
from votary.report.plots.diagnostics import reliability
from votary.report.reliance import reliance
from votary.report.validation import (
    ValidationResults,
    agreement,
    confusion,
    error_by_agreement,
)


def numbers(grid):
    cells = ([cell.text.replace(",", "") for cell in row.cells] for row in grid.rows)
    return np.array([[float(text or "nan") for text in row] for row in cells])


def test_the_confusion_matrix_is_what_the_service_answers_on_the_validation_rows(moons):
    predictions = moons.ensemble.predict(moons.sample).predictions
    expected = confusion_matrix(moons.ensemble.validation.targets, predictions)
    shown = numbers(confusion(ValidationResults.of(moons)))
    assert np.array_equal(shown[:, :2], expected)
    assert shown[:, 2] == pytest.approx(100 * expected.diagonal() / expected.sum(1), abs=0.05)


def test_the_confusion_matrix_decides_by_cost(costly):
    held = ValidationResults.of(costly)
    flagged = 5 * held.outputs[:, 1] > held.outputs[:, 0]
    assert flagged.sum() > (held.outputs[:, 1] > 0.5).sum()
    assert np.array_equal(numbers(confusion(held))[:, :2], confusion_matrix(held.targets, flagged))


def test_many_classes_are_cut_to_the_commonest_and_no_miss_is_lost(trained):
    labels = np.repeat(np.arange(25), [4] * 5 + [6] * 20)
    table = pl.DataFrame({"x": labels % 20 + 0.5, "y": [f"c{label:02}" for label in labels]})
    held = ValidationResults.of(trained(table, "y"))
    grid = confusion(replace(held, predictions=np.zeros_like(held.predictions)))
    assert [row.name for row in grid.rows] == [f"c{label:02}" for label in range(5, 25)]
    assert numbers(grid)[:, grid.headings.index("any other") - 1].tolist() == [6] * 20
    assert grid.notes == ["The 20 commonest of 25 classes, which hold 120 rows."]


def test_an_error_that_differs_from_the_leaderboards_is_explained(moons):
    held = ValidationResults.of(moons)
    misses = round(model_tables.default_score(moons)["error"] * 150)

    def with_misses(count):
        return replace(held, predictions=held.targets ^ (np.arange(150) < count)).provenance()

    assert with_misses(misses).endswith("as on the leaderboard.")
    assert f"50.0\xa0%, against the leaderboard's {misses / 1.5:.1f}\xa0%" in with_misses(75)


def test_agreement_counts_equal_votes(moons):
    held, votes = ValidationResults.of(moons), moons.ensemble.validation.opinions.argmax(axis=2)
    alike = 100 * np.mean(votes[:, 0] == votes[:, 5])
    assert numbers(agreement(held))[0, 5] == pytest.approx(alike, abs=0.5)
    grid, unanimous = error_by_agreement(held), np.ptp(votes, axis=1) == 0
    assert grid.rows[0].name == "6 of 6"
    assert numbers(grid)[0, 0] == unanimous.sum()
    wrong = votes[unanimous, 0] != held.targets[unanimous]
    assert numbers(grid)[0, 2] == pytest.approx(100 * wrong.mean(), abs=0.05)


def test_regression_groups_hold_every_row_and_all_the_error(houses):
    held = ValidationResults.of(houses)
    rows, _, errors = numbers(error_by_agreement(held)).T
    assert rows.sum() == 200
    squared = np.mean((held.outputs[:, 0] - held.targets) ** 2)
    assert rows @ errors**2 / 200 == pytest.approx(squared, rel=1e-3)


def test_the_calibration_curve_is_scikit_learns():
    random = np.random.default_rng(0)
    stated = np.append(random.random(999), 1)
    happened = random.random(1000) < stated**2
    sizes, said, seen = reliability(stated, happened, np.ones(1000))
    assert np.allclose((seen, said), calibration_curve(happened, stated, n_bins=10))
    assert sizes.sum() == 1000


def test_weights_are_those_in_use(churn):
    for row in model_tables.weights(churn).rows:
        weights = churn.ensemble.combiners[row.name].weights
        expected = ["-"] * 4 if weights is None else [f"{100 * w:.1f}" for w in weights]
        assert [cell.text for cell in row.cells] == expected


def test_costs_and_review_are_reported(costly):
    scores, decisions, review = model_tables.leaderboards(costly)
    assert "Cost" not in scores.headings
    shown = {}
    for grid in (decisions, review):
        line = next(row for row in grid.rows if row.marked)
        shown |= dict(zip(grid.headings[1:], line.cells, strict=True))
    assert shown["Cost"].text == f"{model_tables.default_score(costly)['cost']:.3f}"
    assert shown["Reviewed %"].text == f"{100 * model_tables.default_score(costly)['reviewed']:.1f}"


def test_a_model_with_costs_opens_with_what_it_catches_and_wrongly_flags(costly):
    default, found = model_tables.default_score(costly), opening.flagging(costly)
    assert (found.classes, found.caught) == (["yes"], default["recall"])
    assert (found.caught + 1 - found.wrongly_flagged) / 2 == pytest.approx(
        default["balanced_accuracy"]
    )
    cards = {card.title: card.figures["Caught %"].text for card in opening.cards(costly)}
    caught = f"{100 * found.caught:.1f}"
    assert cards == {"This model": caught, "Flag everyone": "100.0", "Flag no one": "0.0"}
    page = render_report(costly).partition("<body>")[2]
    order = [f"It catches <b>{caught}", "<bdi>yes</bdi></b> costs 5.", "Log loss scores"]
    assert sorted(order, key=page.index) == order
    assert page.index("It catches") < page.index("log loss")


def test_a_wide_table_names_every_column_without_a_line_for_each(trained):
    values = np.random.default_rng(0).normal(size=(40, 120))
    page = render_report(trained(pl.DataFrame(values).with_columns(y=values[:, 7]), "y"))
    assert all(f"<bdi>column_{place}</bdi>" in page for place in range(120))
    assert "The first 30 of 120 columns." in page
    assert "Of the next 85, these move the answers most" in page
    assert page.count("<tr") < 70


def test_a_column_that_moves_decisions_is_shown_though_it_does_not_help(trained):
    random = np.random.default_rng(0)
    table = pl.DataFrame({"x": random.normal(size=300), "idle": random.normal(size=300)})
    table = table.with_columns(foreign=pl.int_range(300) < 9, y=random.random(300) < 0.5)
    table = table.with_columns(y=(pl.col("y") & (pl.col("x") > -1)) | pl.col("foreign"))
    model = trained(table, "y", "linear")
    model.record["importance"] = [{"name": name, "importance": 0.0} for name in table.columns[:3]]

    shown = {row.name: [cell.text for cell in row.cells] for row in reliance(model).rows}
    changed = model.sample[np.arange(300)]
    changed.numbers[:, 2] = 1 - changed.numbers[:, 2]
    before, after = (model.ensemble.predict(rows) for rows in (model.sample, changed))
    flips = np.mean(before.predictions != after.predictions)
    moved = np.abs(before.probabilities - after.probabilities)[:, 0].mean()
    assert flips > 0.1
    assert shown["foreign"] == ["within noise", "", f"{100 * moved:.1f}", f"{100 * flips:.1f}"]


def test_a_slight_importance_is_not_shown_as_none():
    ranked = [{"name": "a", "rise": 0.98}, {"name": "b", "rise": 0.0002}, {"name": "c", "rise": 0}]
    texts = [row.cells[0].text for row in bars(ranked, "rise", "Rise", 3).rows]
    assert texts == ["0.980", "under 0.001", "0.000"]


def test_bands_of_right_probabilities_seldom_look_wrong_and_wrong_ones_do():
    random = np.random.default_rng(0)
    ones = np.ones(40)

    def looks_wrong(stated, true):
        events = (random.random(40) < true) * 1.0
        band = _class_band(stated * ones, Outcomes(events, ones), ones)
        return abs(band.actual_to_expected - 1) > 2 * band.actual_to_expected_se

    for chance in 0.01, 0.1, 0.99:
        assert sum(looks_wrong(chance, chance) for _ in range(100)) <= 7
    assert sum(looks_wrong(0.3, 0.03) for _ in range(100)) >= 90
