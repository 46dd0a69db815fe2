"""Each exporter against the step that it stands for."""

import warnings
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn import datasets, ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.naive_bayes import GaussianNB

from tests.onnx_export.running import compiled, step_on
from votary.ensemble.column_map import MAPPING, ColumnMap
from votary.ensemble.combiners import COMBINERS, Validation
from votary.ensemble.decisions.cuts import Cut, Threshold, Tilt
from votary.ensemble.encoders.arithmetic import SIGNS, Arithmetic
from votary.ensemble.encoders.lookups import Lookups, make_keys
from votary.ensemble.encoders.terms import terms_of
from votary.ensemble.encoders.text import TextProjection, TfIdf
from votary.ensemble.graph import Step
from votary.ensemble.members.calibrated import Calibrated
from votary.ensemble.members.links import LINKS
from votary.ensemble.members.network import ACTIVATIONS, Network
from votary.ensemble.members.relabelled import Relabelled
from votary.ensemble.preprocessing import FEATURE, Operation, Preprocessor
from votary.onnx_export import members
from votary.onnx_export.builder import concatenate
from votary.onnx_export.columns import Rows, read_rows
from votary.onnx_export.table import EXPORTERS, REASONS
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn, Values
from votary.schema.rows import RowReader
from votary.schema.spelling import CellError
from votary.training.exporters import export
from votary.training.roster.specs import calibrated

NAN = np.nan


def concrete_kinds(kind):
    if kind.__module__.startswith("votary.training."):  # No version holds such a step.
        return
    if kind.__module__.startswith("votary.") and not getattr(kind, "__abstractmethods__", ()):
        yield kind
    for subclass in kind.__subclasses__():
        yield from concrete_kinds(subclass)


def test_every_kind_has_an_exporter_or_a_reason():
    bases = [Column, TfIdf, *get_args(Step), *get_args(Cut)]
    kinds = {kind for base in bases for kind in concrete_kinds(base)} | set(Operation)
    assert kinds == EXPORTERS.keys() ^ REASONS.keys()
    assert members.LINKS.keys() == LINKS.keys()
    assert members.ACTIVATIONS.keys() == ACTIVATIONS.keys()


def reading(column, dtype=object):
    return compiled(lambda cells: read_rows(cells.builder, [column], ["x0"]).numbers.take(0), dtype)


def on_values(step, numbers):
    run = compiled(lambda given: given.builder.add(step, Rows((), (), given)), float)
    assert len(run(numbers[:0])) == 0
    return run(numbers)


