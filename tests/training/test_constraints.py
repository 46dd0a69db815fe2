"""Increasing and decreasing columns, on tables that pull the other way."""

from datetime import date, timedelta

import lightgbm
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import votary
from tests.samples import customers, tickets
from tests.training.importing.light import in_this_process
from votary.ensemble.combiners import COMBINERS, Validation, combiners_for
from votary.errors import InputError

START = date(2022, 1, 1)
CONSTRAINTS = {"increasing": ["debt", "opened"], "decreasing": "grade"}
MEMBERS = {
    "linear": {},
    "sparse_linear": {},
    "tree": {},
    "extra_trees": {"n_estimators": 10},
    "forest": {"n_estimators": 10},
    "boosting": {"max_iter": 20},
    "lightgbm": {"learning_rate": 0.3},
    "lightgbm_extra": {"n_estimators": 20},
}


def loans(rows=400, seed=0):
    """The truth waves in `debt` and by month, rises with `grade`, and has interactions."""
    random = np.random.default_rng(seed)
    debt, income = random.uniform(0, 10, rows), random.uniform(1, 5, rows)
    grade, days = random.integers(0, 12, rows), random.integers(0, 700, rows)
    risk = debt / 3 + np.sin(2 * debt) + np.sin(days / 58) + grade / 6 + (grade % 3 == 0)
    risk += (debt - 5) * (income - 3) / 4 + random.normal(0, 0.3, rows)
    return pl.DataFrame(
        {
            "debt": pl.Series(np.where(random.random(rows) < 0.1, np.nan, debt), nan_to_null=True),
            "income": pl.Series(np.where(days % 9, income, np.nan), nan_to_null=True),
            "grade": grade,
            "opened": np.datetime64(START) + days,
            "shop": [f"Shop no. {number}" for number in random.integers(0, 70, rows)],
            "loss": np.exp(risk / 2),
        }
    )


def as_classes(table):
    """The rarer class sorts first."""
    return table.with_columns(
        loss=pl.when(pl.col("loss") > 6).then(pl.lit("bad")).otherwise(pl.lit("good"))
    )


@pytest.fixture(scope="module", params=["classes", "values"])
def constrained(request, tmp_path_factory):
    table, options = loans(), {"members": MEMBERS | {"lightgbm_tweedie": {"n_estimators": 20}}}
    if request.param == "classes":
        table, options = as_classes(table), {"members": MEMBERS, "cost": {"bad": 3}}
    folder = tmp_path_factory.mktemp("constrained")
    votary.train(table, "loss", jobs=1, **CONSTRAINTS, **options).save("m", folder)
    model = votary.load("m", models=folder)
    assert model.describe()["members"] == list(options["members"])
    return model


def answers(said):
    return said.predictions if said.probabilities is None else said.probabilities[:, 0]


FAR = st.floats(-1e30, 1e30)
ROWS = st.fixed_dictionaries(
    {
        "debt": st.none() | st.floats(-1, 11) | FAR,
        "income": st.none() | st.floats(0, 6) | FAR,
        "grade": st.none() | st.integers(-2, 14),
        "opened": st.none() | st.dates(START, START + timedelta(700)),
        "shop": st.none() | st.sampled_from(["Shop no. 3", "Shop no. 40", "A new shop"]),
    }
)
SWEEPS = {  # Each in the order in which the answer must not fall.
    "debt": [-1e30, -1e3, *np.linspace(-1, 11, 121), 1e3, 1e30],
    "grade": [1e9, *np.arange(13, -2, -0.5), -1e9],
    "opened": [date(1900, 1, 1), *(START + timedelta(n) for n in range(0, 720, 5)), date.max],
}


@settings(max_examples=25)
@given(row=ROWS, column=st.sampled_from(list(SWEEPS)), weights=st.tuples(*[st.floats(0.1, 9)] * 2))
def test_every_answer_keeps_to_the_constraints(constrained, row, column, weights):
    rows = [row | {column: value} for value in SWEEPS[column]]
    served = constrained.predict(rows, detail=["members", "combiners"])
    own = constrained.predict(rows, weights=dict(zip(["tree", "lightgbm"], weights, strict=True)))
    for name, said in ({"default": served, "own": own} | served.members | served.combiners).items():
        along = answers(said)
        assert np.all(np.diff(along) >= -1e-12 * np.abs(along).max()), name


