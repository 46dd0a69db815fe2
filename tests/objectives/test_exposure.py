"""Counts and amounts in proportion to an exposure."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_poisson_deviance
from starlette.testclient import TestClient

import votary
from tests.ensemble.test_graph import holds_only_data
from tests.objectives.conftest import monitored
from tests.report.test_pictures import drawn
from tests.samples import policies
from votary.api.app import create_app
from votary.batch.export import export_records
from votary.errors import InputError
from votary.evaluation.fair_sample import Sampling
from votary.evaluation.measures import actual_to_expected
from votary.evaluation.outcomes import LabelledRows, Outcomes
from votary.evaluation.scorer import as_score
from votary.evaluation.skill import skill
from votary.monitoring.scores import is_total_off
from votary.records import Database
from votary.report.page import _decision_pictures, render_report
from votary.service.settings import Settings
from votary.tables import match
from votary.training.reweighting import refit_combiners
from votary.workflows.recorded import open_history, recent_records

NEW = policies(3000, seed=1)
ROW = {"power": 1.0, "years": 0.5, "town": "city"}


@pytest.fixture(scope="module")
def model(objective_models):
    return votary.load("claims", objective_models)


def test_every_answer_is_positive_and_in_proportion(model):
    ways = [{"combiner": name} for name in model.describe()["combiners"]]
    for way in [*ways, {"weights": {"tree": 1}}]:
        usual = model.predict(NEW[:200], **way).predictions
        assert usual.min() > 0
        for factor in (1e-9, 365):
            scaled = model.predict(NEW[:200].with_columns(pl.col("years") * factor), **way)
            np.testing.assert_allclose(scaled.predictions, factor * usual, rtol=1e-12)
    assert all(map(holds_only_data, model._stored.ensemble.graph().steps()))


def test_totals_are_right_and_the_rates_are_near_the_truth(model):
    described = model.describe()
    assert (described["task"], described["metric"]) == ("regression", "poisson_deviance")
    for line in described["leaderboard"]:
        if line["kind"] != "member":
            assert line["actual_to_expected"] == pytest.approx(1, abs=0.02)
    truth = np.exp(NEW["power"] - 1.5) * NEW["years"] * np.where(NEW["town"] == "city", 2, 1)
    best = mean_poisson_deviance(NEW["claims"], truth)
    assert mean_poisson_deviance(NEW["claims"], model.predict(NEW).predictions) < 1.02 * best


def test_evaluate_scores_amounts_against_a_baseline_of_one_rate(model):
    lines = {line["name"]: line for line in model.evaluate(NEW)["leaderboard"]}
    answer = model.predict(NEW)
    trained_on = policies(1500)
    flat = NEW["years"] * trained_on["claims"].sum() / trained_on["years"].sum()
    for name, predictions in ((answer.combiner, answer.predictions), ("baseline", flat)):
        expected = mean_poisson_deviance(NEW["claims"], predictions)
        assert lines[name]["poisson_deviance"] == pytest.approx(expected, rel=0.005)


def test_knowing_only_the_exposure_is_no_skill(model):
    noise = policies(600).with_columns(pl.col("power", "town").shuffle(1))
    idle = votary.train(noise, "claims", exposure="years", members="glm", jobs=1)._stored
    assert skill(idle.ensemble, idle.validation_outcomes).margins < 1
    assert skill(model._stored.ensemble, model._stored.validation_outcomes).margins > 1


def test_a_reweighted_version_follows_a_new_level(model):
    doubled = NEW[:600].with_columns(pl.col("claims") * 2.0)
    values = model._read(doubled, strict=False).values
    refit = refit_combiners(
        model._stored, LabelledRows(values, Outcomes(doubled["claims"].to_numpy()))
    )
    assert refit.is_better
    assert refit.model.ensemble.outputs(values).sum() == pytest.approx(doubled["claims"].sum(), 0.1)


def test_amounts_train_by_tweedie_with_weights_time_and_a_constraint():
    table = policies(500).with_columns(
        pl.col("claims") * 900.5, day=pl.int_range(500), share=1 + pl.int_range(500) % 3
    )
    options = {"exposure": "years", "weight": "share", "time": "day", "increasing": "power"}
    model = votary.train(
        table, "claims", metric="tweedie_deviance", members="glm", jobs=1, **options
    )
    assert "Tweedie deviance is" in model.describe()["verdict"][0]
    assert np.all(np.diff(model.partial_dependence("power").means) >= 0)


@pytest.mark.parametrize("bad", [0, -1, None, ""])
def test_a_request_needs_an_exposure_above_zero(bad, model, objective_client):
    rows = [ROW, ROW | {"years": bad}]
    csv = f"power,years,town\n1,1,city\n1,{'' if bad is None else bad},city\n"
    for body in ({"json": {"instances": rows}}, {"content": csv}):
        headers = {"Content-Type": "application/json" if "json" in body else "text/csv"}
        response = objective_client.post("/predict?model=claims", headers=headers, **body)
        assert response.status_code == 422
        assert "An exposure must be a number above 0" in response.json()["detail"]
    years = pl.Series([bad if bad != "" else None] + [1.0] * 199, dtype=pl.Float64)
    with pytest.raises(InputError, match="exposure must be"):
        model.predict(NEW[:200].with_columns(years=years))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"years": pl.col("years").round(0)}, {}, "above 0, not '0"),
        ({"years": -pl.col("years")}, {}, "above 0, not '-"),
        ({"years": pl.when(pl.col("power") > 1).then("years")}, {}, "not a blank"),
        ({"claims": pl.col("claims") - 1}, {}, "is below 0 in"),
        ({"claims": pl.col("claims") > 0}, {}, "holds classes"),
        ({"claims": "town"}, {}, "holds classes"),
        ({"years": "town"}, {}, "holds words or codes"),
        ({}, {"task": "classification"}, "the task is classification"),
        ({}, {"weight": "years"}, "can have no other part"),
        ({}, {"exposure": "claims"}, "can have no other part"),
        ({}, {"ignore": ["power", "town"]}, "No column besides the exposure"),
    ],
)
def test_a_bad_exposure_is_refused(change, options, message):
    table = policies(60).with_columns(**change)
    with pytest.raises(InputError, match=message):
        votary.train(table, "claims", **{"exposure": "years"} | options)


def test_an_absent_exposure_is_not_told_to_be_null(model, objective_client):
    rows = [{"power": 1.0, "town": "city"}]
    for path, key in (("predict", "instances"), ("invocations", "dataframe_records")):
        response = objective_client.post(f"/{path}?model=claims", json={key: rows})
        assert "a number above 0" in response.text
        assert "Send null" not in response.text
    with pytest.raises(InputError, match="send a number above 0"):
        model.predict(NEW[:200].drop("years"))


def test_counts_that_are_read_as_classes_point_to_the_exposure():
    table = policies(300).with_columns(claims=np.random.default_rng(0).poisson(0.3, 300))
    described = votary.train(table, "claims", weight="years", members="linear", jobs=1).describe()
    assert "exposure" in described["verdict"][-1]
    assert "`exposure='years'`" in described["warnings"][-1]


def test_bands_and_dependence_are_rates(model):
    bands = model.actual_against_expected()
    assert sum(band["rows"] for band in bands) == 1500
    assert [band["expected"] for band in bands] == sorted(band["expected"] for band in bands)
    for band in bands:
        assert band["actual"] / band["expected"] == pytest.approx(band["actual_to_expected"])
        assert abs(band["actual_to_expected"] - 1) < 3 * band["actual_to_expected_se"]

    by_town = model.partial_dependence("Town")
    assert by_town.values == ["city", "village"]
    np.testing.assert_allclose(by_town.means, [1.43, 0.71], rtol=0.12)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("power", ["much"], "not a number"),
        ("town", ["city", "citty"], "no category 'citty'"),
        ("town", "city", "must be a list"),
        ("power", 1, "must be a list"),
    ],
)
def test_dependence_refuses_values_that_it_cannot_follow(model, column, values, message):
    with pytest.raises(InputError, match=message):
        model.partial_dependence(column, values)


def test_the_report_draws_the_same_rates_and_not_the_exposure(model):
    sample = model._stored.sample
    in_days = sample[np.arange(len(sample))]
    in_days.numbers[:, model._stored.ensemble.schema.exposure_place] *= 365
    picture = next(_decision_pictures(replace(model._stored, sample=in_days)))
    assert picture.title.startswith("Predicted claims for one unit of years")
    panels = {axes.get_xlabel(): axes for axes in map(drawn, picture.panels)}
    assert set(panels) == {"power", "town"}
    rates = sorted(panels["town"].lines[0].get_ydata(), reverse=True)
    np.testing.assert_allclose(rates, model.partial_dependence("town").means, rtol=0.02)


@pytest.mark.parametrize("kept", [1, 0.75])
def test_the_monitor_alarms_when_claims_fall_though_the_deviance_is_no_worse(kept, model, tmp_path):
    claims = np.random.default_rng(0).binomial(NEW["claims"][:800], kept)
    report = monitored(model, NEW[:800].with_columns(claims=claims), tmp_path)
    assert (report.worse, report.total_off) == (False, kept < 1)
    assert report.status == ("alarm" if kept < 1 else "ok")
    assert "of the predicted total" in report.headline


@pytest.fixture(scope="module")
def frequency():
    """A model of short policies with rare claims, whose deviance grows with the exposure."""
    table = policies(2000).with_columns(pl.col("years") / 8)
    table = table.with_columns(claims=np.random.default_rng(0).binomial(table["claims"], 1 / 8))
    return votary.train(table, "claims", exposure="years", members="glm", jobs=1)


@pytest.mark.parametrize("factor", [1, 2])
def test_longer_cover_is_blamed_on_the_model_only_if_rates_rose_too(factor, frequency, tmp_path):
    table = NEW[:1500].with_columns(years=0.25)
    claims = np.random.default_rng(0).poisson(factor * frequency.predict(table).predictions)
    report = monitored(frequency, table.with_columns(claims=claims), tmp_path)
    assert report.worse
    assert ("differ from training's in 'years'" in report.headline) == (factor == 1)
    assert ("scores worse" in report.headline) == (factor > 1)


def test_an_outcome_corrects_the_exposure_for_all_that_reads_it(objective_models, tmp_path):
    database = str(tmp_path / "records.db")
    table = NEW[:600].with_row_index("id")
    quotes = table.drop("claims", "years").with_columns(Years=pl.lit("2.0")).to_dicts()
    ended = table[::2]
    settings = Settings(models=objective_models, database=database)
    with TestClient(create_app(settings)) as http:

        def send(**body):
            return http.post("/feedback?model=claims", **body)

        http.post("/predict?model=claims&id=id", json={"instances": quotes})
        outcomes = ended.select("id", "years", "claims")
        send(content=outcomes[1:].write_csv(), headers={"Content-Type": "text/csv"})
        first = {"ids": [0], "targets": [ended["claims"][0]]}
        for bad, message in (([0], "above 0"), (["long"], "not a number"), (1, "must be a list")):
            assert message in send(json=first | {"exposures": bad}).json()["detail"]
        for years in (None, ended["years"][0]):
            send(json=first | {"exposures": [years]})
            record = http.get("/models/claims/predictions/0").json()
            assert record.get("corrections") == (years and {"years": years})
        report = http.get("/models/claims/monitor").json()

    model = votary.load("claims", objective_models)
    true_ratio = ended["claims"].sum() / model.predict(ended).predictions.sum()
    assert report["fair_sample"]
    assert not report["total_off"]
    replayed = next(line for line in report["leaderboard"] if line["name"] == report["combiner"])
    for line in (report["served"], replayed):
        assert line["actual_to_expected"] == pytest.approx(true_ratio)

    with open_history(database, "claims", {}) as history:
        schema = model._stored.ensemble.schema
        [recent] = recent_records(history, schema, 1000).tables
    values = match(recent, schema).values
    np.testing.assert_allclose(schema.exposures(values)[::2], ended["years"])
    sampling = Sampling(model._stored.ensemble.outputs(values), np.arange(len(values)) % 2 == 0)
    assert not sampling.is_fair()
    assert sampling.per_unit(schema.exposures(values)).is_fair()
    with closing(Database(database)) as opened:
        export_records(opened, model._stored, tmp_path / "rows.csv", {}, labelled=True)
    np.testing.assert_allclose(pl.read_csv(tmp_path / "rows.csv")["years"], ended["years"])


@pytest.mark.parametrize(
    ("rows", "spread", "factor", "least", "most"),
    [
        (40, 0, 1, 0, 0.02),
        (300, 1.5, 1, 0, 0.02),
        (3000, 0, 1, 0, 0.02),
        (3000, 1.5, 1, 0, 0.02),
        (3000, 0, 0.6, 0.95, 1),
        (3000, 0, 1.4, 0.9, 1),
    ],
)
def test_how_often_a_total_is_called_off(rows, spread, factor, least, most):
    """One policy in five claims. With a spread, the claims' sizes have a long tail."""
    random = np.random.default_rng(0)

    def amounts(count, factor=1):
        return random.poisson(0.2 * factor, count) * random.lognormal(0, spread, count)

    def scored(targets, rate):
        outcomes = Outcomes(targets)
        ratio = actual_to_expected(np.full((len(targets), 1), rate), targets)
        return as_score({"actual_to_expected": ratio}, outcomes), outcomes

    def is_called_off():
        known = amounts(3000)
        live = amounts(rows, factor)
        return is_total_off(*scored(live, known.mean()), *scored(known, known.mean()))

    assert least <= np.mean([is_called_off() for _ in range(200)]) <= most


def test_the_report_has_the_bands(model, monkeypatch):
    monkeypatch.setattr("votary.report.page._decision_pictures", lambda model: [])
    page = render_report(model._stored)
    for words in ("Actual against expected", "for one unit of years", "Poisson deviance scores"):
        assert words in page
