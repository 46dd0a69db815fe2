"""What a picture shows is what the model answers, under the names that the user gave."""

from datetime import date, time
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from tests.report.odd_names import CHINESE, DAY, MATHS, SCRIPT, TARGET
from votary.errors import InputError
from votary.evaluation.formatting import find_score
from votary.evaluation.scorer import all_answers
from votary.report import labels
from votary.report.plots import style
from votary.report.plots.effects import effects
from votary.report.plots.image import render_image
from votary.report.plots.predictors import background
from votary.report.plots.scales import scale_for
from votary.report.plots.selection import choose_plot, informative_columns
from votary.schema import CategoricalColumn, NumericColumn, Values

pytestmark = pytest.mark.slow

BOOK = ["majority_vote", "dempster_shafer", "accuracy_weighting", "entropy_weighting"]


def drawn(panel):
    with style.plot_style():
        axes = Figure().add_subplot()
        panel.draw(axes)
    return axes


def words(picture):
    root = ElementTree.fromstring(render_image(picture, "svg")[0])
    return [text.text for text in root.iterfind(".//{*}text")]


def shading(axes):
    """The middle of each painted cell, and whether it is blue, the first class's colour."""
    image = axes.images[0]
    left, right, bottom, top = image.get_extent()
    red, _, blue = np.moveaxis(image.get_array(), 2, 0)
    x = left + (np.arange(red.shape[1]) + 0.5) * (right - left) / red.shape[1]
    y = bottom + (np.arange(red.shape[0]) + 0.5) * (top - bottom) / red.shape[0]
    return *(grid.ravel() for grid in np.meshgrid(x, y)), (blue > red).ravel()


def averaged(model, answer, cells):
    """The mean answer over the picture's real rows, one row at a time, with these cells set."""
    answers = []
    for row in background(model, len(cells)).numbers:
        values = np.tile(row, (len(next(iter(cells.values()))), 1))
        for place, column in cells.items():
            values[:, place] = column
        answers.append(answer(Values(values)))
    return np.mean(answers, axis=0)


def assert_shows_most_decisions(costly, answer, picture):
    """A cell has the class that most real rows get at a cost of 5, and not that of their mean."""

    def flags_and_chances(values):
        no, yes = answer(values).T
        return np.column_stack([5 * yes > no, yes > no, yes])

    x, y, blue = shading(drawn(picture.panels[0]))
    flagged, flagged_without_costs, chance = averaged(costly, flags_and_chances, {2: x, 0: y}).T
    assert np.array_equal(blue, flagged <= 0.5)
    assert not np.array_equal(blue, flagged_without_costs <= 0.5)
    assert not np.array_equal(blue, chance <= 1 / 6)


def test_the_books_figure_has_each_combiners_boundary_points_and_errors(moons):
    picture = choose_plot(moons, combiners=BOOK)
    assert [panel.title for panel in picture.panels] == BOOK
    for name, panel in zip(BOOK, picture.panels, strict=True):
        axes = drawn(panel)
        x, y, blue = shading(axes)
        predictions = moons.ensemble.predict(Values(np.column_stack([x, y])), name).predictions
        assert np.array_equal(blue, predictions == 0)
        score = next(line for line in moons.record["leaderboard"] if line["name"] == name)
        expected = f"validation error {score['error']:.1%}, test {score['test_error']:.1%}"
        assert panel.subtitle.replace("\xa0", "") == expected
        dots = {tuple(dot) for dot in axes.collections[-1].get_offsets()}
        targets = moons.ensemble.validation.targets
        assert dots == set(
            map(tuple, moons.sample.numbers[targets == np.bincount(targets).argmin()])
        )
    assert "real rows" not in picture.caption
    assert "refitted" not in picture.caption