def test_the_answer_still_follows_the_column(constrained):
    low, high = answers(
        constrained.predict(loans(2).with_columns(debt=pl.Series([0, 10]), income=5, grade=6))
    )
    assert high > 2 * low > 0


@given(seed=st.integers(0, 2**32 - 1), outputs=st.sampled_from([1, 2]))
@settings(max_examples=20)
def test_each_combiner_on_offer_rises_with_each_member(seed, outputs):
    def opinions(chances):
        return np.stack([1 - chances, chances][-outputs:], axis=2)

    random = np.random.default_rng(seed)
    levels = np.array([0, 0, 1e-9, 0.2, 0.5, 0.7, 1 - 1e-9, 1, 1])
    known = Validation(opinions(random.choice(levels, (30, 3))), random.integers(0, 2, 30))
    low, high = np.sort(random.choice(levels, (2, 200, 3)), axis=0)
    for name in combiners_for(known.task, monotone=True):
        combine = COMBINERS[name].fit(known).combine
        assert np.all((combine(opinions(high)) - combine(opinions(low)))[:, -1] >= -1e-12), name


def test_what_cannot_promise_is_left_out_of_a_roster_and_refused_by_name(train):
    model = train(customers(100), members="classic", increasing="SPEND")
    described = model.describe()
    assert (described["members"], described["increasing"]) == (["dt", "rf"], ["spend"])
    of_members, of_combiners = described["notes"]
    assert of_members.endswith("constraints: 'svm', 'gp', '3nn', 'gnb'.")
    assert of_combiners.endswith("constraints: 'decision_templates', 'dynamic_selection'.")
    assert "dynamic_selection" not in {line["name"] for line in described["leaderboard"]}
    with pytest.raises(InputError, match="'dynamic_selection' cannot keep to this model's"):
        model.predict(customers(1), "dynamic_selection")
    with pytest.raises(InputError, match="Member 'gnb' cannot keep to the constraints"):
        train(customers(100), members="classic,gnb", increasing="spend")


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("urgent", {"increasing": "team"}, "'team' holds categories"),
        ("urgent", {"decreasing": "note"}, "'note' holds text"),
        ("urgent", {"increasing": "hours", "decreasing": "Hours"}, "cannot be both"),
        ("urgent", {"increasing": "hours", "weight": "hours"}, "'hours' is left out"),
        ("urgent", {"increasing": "urgent"}, "'urgent' is the target"),
        ("urgent", {"decreasing": "minutes"}, "decreasing columns: .*'minutes'"),
        ("team", {"increasing": "hours"}, "need a quantity or two classes"),
    ],
)
def test_a_bad_constraint_is_refused(target, options, message):
    with pytest.raises(InputError, match=message):
        votary.train(tickets(100), target, **options)


def imported(model, **options):
    seen, held = (as_classes(loans(200, seed)).drop_nulls() for seed in (0, 1))
    model.fit(seen.select("debt", "income").to_numpy(), seen["loss"].to_numpy())
    held = held.select("debt", "income", "loss").head(25)
    return votary.from_fitted({"theirs": model}, held, "loss", positive="bad", **options)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        HistGradientBoostingClassifier(max_iter=10, monotonic_cst=[-1, 0]),
        lightgbm.LGBMClassifier(
            n_estimators=10, monotone_constraints=[-1, 0], verbose=-1, n_jobs=1
        ),
    ],
)
def test_an_imported_model_that_keeps_to_a_constraint_may_carry_it(model):
    assert imported(model, increasing="debt").describe()["increasing"] == ["debt"]
    with pytest.raises(InputError, match=r"cannot promise to be decreasing in 'debt', as .* other"):
        imported(model, decreasing="debt")


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (RandomForestClassifier(5, random_state=0), "leaves are in the other order"),
        (GaussianNB(), "only linear models and trees"),
        (make_pipeline(PolynomialFeatures(), LogisticRegression(max_iter=999)), "runs as it is"),
    ],
)
def test_an_imported_model_that_may_not_is_refused(model, reason):
    with in_this_process(), pytest.raises(InputError, match=f"'theirs' is refused: .*{reason}"):
        imported(model, increasing="debt")
