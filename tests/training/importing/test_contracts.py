"""A model gets its rows in the types that it was fitted on, or the import says why not."""

import json
from datetime import date

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

from tests.training.importing import own_code
from tests.training.importing.generated import one_hot, own
from tests.training.importing.light import Imported
from votary.errors import InputError

pytestmark = pytest.mark.usefixtures("in_process")

LEVELS = np.arange(120) % 4
Y = np.array([3.0, -2, 8, 1])[LEVELS]
FEW = {"n_estimators": 4, "n_jobs": 1}
SMALL = {"min_child_samples": 3, "min_data_per_group": 3, "verbose": -1, **FEW}


def column(*cells, dtype=None):
    return pd.DataFrame({"x": pd.Series([cells[level] for level in LEVELS], dtype=dtype)})


def fitted(step, rows):
    return make_pipeline(step, Ridge()).fit(rows, Y)


def as_csv(rows, targets=Y):
    return rows.assign(y=targets).to_csv(index=False).encode()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    "rows",
    [
        column("a", "b", np.nan, "c"),
        column("a", "b", None, "c", dtype=object),
        column("a", "b", "", "NA"),
        column("a", "A", " a", "?"),
        column(True, False, np.nan, True, dtype=object),
        column("01", "1", "2", "003"),
        column(*range(10**17, 10**17 + 4)),
        column(*pd.interval_range(0, 4), dtype="category"),
        column(*(date(2024, 1, day) for day in range(1, 5))),
    ],
    ids=[
        "gaps",
        "None",
        "blanks",
        "spellings",
        "booleans",
        "digits",
        "long integers",
        "bins",
        "dates",
    ],
)
def test_categories_keep_their_types_through_a_file(rows, compiled):
    original = fitted(one_hot() if compiled else own(own_code.unchanged, one_hot()), rows)
    imported = Imported(original, as_csv(rows))
    assert imported.is_compiled == (compiled and rows["x"].dtype != int)
    imported.check(rows[:8], original.predict(rows[:8]))


@pytest.mark.parametrize(("fitted_as", "written_as"), [(float, float), (float, int), (int, float)])
def test_a_gap_does_not_change_the_type_of_its_neighbours(fitted_as, written_as):
    rows = column(1, 2, 3, 4, dtype=fitted_as)
    original = fitted(own(own_code.as_text, one_hot()), rows)
    imported = Imported(original, as_csv(rows.astype(written_as)))
    beside_a_gap = imported.outputs([[None], [1], [2.0], [2.5]])[1:3]
    np.testing.assert_allclose(beside_a_gap.ravel(), original.predict(rows[:2]))


@pytest.mark.parametrize("step", [own_code.graded, own_code.graded_or_five])
def test_a_word_that_a_users_code_knows_is_no_gap(step):
    rows = column("None", "Low", "Mid", "High")
    original = fitted(own(step), rows)
    Imported(original, as_csv(rows)).check(rows[:8], original.predict(rows[:8]))


def test_a_word_that_a_users_code_does_not_know_is_a_gap():
    rows = column("a", "b", np.nan, "c")
    original = fitted(own(own_code.flagged_gaps), rows)
    written = rows.fillna("NA")
    Imported(original, as_csv(written)).check(written[:8], original.predict(rows[:8]))


def test_an_imputer_shows_that_a_file_held_float32():
    rows = column(0.1, 0.7, np.nan, 0.3, dtype="float32")
    steps = SimpleImputer(), PolynomialFeatures(2), xgboost.XGBRegressor(**FEW)
    original = make_pipeline(*steps).fit(rows, Y)
    imported = Imported(original, as_csv(rows))
    assert imported.pipeline.preprocessor.columns[0].dtype == "float32"
    imported.check(rows[:8], original.predict(rows[:8]))


def test_text_arrives_as_it_was_sent():
    rows = pd.DataFrame({"x": [f"{' ' * level}no {row}" for row, level in enumerate(LEVELS)]})
    rows["note"] = 'two\n"lines"'
    original = fitted(make_column_transformer((CountVectorizer(analyzer="char"), "x")), rows)
    content = as_csv(rows[["note", "x"]].replace("\n", "", regex=True)) + b'"a\nb",c,1\n'
    imported = Imported(original, content)
    imported.check(rows[:8], original.predict(rows[:8]))
    np.testing.assert_allclose(imported.outputs(content).ravel()[:-1], original.predict(rows))


