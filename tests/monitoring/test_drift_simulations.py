"""Quick runs of the simulation in benchmarks/drift.py, and changes that it does not make."""

import numpy as np
import pandas as pd
import pytest

import votary
from benchmarks.drift import (
    CHANGED,
    ENGLISH,
    UNCHANGED,
    by_night,
    comments,
    findings,
    orders,
    shuffled,
    train,
)
from tests.monitoring.test_estimate import STORED
from votary.monitoring.drift import DriftDetector
from votary.monitoring.drift.reservoir import KEPT_ROWS
from votary.schema import Values

pytestmark = pytest.mark.slow


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def model():
    return train(orders(np.random.default_rng(0), 3000))


def small_model(table):
    return votary.train(table, "y", members="linear", jobs=1)._stored


def kinds(model, table):
    return [(finding.kind, finding.column) for finding in findings(model, table)]


@pytest.mark.parametrize("window", UNCHANGED)
def test_an_unchanged_window_is_quiet(model, random, window):
    assert kinds(model, UNCHANGED[window](random)) == []


@pytest.mark.parametrize("change", CHANGED)
def test_each_change_is_found_at_3000_rows(model, random, change):
    kind, window = CHANGED[change]
    assert kind in dict(kinds(model, window(random)))


def test_a_shuffled_column_is_named_and_its_partners_are_not(model, random):
    assert kinds(model, shuffled(orders(random, 1000), ["limit"], random)) == [
        ("relation", "limit")
    ]


def test_arithmetic_on_discounts_is_no_drift_and_another_discount_is(model, random):
    table = orders(random, 500)
    steps = (table["discount"] / 0.05).round()
    assert kinds(model, table.assign(discount=steps * 0.05)) == []
    assert kinds(model, table.assign(discount=steps * 0.05 + 0.001)) == [("shift", "discount")]