def test_dates_are_read_to_the_last_bit():
    random = np.random.default_rng(0)
    days = np.datetime64("0002-01-01") + random.integers(0, 3_650_000, 300)
    moments = np.datetime64("1900-01-01", "us") + random.integers(0, 9e15, 300)
    endings = ["", "Z", "+05:30", "-11:00", "789", "+0030", "-0945", "+02"]
    texts = [*map(str, days), *(f"{moment}{random.choice(endings)}" for moment in moments)]
    texts += ["", "2000-02-29", "2024-12-31 23:59", "2024-01-01T00:00:07.5-00:30", "0001-01-01"]
    column = DateColumn(name="day")
    run = reading(column)
    np.testing.assert_array_equal(run(texts), [column.read(text)[0] for text in texts])
    assert run([]).shape == (0,)


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        (
            DateColumn(name="it"),
            ["2024-02-29"],
            ["2023-02-29", "1900-02-29", "2024-04-31", "2024-13-01", "0000-01-01", "soon", "18:30"],
        ),
        (DateColumn(name="it"), [""], ["2024-01-01T25:00", "2024-01-01T10:61", "01/02/2024"]),
        (DateColumn(name="it", time_only=True), ["18:30", "00:00:01.25", ""], ["2024-01-01"]),
        (
            DateColumn(name="it", offset=60),
            ["2024-01-01T10:00+01:00", "2024-01-01T10:00", "2024-01-01"],
            ["2024-01-01T10:00Z", "2024-01-01T10:00:00-01:00"],
        ),
        (
            DateColumn(name="it", heeds_zones=True, zoned=True),
            ["2024-01-01T10:00+01:00", "2024-01-01 10:00Z", "2024-01-01", ""],
            ["2024-01-01T10:00", "2024-01-01 10:00:00.5"],
        ),
        (
            DateColumn(name="it", heeds_zones=True, zoned=False, low=0, typical=1.5, high=3),
            ["2024-01-01T10:00", "2024-01-01", ""],
            ["2024-01-01T10:00Z", "2024-01-01T10:00-05:00"],
        ),
        (
            DateColumn(name="it", heeds_zones=True, zoned=False, low=0, typical=1, high=3),
            ["2024-01-01T00:00Z", "2024-01-01T00:00+00:00", "2024-01-01T10:00"],
            ["2024-01-01T00:00+01:00", "2024-01-01T15:00Z"],
        ),
        (
            DateColumn(name="it", years=(2005, 2025), assumed_century=True),
            ["2015-03-25", "1936-01-01", ""],
            ["1915-03-25", "1935-12-31T23:59"],
        ),
        (NumericColumn(name="it", is_exposure=True), [1e-9, 2.0], [0.0, -1.0, NAN]),
        (
            NumericColumn(name="it", unit="%", heeds_signs=True, low=5, high=9),
            [0.0, 45.0],
            [0.45, -0.45],
        ),
        (NumericColumn(name="it", missing=("inf",)), [np.inf, -3e38], [-np.inf, 1e39]),
    ],
)
def test_a_cell_that_the_reader_refuses_stops_the_run(column, good, bad):
    run = reading(column, float if column.type == "numeric" else object)
    np.testing.assert_array_equal(run(good), [column.read(cell)[0] for cell in good])
    for cell in bad:
        with pytest.raises(CellError):
            column.read(cell)
        with pytest.raises(Exception, match=r"Column 'it'|beyond 3\.4e38"):
            run([*good, cell])


def test_categories_gaps_and_new_names():
    closed = CategoricalColumn(name="it", typical=0, categories=("NA", "é"), missing=("none",))
    cells = ["NA", "é", "", "N/A", "none", "new"]
    np.testing.assert_array_equal(reading(closed)(cells), [0, 1, NAN, NAN, NAN, NAN])
    opened = reading(replace(closed, open_ended=True))(cells)
    np.testing.assert_array_equal(np.sign(opened), [0, 1, NAN, NAN, NAN, -1])
    verbatim = replace(closed, categories=("", "NA"), verbatim=True)
    np.testing.assert_array_equal(np.sign(reading(verbatim)(cells)), [1, -1, 0, -1, NAN, -1])


def test_categories_match_as_they_do_in_votary():
    lists = [
        ("007", "1.50", "AA", "aa", "true"),
        ("Inc.", "basic", "pay as you go"),
        ("Basic", "Straße", "Zürich", "東京"),
    ]
    columns = [
        CategoricalColumn(name=f"c{place}", typical=0, categories=words, open_ended=place == 1)
        for place, words in enumerate(lists)
    ]
    run = compiled(
        lambda *cells: read_rows(cells[0].builder, columns, ["x0", "x1", "x2"]).numbers,
        *[object] * 3,
    )
    cells = [
        "7",
        " 7.0",
        "07",
        "1.5",
        "1.50 ",
        "AA ",
        " aa",
        "Aa",
        "tRUE",
        "Basic ",
        "BASIC.",
        "inc",
    ]
    cells += ["Pay  as\u00a0you go", "ba\u200bsic", "\uff42asic", "basics", "STRASSE", " zÜrich"]
    cells += ["Zu\u0308rich", "東京\u3000", "大阪", " n/A", " ", "", "basic" + " " * 250, "-0.5"]
    rows = [
        *np.random.default_rng(0).choice(cells, (50, 3)).tolist(),
        *([cell] * 3 for cell in cells),
    ]
    expected = RowReader(columns, accepted=()).read(rows).values.numbers
    np.testing.assert_array_equal(run(*zip(*rows, strict=True)).clip(-1), expected.clip(-1))
    assert run([], [], []).shape == (0, 3)
    for row, cause in [
        (["7.00", "", ""], "'c0' is a number"),
        (["", "", " zu\u0308rich"], "'c2' has an accent"),
    ]:
        with pytest.raises(Exception, match=cause):
            run(*zip(row, strict=True))


