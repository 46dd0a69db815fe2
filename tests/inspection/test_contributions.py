import threading
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import votary
from tests.samples import houses
from votary.errors import InputError
from votary.inspection import contributions, shapley
from votary.schema import Values


def brute_force(worth, players):
    """The definition: each player's mean gain over every order."""
    orders = list(permutations(range(players)))
    values = np.zeros(players)
    for order in orders:
        joined = np.array([np.isin(range(players), order[:size]) for size in range(players + 1)])
        values[list(order)] += np.diff(worth(joined))
    return values / len(orders)


def game_of(worth, players):
    empty, full = worth(np.array([[False] * players, [True] * players]))
    return shapley.Game(players, empty, full, worth)


@pytest.fixture(scope="module")
def wide(train):
    """Ten columns that interact, and some of its rows."""
    values = np.random.default_rng(0).normal(size=(300, 10))
    target = values[:, 0] * values[:, 1] * (values[:, 2] > 0) + values[:, 3]
    table = pl.DataFrame(values).with_columns(y=target)
    return train(table, "y", members="tree,knn"), table.head(3)


@pytest.mark.parametrize("players", range(1, 6))
def test_exact_values_are_those_of_the_definition(players):
    worths = np.random.default_rng(players).normal(size=2**players)

    def worth(coalitions):
        return worths[coalitions @ 2 ** np.arange(players)]

    np.testing.assert_allclose(shapley.exact(game_of(worth, players)), brute_force(worth, players))


def test_one_pair_of_orders_is_exact_when_players_interact_in_twos():
    random = np.random.default_rng(0)
    links = random.normal(size=(9, 9))
    game = game_of(lambda joined: np.sum(joined @ links * joined, axis=1), 9)
    np.testing.assert_allclose(shapley.sampled(game, 1, random), shapley.exact(game))


@pytest.mark.parametrize("combiner", ["stacking", "majority_vote"])
def test_a_models_contributions_are_those_of_the_definition(costed, unseen, combiner):
    rows = pl.concat([unseen.head(2), unseen.filter(pl.col("spend").is_null()).head(1)])
    reasons, stored = costed.explain(rows, combiner), costed._stored
    background = stored.sample[: contributions.BACKGROUND_ROWS].numbers
    assert reasons.columns == ("months", "plan", "spend", "region")
    for index, row in enumerate(costed._read(rows, strict=False).values.numbers):
        label = ["no", "yes"].index(reasons.predictions[index])

        def worth(coalitions, row=row, label=label):
            mixed = (Values(np.where(taken, row, background)) for taken in coalitions)
            return [stored.ensemble.outputs(one, combiner)[:, label].mean() for one in mixed]

        np.testing.assert_allclose(reasons.contributions[index], brute_force(worth, 4), atol=1e-12)
        assert reasons.base[index] == pytest.approx(worth([np.zeros(4, bool)])[0])


def test_the_class_explained_is_the_one_decided_on(costed, unseen):
    chances = costed.predict(unseen).probabilities[:, 1]
    overruled = np.flatnonzero((chances > 0.2) & (chances < 0.4))[:2]
    reasons = costed.explain(unseen[overruled])
    assert reasons.predictions.tolist() == ["yes", "yes"]
    np.testing.assert_allclose(reasons.output, chances[overruled])


def test_sampled_contributions_add_up_and_come_near_the_exact_ones(wide, monkeypatch):
    model, rows = wide
    sampled = model.explain(rows.head(1), "mean")
    np.testing.assert_allclose(sampled.base + sampled.contributions.sum(axis=1), sampled.output)
    monkeypatch.setattr(contributions, "EXACT_COLUMNS", 10)
    exact = model.explain(rows.head(1), "mean").contributions
    assert 0 < np.linalg.norm(sampled.contributions - exact) < 0.1 * np.linalg.norm(exact)


def test_an_explanation_does_not_depend_on_the_batch(wide):
    model, rows = wide
    together, alone = model.explain(rows), model.explain(rows.tail(1))
    np.testing.assert_allclose(together.contributions[-1:], alone.contributions, atol=1e-12)


def test_a_linear_models_contribution_is_its_slope_times_the_distance(train):
    table = houses().select("area", "age", "price")
    model = train(table, "price", members={"line": LinearRegression()}, scale=False)
    rows = [[100, 40], [101, 40]]
    reasons, slope = model.explain(rows), np.diff(model.predict(rows).predictions)[0]
    usual = model._stored.sample.numbers[: contributions.BACKGROUND_ROWS, 0].mean()
    np.testing.assert_allclose(reasons.contributions[:, 0], slope * (np.array([100, 101]) - usual))


def test_python_reads_rows_as_predict_does(plain):
    row = {"months": 3, "plan": "gold", "spend": 80, "region": None}
    assert [warning.column for warning in plain.explain(row).warnings] == ["plan"]
    with pytest.raises(InputError, match="gold"):
        plain.explain(row, strict=True)
    with pytest.raises(InputError, match="no combiner 'mean'"):
        plain.explain(row, "mean")


def test_the_route_answers_as_predict_does_and_adds_reasons(costed, costed_client, unseen):
    body, query = {"instances": unseen.head(3).to_dicts()}, "?combiner=cawpe&detail=members"
    answer = costed_client.post(f"/explain{query}", json=body).json()
    explanations, expected = answer.pop("explanations"), costed.explain(unseen.head(3), "cawpe")
    assert answer == costed_client.post(f"/predict{query}", json=body).json()
    for found, shares in zip(explanations, expected.contributions, strict=True):
        assert found["contributions"] == dict(zip(expected.columns, shares, strict=True))
        assert found["base"] + sum(shares) == pytest.approx(found["output"])


def test_the_route_takes_csv_and_coverage(client, models):
    rows = houses(2, seed=3)
    answer = client.post(
        "/explain?model=houses&coverage=0.8",
        content=rows.write_csv(),
        headers={"content-type": "text/csv"},
    ).json()
    expected = votary.load("houses", models).predict(rows, coverage=0.8)
    assert [one["output"] for one in answer["explanations"]] == expected.predictions.tolist()
    assert answer["intervals"] == expected.intervals.tolist()


@pytest.mark.parametrize(
    ("query", "rows", "status", "message"),
    [
        ("", [[0, 0]] * 101, 413, "limit for explaining this model is 100"),
        ("", [], 422, "row"),
        ("", [{"x1": 0}], 422, "x2"),
        ("?strict=true", [{"x1": 0, "x2": 0, "x3": 0}], 422, "x3"),
        ("?combiner=mean", [[0, 0]], 422, "no combiner 'mean'"),
        ("?model=suns", [[0, 0]], 404, "suns"),
    ],
)
def test_the_route_refuses(client, query, rows, status, message):
    response = client.post(f"/explain{query}", json={"instances": rows})
    assert response.status_code == status
    assert message in response.json()["detail"]


def test_the_work_leaves_the_event_loop(client, monkeypatch):
    threads, explain = [], contributions.explain

    def watched(*arguments, **options):
        threads.append(threading.current_thread().name)
        return explain(*arguments, **options)

    monkeypatch.setattr(contributions, "explain", watched)
    client.post("/explain", json={"instances": [[0, 0]]})
    assert [name.startswith("votary-heavy") for name in threads] == [True]