@pytest.mark.parametrize("hours", [1, 3, 26, 29])
def test_a_short_window_of_usual_hours_is_quiet(model, random, hours):
    table = orders(random, 20_000 // hours, day=400)
    times = table["ordered"] - table["ordered"].dt.normalize()
    start = pd.Timestamp("2026-01-01")
    table["ordered"] = start + times + pd.to_timedelta(random.integers(0, 2, len(table)), "D")
    window = table[table["ordered"] < start + pd.Timedelta(hours=9 + hours)]
    assert kinds(model, window.head(600)) == []


def test_one_night_is_enough_to_find_unusual_hours(model, random):
    table = by_night(orders(random, 200))
    times = table["ordered"] - table["ordered"].dt.normalize()
    [finding] = findings(model, table.assign(ordered=pd.Timestamp("2026-01-01") + times))
    assert finding.message.startswith("100.0 % of times are before 09:0")


def test_dates_from_before_training_are_found_though_others_move_on(model, random):
    table = orders(random, 300, day=400)
    table.loc[:60, "ordered"] -= pd.Timedelta(days=20_000)
    assert ("shift", "ordered") in kinds(model, table)


def test_time_alone_does_not_move_the_predictions_and_younger_customers_do(random):
    def table(rows, first_day, latest_birth=10_000):
        days = first_day + random.integers(0, 300, rows)
        born = random.integers(0, 10_000, rows).clip(max=latest_birth)
        dates = {"day": np.datetime64("2024-01-01") + days, "born": born.astype("datetime64[D]")}
        return pd.DataFrame(dates | {"y": days / 100 + born / 3000 + random.normal(size=rows)})

    model = small_model(table(600, 0))
    assert kinds(model, table(1000, 400)) == []
    older = table(1000, 400, latest_birth=2000)
    assert kinds(model, older) == [("shift", "born"), ("predictions", "y")]


def test_a_new_subject_in_known_words_is_found(model, random):
    some_words = " ".join(ENGLISH.split()[:8])
    table = orders(random, 300).assign(comment=comments(random, 300, some_words))
    assert ("vocabulary", "comment") in kinds(model, table)


def test_findings_are_ranked_by_what_the_model_relies_on(random):
    table = pd.DataFrame(random.normal(size=(500, 4)), columns=["idle", "weak", "strong", "y"])
    table["y"] += table["weak"] + 3 * table["strong"]
    found = findings(small_model(table), table + np.array([3, 1, 1, 0]))
    assert [finding.column for finding in found] == ["strong", "weak", "idle", "y"]
    assert sum(finding.importance for finding in found[:3]) == pytest.approx(1)


def test_repeated_customers_do_not_hide_a_stuck_column_or_a_block_of_defaults(model, random):
    table = orders(random, 1000, customers=100)
    assert ("blanks", "age") in kinds(model, table.assign(age=None))
    table = orders(random, 1000)
    table.loc[:250, ["income", "age", "limit"]] = 0
    assert {"income", "age", "limit"} <= {column for _, column in kinds(model, table)}


def test_customers_that_only_a_key_shows_count_once(model, random):
    values = model.sample[np.arange(3000) % 1000]
    customers = random.integers(0, 15, 3000)
    place = model.ensemble.schema.index("signal_5")
    values.numbers[:, place] = random.normal(0.5, 1, 15)[customers] + random.normal(0, 0.3, 3000)

    def columns(keys):
        detector = DriftDetector(model, None)
        detector.add(values, {}, outputs=model.ensemble.outputs(values), keys=keys)
        return {finding.column for finding in detector.findings()}

    assert "signal_5" in columns(None)
    assert columns({"customer": customers.astype(float)}) == set()


def test_training_rows_of_a_few_customers_count_once(random):
    def table(rows, customers):
        return orders(random, rows, customers)[["income", "age", "limit", "region", "signal_1"]]

    training = table(1000, 60).assign(y=random.random(1000))
    model = small_model(training.assign(y=training["y"] + training["signal_1"]))
    assert [kinds(model, table(2000, None)) for _ in range(3)] == [[], [], []]


def test_a_rare_category_of_many_is_not_named(random):
    people = [f"person {number}" for number in range(150)]
    table = pd.DataFrame({"who": random.choice(people, 1500), "x": random.normal(size=1500)})
    model = small_model(table.assign(y=table["x"] + random.normal(size=1500)))
    table.loc[:500, "who"] = "person 7"
    table.loc[1000:, "who"] = [f"person {number}" for number in range(1000, 1500)]
    found = findings(model, table)
    assert {finding.kind for finding in found} == {"shift", "unseen"}
    assert not any("person" in finding.message for finding in found)


def test_findings_do_not_depend_on_chunks(model, random):
    values = model.sample[random.integers(0, 1000, 2 * KEPT_ROWS)]
    place = model.ensemble.schema.index("limit")
    values.numbers[:, place] = random.permutation(values.numbers[:, place])
    outputs = model.ensemble.outputs(values)

    def find(chunks):
        detector = DriftDetector(model, None)
        detector.add(Values(values.numbers[:0]), {}, outputs=outputs[:0])
        for rows in np.array_split(np.arange(len(values)), chunks):
            detector.add(values[rows], {}, outputs=outputs[rows])
        return detector.findings()

    assert find(1) == find(7) != []


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: "/".join(folder.parts[-3:-1]))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_stored_format_tells_its_own_rows_from_odd_ones(folder):
    model = votary.load(folder.parent.name, folder.parents[1])._stored
    sample = model.sample
    outputs = model.sample_outputs(None)

    def find(values, rows):
        detector = DriftDetector(model, None)
        detector.add(values[rows], {}, outputs=outputs[rows])
        return detector.findings()

    blanks = Values(np.full_like(sample.numbers, np.nan))
    assert find(sample, slice(None)) == find(sample, slice(1)) == []
    assert "blanks" in {finding.kind for finding in find(blanks, slice(None))}
    assert find(sample, np.zeros(500, np.int64))


def test_a_relation_of_many_categories_is_lost_by_a_shuffle_and_not_by_repeats(random):
    levels = random.normal(size=400)

    def table(rows):
        jobs = random.zipf(1.3, rows) % 400
        grade = levels[jobs] + random.normal(0, 0.5, rows)
        y = levels[jobs] + grade + random.normal(size=rows)
        return pd.DataFrame({"job": [f"job {job}" for job in jobs], "grade": grade, "y": y})

    model = small_model(table(1500))
    assert [kinds(model, pd.concat([table(100)] * 10)) for _ in range(5)] == [[]] * 5
    assert "relation" in dict(kinds(model, shuffled(table(2000), ["job"], random)))


def test_categories_whose_answers_are_alike_have_no_relation_to_lose(random):
    x = np.sort(random.normal(size=400))
    shops = [f"shop {row % 8}" for row in range(400)]
    table = pd.DataFrame({"x": x, "shop": shops, "y": x + random.normal(0, 0.1, 400)})
    assert kinds(small_model(table), shuffled(table, ["shop"], random)) == []