def test_keys_are_hashed_as_votary_hashes_them():
    powers = np.ldexp(1.0, np.arange(-1074, 127))
    sizes = np.concatenate([powers, np.nextafter(powers, 0), np.nextafter(powers, 9e99), [0, NAN]])
    first = np.concatenate([sizes, -sizes])
    numbers = np.column_stack([first, np.random.default_rng(0).normal(size=len(first)).round(1)])
    columns = np.array([[0, 0], [1, 0]])
    keys = np.unique(make_keys(np.ascontiguousarray(numbers[100:]), columns))
    encoder = Lookups(columns, keys, np.arange(len(keys) + 1.0)[:, None], ["place"])
    np.testing.assert_array_equal(on_values(encoder, numbers), encoder.encode(Values(numbers), {}))


def test_arithmetic_gives_gaps_for_overflow_and_division_by_zero():
    numbers = np.array([[1, 3], [1, 0], [0, 0], [3e38, -3e38], [NAN, 1]])
    encoder = Arithmetic(np.array([[0, sign, 1] for sign in reversed(range(len(SIGNS)))]))
    np.testing.assert_array_equal(on_values(encoder, numbers), encoder.encode(Values(numbers), {}))


def test_every_operation_and_scaling_rounds_alike():
    scalings = [(NAN, 0, 1, 0, 0), (2, 0.1, 0.3, 0, 0), (2, 0, 1, 0, 3), (NAN, 0, 1, 3, 5)]
    records = [(0, operation, 3, *scaling) for scaling in scalings for operation in Operation]
    knots = np.array([[-5, -1], [3, 0.1], [20_000, 0.7], [1, 2], [7, 9]])
    step = Preprocessor(np.array(records, FEATURE), knots)
    far = np.random.default_rng(0).uniform(-719_000, 2_900_000, 2000)
    numbers = np.concatenate([np.arange(-800, 800), far, [NAN, 20_000]])[:, None]
    np.testing.assert_array_equal(on_values(step, numbers), step.transform(Values(numbers)))


@pytest.mark.parametrize("zeros_are_gaps", [False, True])
def test_an_imported_models_tables_and_scalers(zeros_are_gaps):
    records = [(0, 7, 1, -1, 0, 2), (1, NAN, 0, 0, 0, 2), (1, 0, 1, NAN, 2, 4), (0, 5, 0, 0, 0, 0)]
    entries = np.array([[0, 4], [1, 0], [-0.0, 8], [2.5, NAN]])
    steps = np.array([[0.1, 3, 1, 0, -np.inf, np.inf], [0, 1, 0.7, 0.2, 0, 1]])
    step = ColumnMap(np.array(records, MAPPING), entries, steps, zeros_are_gaps)
    numbers = np.array([[0, 0], [1, 2.5], [2, -9], [NAN, 99], [-0.0, NAN], [2.5, 1]])
    np.testing.assert_array_equal(on_values(step, numbers), step.transform(Values(numbers)))


