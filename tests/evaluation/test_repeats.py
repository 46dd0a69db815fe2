"""Finding the people who have several rows, and nobody else."""

import numpy as np
import polars as pl
import pytest

import votary
from tests.samples import customers, houses
from votary.options.parsing import parse_train_options
from votary.training.data import read_training_data


def read(table, target="y", **options):
    return read_training_data(table, parse_train_options({"target": target, **options}))


def visits(people=100, each=6, blur=0.0):
    random = np.random.default_rng(0)
    person = random.permutation(np.repeat(np.arange(people), each))
    traits = random.normal(size=(people, 3))[person] + random.normal(0, blur, (len(person), 3))
    table = pl.DataFrame(traits.round(3), schema=["age", "income", "height"], orient="row")
    outcomes = random.choice(["go", "stay"], people)[person]
    spend = random.normal(size=len(person))
    return table.with_columns(spend=spend, y=outcomes, customer_id=person), person


@pytest.mark.parametrize(
    ("blur", "columns", "options"),
    [
        (0, ["customer_id", "spend"], {}),
        (0, ["customer_id", "spend"], {"ignore": "customer_id"}),
        (0, ["age", "spend"], {}),
        (0.02, ["age", "income", "height"], {}),
        (0.02, ["age", "income", "height", "spend"], {}),
    ],
)
def test_a_person_stays_in_one_fold(blur, columns, options):
    table, person = visits(blur=blur)
    for fold in read(table.select(*columns, "y"), **options).job.folds:
        assert np.isin(person[fold.held_out], person[fold.fitted]).mean() < 0.03


@pytest.mark.parametrize("name", ["employee", "patient_id"])
def test_people_with_noisy_outcomes_are_scored_as_new_whatever_the_column_is_called(name):
    table, person = visits(blur=0.2)
    is_flipped = np.random.default_rng(1).random(len(table)) < 0.1
    table = table.drop("customer_id").with_columns(
        pl.Series(name, [f"P{number}" for number in person]),
        y=(table["y"] == "go") ^ pl.Series(is_flipped),
    )
    described = votary.train(table, "y", members="sparse_linear", jobs=1).describe()
    assert min(line["error"] for line in described["leaderboard"]) > 0.3
    assert f"For known values of {name!r}, the log loss is" in described["notes"][0]


@pytest.mark.parametrize("blur", [0, 0.02])
@pytest.mark.parametrize("left_out", [[], ["customer_id"]])
def test_people_with_noisy_outcomes_are_found_whole(blur, left_out):
    table, person = visits(people=150, blur=blur)
    is_flipped = pl.Series(np.random.default_rng(1).random(len(table)) < 0.1)
    groups = read(
        table.with_columns(y=(table["y"] == "go") ^ is_flipped).drop(left_out)
    ).repeats.groups
    pieces = pl.DataFrame({"person": person, "group": groups}).n_unique()
    assert pieces < 155


def test_the_cells_of_a_few_coarse_columns_are_not_people():
    random = np.random.default_rng(0)
    month, weekday = random.integers(0, [12, 7], (700, 2)).T
    y = random.normal(size=(12, 7))[month, weekday] + random.normal(size=700)
    table = pl.DataFrame({"month": month, "quarter": month // 3, "weekday": weekday, "y": y})
    table = table.with_columns(weekend=weekday > 4)
    weather = pl.DataFrame(random.normal(size=(700, 3)), schema=["wind", "rain", "heat"])
    assert read(table.hstack(weather)).repeats is None


@pytest.mark.parametrize(("table", "target"), [(customers(600), "churn"), (houses(600), "price")])
def test_an_ordinary_table_has_no_repeats(table, target):
    assert read(table, target).repeats is None


def test_an_id_that_carries_signal_is_used_and_both_scores_are_given():
    random = np.random.default_rng(0)
    user = random.integers(0, 300, 3000)
    rating = random.normal(0, 1, 300)[user] + random.normal(0, 0.7, 3000)
    ids = [f"u{number}" for number in user]
    table = pl.DataFrame({"user_id": ids, "x": random.normal(size=3000), "y": rating})
    described = votary.train(table, "y", members="sparse_linear", jobs=1).describe()
    assert described["leaderboard"][0]["rmse"] < 0.8
    note = described["notes"][0]
    assert "The scores are for known values of 'user_id'. For new values" in note
    assert float(note.rpartition("is ")[2].split()[0]) > 1


def test_where_some_rows_repeat_the_scores_are_for_those_that_do_not():
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(300, 3))).with_columns(y=random.integers(0, 2, 300))
    described = votary.train(
        table.vstack(table[:100]), "y", members="extra_trees", jobs=1
    ).describe()
    assert min(line["error"] for line in described["leaderboard"]) > 0.4
    assert "The scores are for rows with no copy in this table." in described["notes"][0]


@pytest.mark.parametrize("options", [{}, {"quantile": [0.9]}, {"exposure": "years"}])
def test_copies_do_not_flatter_the_scores_of_values(options):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(300, 3)))
    table = table.with_columns(years=random.uniform(1, 2, 300), y=random.gamma(2, size=300))
    members = {"extra_trees": {"n_estimators": 10}}
    model = votary.train(table.vstack(table[:100]), "y", members=members, jobs=1, **options)
    # The target is noise, so only a remembered copy could beat its spread.
    assert min(line["rmse"] for line in model.describe()["leaderboard"]) > 0.9 * table["y"].std()


def test_under_a_time_column_no_answer_depends_on_the_last_rows_targets():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 500))

    def answers(last_level):
        level = last_level * (np.arange(500) >= 450)
        table = pl.DataFrame({"day": np.arange(500), "x": x, "y": x + noise + level})
        model = votary.train(
            table, "y", time="day", ignore="day", members="linear,lightgbm", jobs=1
        )
        return model._stored.ensemble.residuals["stacking"].predictions

    assert len(answers(0)) == 250
    np.testing.assert_allclose(answers(0), answers(5))