def test_costs_move_the_boundary_and_other_columns_are_averaged(costly):
    picture = choose_plot(costly, ["spend", "MONTHS"], ["stacking"])
    assert_shows_most_decisions(costly, lambda v: costly.ensemble.outputs(v, "stacking"), picture)
    assert "mean answer for 30 real rows" in picture.caption
    cost = find_score(costly.record["leaderboard"], "combiner", "stacking")["cost"]
    assert picture.panels[0].subtitle == f"validation cost {cost:.3f}"
    assert "least expected cost" in picture.caption
    assert "refitted" in picture.caption


def test_a_band_shows_its_own_category(churn):
    axes = drawn(choose_plot(churn, ["months", "plan"], members=["linear"]).panels[0])
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["basic", "plus", "premium"]
    x, y, blue = shading(axes)
    votes = averaged(churn, lambda v: churn.ensemble.opinions(v) >= 0.5, {0: x, 1: y.round()})
    assert np.array_equal(blue, votes[:, list(churn.ensemble.pipelines).index("linear"), 0] >= 0.5)


def test_a_regression_curve_is_the_members_prediction(houses):
    picture = choose_plot(houses, ["area"])
    assert [panel.title.split()[0] for panel in picture.panels] == [
        *houses.ensemble.pipelines,
        houses.ensemble.default_combiner,
    ]
    x, y = drawn(picture.panels[0]).lines[0].get_data()
    assert y == pytest.approx(averaged(houses, houses.ensemble.opinions, {0: x})[:, 0, 0])


def test_an_effect_is_close_to_the_partial_dependence_over_every_row(houses):
    area, kind = (drawn(panel).lines[0].get_data() for panel in effects(houses, [0, 1]).panels)
    for place, (positions, heights) in enumerate([area, kind]):
        for position, height in list(zip(positions, heights, strict=True))[::2]:
            values = houses.sample.numbers.copy()
            values[:, place] = position
            assert height == pytest.approx(houses.ensemble.outputs(Values(values)).mean(), abs=15e3)
    assert np.polyfit(*area, 1)[0] == pytest.approx(2000, rel=0.15)


def test_pairs_has_a_panel_for_every_pair(churn):
    panels = choose_plot(churn, members=["tree"], pairs=True).panels
    pairs = {frozenset((a.get_xlabel(), a.get_ylabel())) for a in map(drawn, panels)}
    assert len(panels) == len(pairs) == 6


def test_odd_names_stay_text(odd):
    shown = words(choose_plot(odd, pairs=True))
    assert {SCRIPT, MATHS, CHINESE, DAY, "<script>", "北京", "a\\u202eb", "2023"} <= set(shown)
    assert any(TARGET in text for text in shown)


def test_a_png_reports_only_the_characters_that_no_font_has(odd, monkeypatch):
    picture = choose_plot(odd, [DAY], ["greedy"])
    monkeypatch.setattr(style, "_CJK_FONTS", ())
    image, lacking = render_image(picture, "png")
    assert image.startswith(b"\x89PNG")
    assert set(lacking) == set(CHINESE + DAY)
    assert render_image(picture, "svg")[1] == ""


def test_a_png_falls_back_to_a_chinese_font(odd):
    if not set(style._CJK_FONTS) & set(style.font_manager.get_font_names()):
        pytest.skip("no Chinese font is installed")
    assert render_image(choose_plot(odd, [DAY], ["greedy"]), "png")[1] == ""


def test_a_class_without_a_colour_is_named_where_it_wins(trained):
    x = np.arange(100)
    table = pl.DataFrame({"x": x + 0.5, "y": [f"_c{value // 10}" for value in x]})
    picture = choose_plot(trained(table, "y", "3nn"), members=["3nn"])
    assert [text.get_text() for text in drawn(picture.panels[0]).texts] == ["_c7", "_c8", "_c9"]
    assert words(picture).count("_c0") == 2  # On the axis, and in the legend.
    assert picture.legend[-1][0] == "3 more"