@pytest.mark.parametrize("verbatim", [False, True])
def test_the_words_of_new_names_are_read_as_votary_reads_them(verbatim, capfd):
    known = ("Bus Operator II", "Fire/Rescue Lt.", "Straße № 5", "東京 office", "Élève a-b")
    known += ("AA b", "aa b", "वरिष्ठ प्रबंधक", "ผู้จัดการ", "영업 부장", "மேலாளர்")
    column = CategoricalColumn(
        name="job", typical=0, categories=known, open_ended=True, verbatim=verbatim
    )
    random = np.random.default_rng(0)
    vocabulary = np.unique(np.concatenate([terms_of(name) for name in known]))
    tf_idf = TfIdf(0, list(known), vocabulary, random.uniform(1, 3, len(vocabulary)))
    projection = random.normal(size=(len(vocabulary), 2)).astype(np.float32)
    encoder = TextProjection(tf_idf, projection, ["a", "b"])

    def encode(cells):
        rows = read_rows(cells.builder, [column], ["x0"], ["job"])
        return concatenate([cells.builder.add(encoder, rows), rows.numbers.at_least(-1)])

    run = compiled(encode, object)
    parts = [*" ".join(known).split(), "STRASSE", "京", "x", "/", "™", "\u2026", "ii,", "\u00b4"]
    parts += [" ", "\t", "\u00a0", "\u200b", "\uff22\uff35\uff33", "经理", "🚀", "مدير", "\u0958"]
    blends = [random.choice(["", " "]).join(random.choice(parts, 4)) for _ in range(40)]
    respelled = [" bus  OPERATOR ii. ", "fire/rescue lt", "AA  b", "aa b. ", "Aa b", " ", " n/A"]
    long = ["x" * size + " bus" for size in (95, 96, 97, 995, *([] if verbatim else [998, 2000]))]
    for names in [[*known, "", *blends, *respelled], known, ["z"], ["!"], ["  "], long]:
        values = RowReader([column], accepted=()).read([[name] for name in names]).values
        found = run(names)
        np.testing.assert_allclose(found[:, :-1], encoder.encode(values, {}), rtol=0, atol=1e-12)
        is_filled = ~np.isnan(values.numbers[:, 0])
        np.testing.assert_array_equal(found[is_filled, -1:], values.numbers[is_filled].clip(-1))
    assert run([]).shape == (0, 4)
    assert "re2.cc" not in capfd.readouterr().err  # RE2 logs each use of too large an expression.
    for name in ("e\u0301", "e\u200b\u0301", "\u1100\u1161", "q\u0307\u0323", "\uff76\uff9e"):
        with pytest.raises(Exception, match="A new name in column 'job' has an accent"):
            run([known[0], name])


def fitted(estimator, classes, unit=1):
    """Return a compiled member, and rows that include its own, and some far from them."""
    features, targets = datasets.make_classification(
        90, 5, n_informative=4, n_redundant=0, n_classes=classes or 4, random_state=0
    )
    features *= unit
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(features[:60], targets[:60] + (0 if classes else features[:60, 0] ** 2))
    return export(estimator), np.vstack([features, 100 * features[:9]])


def assert_same_member(member, rows):
    width = rows.shape[1]
    run = compiled(lambda given: given.builder.add(member, given, width), float)
    expected = member.predict(rows)
    np.testing.assert_allclose(run(rows), expected, rtol=1e-9, atol=1e-9)
    assert run(rows[:0]).shape == expected[:0].shape


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (ensemble.GradientBoostingClassifier(n_estimators=3), 3),
        (tree.DecisionTreeClassifier(ccp_alpha=0.03), 3),
        (tree.DecisionTreeRegressor(min_samples_split=99), 0),
        (ensemble.AdaBoostRegressor(n_estimators=4), 0),
        (linear_model.PoissonRegressor(), 0),
        (neural_network.MLPClassifier(4, activation="logistic", max_iter=2), 3),
        (neural_network.MLPClassifier((4, 3), activation="tanh", max_iter=2), 2),
        (GaussianNB(), 3),
        (calibrated(svm.SVC()), 4),
        (svm.SVR(epsilon=99), 0),  # It has no support vectors.
        (GaussianProcessClassifier(optimizer=None), 3),
        (neighbors.KNeighborsClassifier(4, weights="distance"), 3),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_member_gives_its_own_answers(estimator, classes):
    assert_same_member(*fitted(estimator, classes))


