from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.impurity.made_up import ranked
from votary import impurity
from votary.errors import InputError
from votary.impurity.splits import sorted_rows

measures = st.sampled_from(["entropy", "gini", "classification_error", "variance"])
policies = st.sampled_from(["category", "drop"])
labels = st.integers(0, 3)
numbers = st.none() | st.integers(-4, 4)
words = st.none() | st.sampled_from("abcde")


def rows_of(*cells):
    return st.lists(st.tuples(*cells), min_size=1, max_size=25)


def plain_gain(rows, branch_of, measure, missing="category"):
    """The gain of grouping (target, cell) rows, from the measures alone."""
    groups = {}
    for target, cell in rows:
        if cell is not None or missing == "category":
            groups.setdefault(None if cell is None else branch_of(cell), []).append(target)
    children = [group if measure == "variance" else Counter(group) for group in groups.values()]
    return impurity.gain(children, measure) if children else 0


def only_feature(rows, **search):
    targets, cells = zip(*rows, strict=True)
    [feature] = ranked(targets, {"x": cells}, **search)
    return feature


def best_subset_gain(rows, measure, missing="category"):
    present = sorted({cell for _, cell in rows} - {None})
    sides = [side for size in range(len(present) // 2 + 1) for side in combinations(present, size)]
    return max(plain_gain(rows, side.__contains__, measure, missing) for side in sides)


@given(rows_of(labels, numbers), measures, policies)
def test_a_number_splits_at_the_first_best_midpoint(rows, measure, missing):
    present = sorted({cell for _, cell in rows} - {None})
    midpoints = [(low + high) / 2 for low, high in pairwise(present)] or [None]
    gains = [
        plain_gain(rows, lambda cell, point=point: point is None or cell <= point, measure, missing)
        for point in midpoints
    ]
    feature = only_feature(rows, criterion=measure, missing=missing)
    assert feature.gain == pytest.approx(max(gains))
    assert feature.threshold == midpoints[gains.index(pytest.approx(max(gains)))]


@given(rows_of(labels, words), measures, policies)
def test_multiway_gives_each_category_a_branch(rows, measure, missing):
    feature = only_feature(rows, criterion=measure, missing=missing)
    assert feature.gain == pytest.approx(plain_gain(rows, str, measure, missing))
    assert feature.threshold is feature.left is None


@given(rows_of(labels, words) | rows_of(st.integers(0, 1), words), measures, policies)
def test_binary_finds_the_best_of_all_subsets(rows, measure, missing):
    feature = only_feature(rows, criterion=measure, missing=missing, splits="binary")
    assert feature.gain == pytest.approx(best_subset_gain(rows, measure, missing))
    assert feature.gain == pytest.approx(
        plain_gain(rows, (feature.left or []).__contains__, measure, missing)
    )


def test_many_categories_and_classes_still_find_a_clear_split():
    rows = [(0 if code % 2 else 1 + code % 3, f"c{code:02}") for code in range(40)]
    feature = only_feature(rows, splits="binary")
    assert feature.left == [f"c{code:02}" for code in range(0, 40, 2)]
    assert feature.gain == pytest.approx(1)


@given(
    rows_of(labels, numbers, words), measures, st.sampled_from(["multiway", "binary"]), st.data()
)
def test_row_order_and_label_names_do_not_matter(rows, measure, splits, data):
    def summary(rows):
        targets, number, word = zip(*rows, strict=True)
        features = ranked(targets, {"n": number, "w": word}, criterion=measure, splits=splits)
        assert all(feature.gain >= 0 for feature in features)
        return [(f.name, f.threshold) for f in features], [f.gain for f in features]

    names = [0, 1, 2, 3] if measure == "variance" else data.draw(st.permutations("pqrs"))
    changed = [(names[target], *cells) for target, *cells in data.draw(st.permutations(rows))]
    order, gains = summary(rows)
    assert summary(changed) == (order, pytest.approx(gains))


@given(rows_of(labels, numbers) | rows_of(labels, words))
def test_variance_survives_a_large_offset(rows):
    moved = [(target + 1e9, cell) for target, cell in rows]
    search = {"criterion": "variance", "splits": "binary"}
    near, far = only_feature(rows, **search), only_feature(moved, **search)
    assert (far.gain, far.threshold, far.left) == (
        pytest.approx(near.gain),
        near.threshold,
        near.left,
    )


@given(st.lists(st.floats(allow_infinity=False) | st.sampled_from([1, 1 + 2e-16, 1 + 4e-16, -0.0])))
def test_sorted_rows_sorts_even_cells_that_differ_in_the_last_bit(cells):
    cells = np.array(cells, dtype=float)
    if len(cells):
        rows = sorted_rows(cells)
        assert sorted(rows) == list(range(len(cells)))
        np.testing.assert_array_equal(cells[rows], np.sort(cells))


def test_ties_go_to_the_earlier_column():
    cells = np.random.default_rng(0).normal(size=500)
    targets = cells + np.random.default_rng(1).normal(size=500)
    columns = {"z": -cells, "y": cells, "x": cells**3}
    assert [f.name for f in ranked(targets, columns, criterion="variance")] == ["z", "y", "x"]


def test_gain_ratio_ranks_against_many_branches():
    columns = {"many": "abcdefgh", "two": "aaaaabbb"}
    targets = [0, 0, 0, 0, 1, 1, 1, 1]
    many, _ = ranked(targets, columns)
    assert (many.name, many.gain_ratio, many.symmetrical_uncertainty) == (
        "many",
        pytest.approx(1 / 3),
        pytest.approx(1 / 2),
    )
    assert ranked(targets, columns, criterion="gain_ratio")[0].name == "two"


def test_the_base_scales_gain_but_not_ratios():
    [feature] = ranked([0, 1], {"x": [0, 1]}, base="e")
    assert (feature.gain, feature.gain_ratio) == (pytest.approx(np.log(2)), 1)


@pytest.mark.parametrize(
    ("low", "high", "threshold"), [(0.1, 0.2, 0.15), (1 + 2e-16, 1 + 4e-16, 1 + 2e-16)]
)
def test_a_threshold_is_tidy_and_parts_its_neighbours(low, high, threshold):
    assert only_feature([(0, low), (1, high)]).threshold == threshold


@pytest.mark.parametrize("option", ["criterion", "splits", "missing", "base"])
def test_an_unknown_choice_lists_the_known(option):
    with pytest.raises(InputError, match=f"Unknown {option} 'best'. Choose '"):
        ranked([0, 1], {"x": [0, 1]}, **{option: "best"})