@pytest.mark.parametrize(
    "cells",
    [
        [date(1, 1, 1), date(2020, 1, 1), date(9999, 12, 31)],
        [time(0, 0), time(12, 30), time(23, 59)],
        [1e-30, 2e-30, 3.5e-30],
        [-3e38, 0.5, 3e38],
        [1e9, 1e9 + 1, None],
    ],
    ids=["dates", "times", "tiny", "huge", "narrow"],
)
def test_extreme_axes_can_be_drawn(trained, cells):
    table = pl.DataFrame({"x": cells * 10, "y": [1.5, 2.5, 4.5] * 10})
    picture = choose_plot(trained(table, "y", task="regression"), members=["tree"])
    assert "x" in words(picture)


def test_an_axis_keeps_the_commonest_categories_and_ignores_a_long_tail():
    column = CategoricalColumn(name="c", categories=tuple("abcdefghijklmnopqrst"), typical=19)
    bands = scale_for(column, np.repeat(np.arange(20.0), np.arange(1, 21)))
    assert bands.shown.tolist() == list(range(8, 20))
    places = bands.positions_of(np.array([8, 19, 0, np.nan]))
    assert np.array_equal(places.round(), [0, 11, np.nan, np.nan], equal_nan=True)

    column = NumericColumn(name="n", low=0, high=1e6, typical=100)
    assert scale_for(column, np.append(np.arange(200.0), 1e6)).limits[1] < 250


def test_a_column_of_a_few_whole_numbers_is_asked_only_about_those():
    column = NumericColumn(name="doors", low=2, high=5, typical=4)
    scale = scale_for(column, np.tile([2.0, 4, 5], 20))
    assert set(scale.values_at(np.linspace(*scale.limits))) == {2, 4, 5}


def test_default_axes_are_telling_and_not_twins(trained):
    noise, a, b = np.random.default_rng(0).normal(size=(3, 200))
    table = pl.DataFrame({"noise": noise, "a": a, "twin": 2 * a + 1, "b": b, "y": 2 * a + b})
    assert informative_columns(trained(table, "y"), 2) == [1, 3]


def test_long_names_stay_apart():
    names = [f"customer segment {letter} of the northern region" for letter in "AB"]
    assert len(set(labels.shorten_apart(names, 14))) == 2
    assert labels.width(labels.shorten("汉" * 40, 14)) <= 14


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"columns": ["age"]}, "no column 'age'.*'months'"),
        ({"columns": ["plan", "Plan"]}, "twice"),
        ({"columns": ["plan", "months", "spend"]}, "not 3.*`pairs=True`"),
        ({"columns": ["plan"], "pairs": True}, "needs 2 to 10 columns"),
        ({"members": ["oak"]}, "no member 'oak'.*'tree'"),
        ({"combiners": ["mean"]}, "no combiner 'mean'.*'greedy'"),
        ({"members": ["tree", "rf"], "pairs": True}, "only one"),
    ],
)
def test_a_mistaken_choice_is_explained(churn, choice, message):
    with pytest.raises(InputError, match=message):
        choose_plot(churn, **choice)


def test_a_member_is_drawn_by_the_rule_that_its_cost_comes_from(costly):
    picture = choose_plot(costly, ["spend", "months"], members=["linear"])

    def as_scored(values):
        lines = all_answers(costly.ensemble, costly.ensemble.opinions(values))
        return next(answers.outputs for line, answers in lines if line["name"] == "linear")

    assert_shows_most_decisions(costly, as_scored, picture)


@pytest.mark.parametrize("side", ["xaxis", "yaxis"])
def test_the_names_of_bands_are_wrapped_and_not_cut(side):
    names = ("all paid", "critical/other existing credit", "no credits/all paid")
    scale = scale_for(
        CategoricalColumn(name="history", categories=names, typical=0), np.arange(3.0)
    )
    axis = getattr(Figure().add_subplot(), side)
    scale.label(axis)
    shown = [tick.get_text() for tick in axis.get_ticklabels()]
    assert shown == ["all paid", "critical/other\nexisting credit", "no credits/all paid"]