def test_a_kernel_keeps_its_digits_on_unscaled_columns():
    member, rows = fitted(svm.SVR(gamma=1.0), 0, unit=1e6)
    assert_same_member(member, rows + 0.3)


def test_a_forests_ties_are_exact():
    forest = ensemble.ExtraTreesClassifier(20, min_samples_leaf=3, random_state=0)
    member, rows = fitted(forest, 3)
    np.testing.assert_array_equal(step_on(member, rows, 5), member.predict(rows))


def test_trees_route_gaps_sets_and_thresholds_alike():
    random = np.random.default_rng(0)
    features = np.column_stack([random.integers(0, 40, (500, 2)), random.normal(size=(500, 2))])
    targets = np.sin(features).sum(axis=1)
    features[random.random(500) < 0.2, 1:3] = NAN
    booster = LGBMRegressor(n_estimators=8, min_data_per_group=5, n_jobs=1, verbose=-1)
    member = export(booster.fit(features, targets, categorical_feature=[0, 1]))
    assert len(member.sets)
    thresholds = member.nodes["threshold"][np.isfinite(member.nodes["threshold"])]
    odd = [NAN] * 20 + [-1, -0.5, 39, 40, 41, 1e30, *thresholds, *np.nextafter(thresholds, 9e9)]
    rows = np.where(random.random((500, 4)) < 0.5, features, random.choice(odd, (500, 4)))
    assert_same_member(member, rows)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("response", ["probabilities", "scores"])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
def test_calibrated_members_with_other_classes(method, response, classes):
    random = np.random.default_rng(0)
    has_scores = response == "scores"
    width = 1 if has_scores and classes == 2 else classes
    link = "identity" if has_scores else "softmax"
    inner = [Network([random.normal(size=(2, width))], [np.zeros(width)], "relu", link)] * 2
    shape = {"sigmoid": 2, "isotonic": (2, 5), "temperature": 1}[method]
    count = 2 if classes == 2 or method == "temperature" else 2 * classes
    curves = [np.sort(random.random(shape)) for _ in range(count)]
    member = Calibrated(tuple(inner), np.array([0, 2, 4]), response, method, curves, classes)
    moved = Relabelled(member, np.array([3, 0, 1][:classes]), 4)
    assert_same_member(moved, random.normal(size=(40, 4)))


@pytest.mark.parametrize("name", COMBINERS)
def test_a_pooling_keeps_ties_and_zeros(name):
    random = np.random.default_rng(0)
    votes = random.multinomial(4, [0.3, 0.3, 0.4], (120, 4)) / 4
    validations = {
        "classification": Validation(votes, votes.sum(axis=1).argmax(axis=1)),
        "regression": Validation(votes[:, :, :1].copy(), votes[:, :, 0].mean(axis=1)),
    }
    for task in COMBINERS[name].tasks:
        validation = validations[task]
        combiner = COMBINERS[name].fit(validation[np.arange(60)])
        opinions = validation.opinions.take(combiner.needs, axis=1)
        run = compiled(
            lambda x, step=combiner.pooling, sizes=opinions.shape[1:]: x.builder.add(
                step, x, *sizes
            ),
            float,
        )
        expected = combiner.pooling.pool(opinions)
        np.testing.assert_allclose(run(opinions), expected, rtol=0, atol=1e-12)
        np.testing.assert_array_equal(run(opinions).argmax(axis=1), expected.argmax(axis=1))
        assert run(opinions[:0]).shape == expected[:0].shape


@pytest.mark.parametrize(
    "cut", [Threshold(0, 0.25), Threshold(1, 0.5), Tilt(np.array([0, 0.25]), np.array([1, 2.0]))]
)
def test_a_cut_settles_ties_alike(cut):
    probabilities = np.array([[0.5, 0.5], [0.25, 0.75], [0.2, 0.8], [1, 0]])
    np.testing.assert_array_equal(step_on(cut, probabilities), cut.choose(probabilities))