@pytest.mark.parametrize("zone", ["+09:00", "America/New_York"])
def test_times_arrive_in_the_zone_that_was_fitted(zone):
    local = pd.Timestamp("2024-01-01 12:00") + pd.to_timedelta(np.arange(120) * 72 + LEVELS, "h")
    rows = pd.DataFrame({"x": local.tz_localize(zone)})
    original = make_pipeline(own(own_code.hours), DecisionTreeRegressor()).fit(rows, Y)
    imported = Imported(original, as_csv(rows))
    imported.check(rows.assign(x=rows["x"].dt.tz_convert("UTC")), Y)


def berlin(day):
    local = pd.Timestamp(day) + pd.to_timedelta(np.arange(120) // 4 * 24 + LEVELS, "h")
    return pd.DataFrame({"x": local.tz_localize("Europe/Berlin")})


def test_written_times_keep_the_offset_that_they_were_sent_with():
    winter, summer = (berlin(day).map(pd.Timestamp.isoformat) for day in ("2025-01", "2025-07"))
    original = fitted(own(own_code.written_hours), winter)
    Imported(original, as_csv(winter)).check(summer, original.predict(summer))


def test_another_offset_is_refused_if_one_season_does_not_show_the_zone():
    winter, summer = berlin("2025-01"), berlin("2025-07")
    original = fitted(own(own_code.hours), winter)
    imported = Imported(original, as_csv(winter))
    imported.check(winter, original.predict(winter))
    imported.outputs([imported.schema.example()])
    imported.check_refused(summer, r"is not in UTC\+01:00")
    Imported(original, winter.assign(y=Y)).check(summer, original.predict(summer))


@pytest.mark.filterwarnings("ignore:Parsing dates")
def test_dates_that_a_spreadsheet_rewrote_reach_a_model_that_guesses_their_layout():
    rows = column("2025-01-25", "2025-03-04", "2025-07-02", "2025-11-05")
    original = fitted(own(own_code.guessed_months), rows)
    written = column("25/01/2025", "04/03/2025", "02/07/2025", "05/11/2025")
    for shift in range(2):  # Whether the model fails turns on which date comes first.
        table = as_csv(written.iloc[np.roll(np.arange(120), shift)])
        Imported(original, table).check(rows[:8], original.predict(rows[:8]))


@pytest.mark.parametrize("is_file", [True, False])
def test_a_zero_that_the_model_heeds_is_never_dropped(is_file):
    rows = column("01234", "02139", "10001", "21201")
    original = fitted(own(own_code.prefixes, one_hot()), rows)
    stripped = rows.astype(int)
    table = as_csv(stripped) if is_file else stripped.assign(y=Y)
    imported = Imported(original, table)
    imported.check(stripped[:8], original.predict(stripped[:8]))
    imported.check_refused(rows, "'01234' would lose a zero")
    Imported(original, table, categorical="x").check(rows[:8], original.predict(rows[:8]))


def test_percentages_are_refused_until_their_scale_is_given():
    rows = column(10, 45, 60, 99)
    written = rows.map("{}%".format)
    original = Ridge().fit(rows, Y)
    with pytest.raises(InputError, match=r"numbers in 'x'.*45 or 0.45.*`numeric="):
        Imported(original, as_csv(written))
    Imported(original, as_csv(written), numeric="x").check(written, original.predict(rows))
    Imported(original, as_csv(rows)).check_refused(written, "'10%' could be a share")


@pytest.mark.parametrize("step", [one_hot(), "passthrough"])
def test_booleans_in_another_language_are_refused_by_their_column(step):
    original = fitted(step, column(True, False, True, False))
    with pytest.raises(InputError, match=r"in 'x'.*Write"):
        Imported(original, as_csv(column("WAHR", "FALSCH", "WAHR", "FALSCH")))


def test_xgboost_that_stopped_early_keeps_its_categories():
    rows = column("s", "m", "l", "xl", dtype=pd.CategoricalDtype(["s", "m", "l", "xl"]))
    booster = xgboost.XGBRegressor(enable_categorical=True, early_stopping_rounds=1, **FEW)
    booster.fit(rows, Y, eval_set=[(rows, -Y)], verbose=False)
    imported = Imported(booster, as_csv(rows))
    assert imported.is_compiled
    imported.check(rows, booster.predict(rows))


@pytest.mark.parametrize(
    ("step", "rows", "cause"),
    [
        (own_code.centred, column(1.5, 2, 3, 4), "sent by themselves"),
        (own_code.filled_by_mean, column(1.5, 2, 3, 4), "a gap in 'x' when it is sent with other"),
        (own_code.filled_from_above, column("a", "b", "c", "d"), "a gap in 'x' when it is sent"),
        (own_code.lengths, column("a", "NA", "abc", "abcd"), "'NA' in 'x' as a word or as a gap"),
        (own_code.hashed, column("01", "1", "22", "003"), "as int64 or .*as text"),
        (own_code.codes, column("s", "m", "l", "xl", dtype="category"), "`categories=`"),
    ],
    ids=["its batch", "mean of a batch", "row above", "word or gap", "digits", "codes"],
)
def test_what_cannot_be_known_is_refused(step, rows, cause):
    with pytest.raises(InputError, match=cause):
        Imported(fitted(own(step), rows), as_csv(rows))


def test_the_options_that_a_refusal_names_settle_it():
    digits = column("01", "1", "22", "003")
    original = fitted(own(own_code.hashed), digits)
    Imported(original, as_csv(digits), categorical="x").check(digits, original.predict(digits))
    words = column("a", "NA", "abc", "abcd")
    original = fitted(own(own_code.lengths), words)
    Imported(original, as_csv(words), categorical="x").check(words, original.predict(words))
    sizes = column("s", "m", "l", "xl", dtype=pd.CategoricalDtype(["s", "m", "l", "xl"]))
    original = fitted(own(own_code.codes), sizes)
    imported = Imported(original, as_csv(sizes), categories="x=s,m,l,xl")
    imported.check(sizes, original.predict(sizes))


def test_an_ordered_category_is_told_from_integers_like_it():
    rows = column(1, 2, 3, 4, dtype=pd.CategoricalDtype([1, 2, 3, 4], ordered=True))
    rows.insert(0, "count", np.arange(120) // 30 + 1)
    original = lightgbm.LGBMRegressor(**SMALL).fit(rows, Y + rows["count"])
    Imported(original.booster_, as_csv(rows)).check(rows, original.predict(rows))


@pytest.mark.parametrize("options", [{}, {"categorical": "x"}])
def test_integer_categories_reach_a_calibrated_booster(options):
    rows = column(10, 20, 30, 40, dtype="category")
    original = CalibratedClassifierCV(lightgbm.LGBMClassifier(**SMALL), cv=2).fit(rows, Y > 2)
    imported = Imported(original, as_csv(rows, Y > 2), **options)
    assert imported.is_compiled
    imported.check(rows, original.predict_proba(rows))


def test_categories_that_xgboost_garbled_come_from_the_table_or_its_type():
    def original(order):
        rows = column("Bern", "Genève", "Zürich", "Bern", dtype=pd.CategoricalDtype(order))
        return rows, xgboost.XGBRegressor(enable_categorical=True, **FEW).fit(rows, Y)

    rows, booster = original(["Bern", "Genève", "Zürich"])
    Imported(booster, as_csv(rows)).check(rows, booster.predict(rows))
    rows, booster = original(["Zürich", "Bern", "Genève"])
    Imported(booster, rows.assign(y=Y)[LEVELS != 1]).check(rows, booster.predict(rows))
    with pytest.raises(InputError, match="has not kept the names of the 3 categories of 'x'"):
        Imported(booster, as_csv(rows))


def test_categories_that_an_old_xgboost_never_kept_must_be_given(tmp_path):
    rows = column(1, 2, 3, 4, dtype=pd.CategoricalDtype([4, 3, 2, 1]))
    booster = xgboost.XGBRegressor(enable_categorical=True, **FEW).fit(rows, Y)
    document = json.loads(bytes(booster.get_booster().save_raw("json")))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    (tmp_path / "old.json").write_text(json.dumps(document))
    for options in ({}, {"categories": "x=1"}):
        with pytest.raises(InputError, match=r"has not kept the names.*`categories=`"):
            Imported(tmp_path / "old.json", as_csv(rows), **options)
    imported = Imported(tmp_path / "old.json", as_csv(rows), categories="x=4,3,2,1")
    imported.check(rows, booster.predict(rows))


@pytest.mark.parametrize("kind", ["ints", "words"])
def test_a_file_of_xgboost_2_is_refused_until_its_categories_are_given(kind, shared):
    files = [shared / "faults" / f"xgboost2_{kind}.{suffix}" for suffix in ("json", "csv")]
    with pytest.raises(InputError, match="has not kept the names"):
        Imported(*files, ignore="own")


@pytest.mark.parametrize(
    ("codes", "other"), [(("401", "401.1", "250", "V45"), "401.0"), (("4.0", "4.1", "5", "6"), "4")]
)
def test_a_code_keeps_its_digits(codes, other):
    rows = column(*codes)
    model = fitted(one_hot(), rows)
    later = column(*codes[:3], other)
    Imported(model, as_csv(later)).check(later, model.predict(later))
    Imported(model, rows.assign(y=Y)).check(later, model.predict(later))
