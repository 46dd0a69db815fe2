"""Quantiles: their shares, their order, and every way in which they are asked for."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import votary
from tests.ensemble.test_graph import holds_only_data
from tests.objectives.conftest import LEVELS, QUICK, demand, monitored
from tests.samples import customers, policies
from votary.batch.columns import answer_columns
from votary.ensemble.combiners import Validation, one_member
from votary.ensemble.decisions import fit_quantiles
from votary.errors import InputError
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers
from votary.inspection.changes import Contract, Effect, find_changes
from votary.monitoring.quantile_shares import find_shares_off
from votary.objectives import POISSON
from votary.options import ReadOptions, TrainOptions
from votary.tables import read_table
from votary.training.objective import for_quantity
from votary.workflows.compare import compare
from votary.workflows.pairs import Pair
from votary.workflows.trial import TableTrial

NEW = demand(10_000, seed=1)


@pytest.fixture(scope="module")
def model(objective_models):
    return votary.load("sales", objective_models)


def test_shares_hold_in_each_fifth_and_where_only_the_spread_differs(model):
    answer = model.predict(NEW)
    assert list(answer.quantiles) == ["0.1", "0.5", "0.9"]
    fifths = np.array_split(answer.predictions.argsort(), 5)
    for level, values in answer.quantiles.items():
        is_below = NEW["sales"].to_numpy() <= values
        for rows in (*fifths, NEW["promotion"] == "yes"):
            assert is_below[rows].mean() == pytest.approx(float(level), abs=0.05)


@pytest.mark.parametrize("monotone", [False, True])
def test_with_enough_rows_the_stack_alone_holds_each_fifth_within_three_points(monotone):
    random = np.random.default_rng(0)
    expected = random.lognormal(3, 1, 30_000)
    truth = expected + np.sqrt(expected) * (random.gamma(2, size=30_000) - 2)
    rows = Validation(expected[:, None, None], truth, monotone=monotone, levels=tuple(LEVELS))
    rows = replace(rows, quantile_opinions=np.empty((30_000, 0)))
    stack = fit_quantiles(one_member(0)(rows), rows[np.arange(10_000)])
    is_below = truth[:, None] <= stack(expected[:, None], rows.quantile_opinions)
    for fifth in np.array_split(10_000 + expected[10_000:].argsort(), 5):
        np.testing.assert_allclose(is_below[fifth].mean(axis=0), LEVELS, atol=0.03)


def stack_on(means, targets, levels):
    """Fit quantiles on the true means, and return the function from any means to quantiles."""
    rows = Validation(means[:, None, None], targets, 1e-6, objective=POISSON, levels=levels)
    rows = replace(rows, quantile_opinions=np.empty((len(means), 0)))
    stack = fit_quantiles(one_member(0)(rows), rows)
    return lambda new: stack(new[:, None], np.empty((len(new), 0)))


@pytest.mark.parametrize(("typical", "pack"), [(0.1, 1), (2, 1), (2, 6)])
def test_the_quantiles_of_counts_are_whole_and_mostly_the_true_ones(typical, pack):
    random = np.random.default_rng(0)
    means = typical * random.lognormal(0, 0.8, 6000)
    given = stack_on(pack * means, pack * random.poisson(means) * 1.0, (0.1, 0.5, 0.9))
    quantiles = given(pack * means) / pack
    truth = stats.poisson.ppf(LEVELS, means[:, None])
    np.testing.assert_array_equal(quantiles, quantiles.round())
    assert np.mean(quantiles == truth, axis=0).min() > 0.8
    np.testing.assert_allclose(quantiles.mean(axis=0), truth.mean(axis=0), rtol=0.05, atol=0.05)


def test_a_quantile_is_zero_where_the_amount_is_zero_often_enough():
    random = np.random.default_rng(0)
    rates = random.uniform(0.02, 0.4, 6000)
    given = stack_on(1800 * rates, random.gamma(2 * random.poisson(rates), 900), (0.5, 0.9, 0.99))
    # A claim comes to one policy in ten at a rate of 0.105, and to one in a hundred at 0.01.
    quantiles = given(1800 * np.array([1e-5, 0.05, 0.2, 0.4]))
    assert (quantiles > 0).tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 1], [0, 1, 1]]


def test_quantiles_never_cross_under_any_combiner_or_weights(model):
    wild = NEW[:300].with_columns(pl.col("visits") * np.random.default_rng(0).normal(0, 9, 300))
    ways = [{"combiner": name} for name in model.describe()["combiners"]]
    for way in [*ways, {"weights": {"linear": 1}}, {"detail": "members"}]:
        quantiles = np.array(list(model.predict(wild, **way).quantiles.values()))
        assert np.all(np.diff(quantiles, axis=0) >= 0)
        assert quantiles.min() >= 0
    assert all(map(holds_only_data, model._stored.ensemble.graph().steps()))


def test_predictions_are_unchanged_and_quantiles_keep_to_constraints():
    options = {"members": {"linear": {}, "lightgbm": QUICK}, "increasing": "visits", "jobs": 1}
    options["validation"] = demand(300, seed=2)
    rising = pl.DataFrame({"visits": np.linspace(-50, 200, 2000), "promotion": "yes"})
    answer = votary.train(demand(300), "sales", quantile=[0.05, 0.9], **options).predict(rising)
    plain = votary.train(demand(300), "sales", **options).predict(rising)
    assert plain.quantiles is None
    np.testing.assert_array_equal(answer.predictions, plain.predictions)
    for values in answer.quantiles.values():
        assert np.diff(values).min() >= -1e-9


def test_quantiles_can_be_validated_in_time_order():
    days = pl.int_range(pl.len()) % 3 + 1
    table = NEW[:1400].with_columns(week=pl.int_range(pl.len()) // 10, days=days, worth=4 - days)
    table = table.with_columns(pl.col("sales") * days)
    options = {"time": "week", "quantile": 0.9, "members": "linear", "jobs": 1}
    options |= {"exposure": "days", "weight": "worth", "metric": "mae"}
    answer = votary.train(table[:400], "sales", **options).predict(table[400:])
    is_below = table["sales"][400:].to_numpy() <= answer.quantiles["0.9"]
    assert is_below.mean() == pytest.approx(0.9, abs=0.06)


def test_http_and_files_give_what_python_does(model, objective_client):
    rows = NEW[:3].drop("sales").to_dicts()
    answer = model.predict(rows)
    served = objective_client.post("/predict?model=sales", json={"instances": rows}).json()
    assert served["quantiles"] == {key: row.tolist() for key, row in answer.quantiles.items()}
    assert answer._part(slice(1, 2)).quantiles["0.9"] == answer.quantiles["0.9"][1]
    written = answer_columns(answer, None)
    assert written.columns == ["prediction", "quantile_0.1", "quantile_0.5", "quantile_0.9"]


def test_training_and_evaluate_score_the_served_quantiles(model):
    table = demand(300, seed=2)
    answer = model.predict(table)
    misses = table["sales"].to_numpy()[:, None] - np.column_stack(list(answer.quantiles.values()))
    loss = np.maximum(misses * LEVELS, misses * (np.array(LEVELS) - 1)).mean()
    trained = {line["name"]: line for line in model.describe()["leaderboard"]}
    evaluated = {line["name"]: line for line in model.evaluate(table)["leaderboard"]}
    assert trained[answer.combiner]["test_pinball_loss"] == pytest.approx(loss)
    assert evaluated[answer.combiner]["pinball_loss"] == pytest.approx(loss)
    assert evaluated[answer.combiner]["below_0.9"] == np.mean(misses[:, 2] <= 0)
    assert evaluated["baseline"]["pinball_loss"] > 1.5 * loss


def test_the_gate_minds_lost_quantiles_and_worse_ones(model):
    stored = model._stored
    old = Contract.of(stored)
    fewer = replace(old.schema, target=replace(old.schema.target, quantiles=(0.1, 0.5)))
    [change] = find_changes(old, replace(old, schema=fewer))
    assert (change.description, change.effect) == (
        "answers without the quantile 0.9",
        Effect.BREAKS,
    )

    trial = TableTrial(NEW[:500], ReadOptions())
    assert not trial(stored, stored).objections
    spoiled = stored.ensemble.with_weights((("linear", 1.0),), "mean")
    stack = spoiled.combiners.stacks["mean"]
    spoiled.combiners.stacks["mean"] = replace(stack, bends=stack.bends + 30)
    worse = replace(stored, ensemble=spoiled, version=2)
    [objection] = trial(stored, worse).objections
    assert objection.code == "worse_quantiles"
    table = read_table(NEW[:500], ReadOptions())
    assert compare(Pair(stored, worse), lambda _: iter([table])).to_json()["better_quantiles"] == 1


@pytest.mark.parametrize(
    ("target", "quantile", "message"),
    [
        *(("spend", bad, "between 0 and 1") for bad in (0, 1, 90, "P90", [0.5, float("nan")])),
        ("spend", np.linspace(0.01, 0.99, 99), "up to 25"),
        ("spend", 0.999, "only one target in 1,000 lies beyond it"),
        ("churn", 0.9, "Quantiles need a quantity"),
    ],
)
def test_a_bad_quantile_is_refused(target, quantile, message):
    with pytest.raises(InputError, match=message):
        votary.train(customers(50), target, quantile=quantile)


@pytest.mark.parametrize("swap", [False, True])
def test_the_monitor_alarms_when_only_the_spread_moves(swap, model, tmp_path):
    table = NEW[:1000]
    if swap:  # Ordinary days now vary as promotions did, and the other way round.
        table = table.with_columns(pl.col("promotion").replace({"no": "yes", "yes": "no"}))
    report = monitored(model, table, tmp_path)
    assert (report.worse, report.quantiles_worse) == (False, swap)
    assert report.status == ("alarm" if swap else "ok")
    assert ("quantile" in report.headline) == swap


def test_a_quantile_makes_small_counts_a_quantity():
    table = read_table(policies().filter(pl.col("claims") < 3), ReadOptions())
    assert for_quantity(table, TrainOptions(target="claims", quantile=(0.9,))).task == "regression"


def test_the_monitor_alarms_when_sales_fall_though_the_loss_is_no_worse(model, tmp_path):
    table = NEW[:500].with_columns(pl.col("sales") * 0.9)
    report = monitored(model, table, tmp_path)
    assert (report.worse, report.quantiles_worse, report.status) == (False, False, "alarm")
    furthest = max(report.quantiles_off, key=lambda off: off.share - off.expected)
    assert f"{furthest.level} quantile of sales is too high" in report.headline
    median = next(off for off in report.quantiles_off if off.level == 0.5)
    is_below = table["sales"].to_numpy() <= model.predict(table).quantiles["0.5"]
    assert median.share == pytest.approx(is_below.mean())


@pytest.mark.parametrize(
    ("rows", "typical", "busier", "factor", "least", "most"),
    [
        (40, 2, 1, 1, 0, 0.02),
        (2000, 2, 1, 1, 0, 0.02),
        (2000, 0.3, 3, 1, 0, 0.02),
        (2000, 0.3, 0.3, 1, 0, 0.02),
        (2000, 2, 1, 0.7, 0.95, 1),
        (2000, 2, 1, 1.3, 0.95, 1),
        (2000, 0.3, 1, 0.4, 0.95, 1),
    ],
)
def test_how_often_a_share_is_called_off(rows, typical, busier, factor, least, most):
    """The quantiles are the true ones of some counts, until the counts change by a factor."""
    random = np.random.default_rng(0)
    means = typical * np.geomspace(0.1, 4, 50)
    quantiles = stats.poisson.ppf(LEVELS, means[:, None])

    def draw(count, busier=1, factor=1):
        chances = np.geomspace(1, busier**2, 50)
        kinds = random.choice(50, count, p=chances / chances.sum())
        answers = Answers(means[kinds, None], np.zeros(count, int), quantiles=quantiles[kinds])
        return answers, Outcomes(random.poisson(factor * means[kinds]) * 1.0)

    found = [find_shares_off(LEVELS, *draw(rows, busier, factor), *draw(2000)) for _ in range(50)]
    assert least <= np.mean(list(map(bool, found))) <= most
    if factor < 1:  # A model may have only its highest level.
        assert np.mean([any(off.level == 0.9 for off in offs) for offs in found]) >= 0.9
