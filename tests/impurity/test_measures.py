import math
import statistics
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from votary import impurity
from votary.errors import InputError

MEASURES = ["gini", "entropy", "classification_error"]

counts = st.lists(st.integers(0, 1000), min_size=3, max_size=3).filter(any)
children = st.lists(counts, min_size=1, max_size=5)
values = st.lists(st.integers(-1000, 1000).map(lambda n: n / 8), min_size=1, max_size=20)


def test_a_node_worked_by_hand():
    assert impurity.gini([2, 1, 1]) == 0.625
    assert impurity.entropy([2, 1, 1]) == pytest.approx(1.5)
    assert impurity.classification_error([2, 1, 1]) == 0.5
    assert impurity.variance([1, 2, 6]) == pytest.approx(14 / 3)


def test_a_split_worked_by_hand():
    split = [[2, 0], [1, 1], [0, 4]]
    parent = 3 / 8 * math.log2(8 / 3) + 5 / 8 * math.log2(8 / 5)
    assert impurity.gain(split) == pytest.approx(parent - 0.25)
    assert impurity.gain(split, "gini") == pytest.approx(30 / 64 - 0.125)
    assert impurity.gain(split, "classification_error") == pytest.approx(0.25)
    assert impurity.split_information(split) == pytest.approx(1.5)
    assert impurity.gain_ratio(split) == pytest.approx((parent - 0.25) / 1.5)
    assert impurity.gain([[1, 3], [5, 7]], "variance") == pytest.approx(4)


@pytest.mark.parametrize(
    ("base", "expected"), [("e", math.log(10)), (math.e, math.log(10)), (10, 1)]
)
def test_bases(base, expected):
    assert impurity.entropy([1] * 10, base) == pytest.approx(expected)


def test_counters_line_up_by_label():
    assert impurity.gain([Counter("aab"), Counter("cb")]) == impurity.gain([[2, 1, 0], [0, 1, 1]])


def test_one_child_gains_nothing():
    assert impurity.gain([[3, 4]]) == impurity.gain_ratio([[3, 4]]) == 0


@given(children, st.sampled_from(MEASURES))
def test_gain_lies_between_zero_and_the_parents_impurity(split, measure):
    parent = [sum(column) for column in zip(*split, strict=True)]
    assert 0 <= impurity.gain(split, measure) <= getattr(impurity, measure)(parent)
    assert 0 <= impurity.gain_ratio(split) <= 1


@given(st.floats(1e-300, 1e300), st.sampled_from(MEASURES))
def test_a_pure_node_is_exactly_zero(size, measure):
    assert repr(getattr(impurity, measure)([0, size, 0])) == "0.0"


@given(counts, st.sampled_from(MEASURES))
def test_the_order_of_classes_does_not_matter(node, name):
    measure = getattr(impurity, name)
    assert measure(node) == measure(node[::-1])


@given(values, values)
def test_variance_survives_a_large_offset(left, right):
    moved = [[value + 1e9 for value in child] for child in (left, right)]
    assert impurity.variance(moved[0]) == pytest.approx(statistics.pvariance(left), rel=1e-12)
    assert impurity.gain(moved, "variance") == pytest.approx(
        impurity.gain([left, right], "variance")
    )


@pytest.mark.parametrize(
    ("function", "argument", "cause"),
    [
        (impurity.gini, [], "empty"),
        (impurity.gini, [2, -1], "negative, but item 1 is -1"),
        (impurity.gini, [0, 0], "all zero"),
        (impurity.gini, [1, math.nan], "finite"),
        (impurity.gini, [1e308, 1e308], "too large"),
        (impurity.gini, ["yes", "no"], "Counter"),
        (impurity.gini, ["1", "2"], "Counter"),
        (impurity.gini, [True, False], "Counter"),
        (impurity.gini, [[1, 2]], "flat list"),
        (impurity.variance, [1e308, -1e308], "overflows"),
        (impurity.gain, [], "children are empty"),
        (impurity.gain, [[1, 2], [1]], "child 1 has 1"),
        (impurity.gain, [[1e300], [1e300]], "too large"),
        (impurity.gain, [[1, 2], Counter("ab")], "by label or by position"),
        (lambda node: impurity.entropy(node, base=3), [1], "Unknown base '3'"),
        (lambda split: impurity.gain(split, "chaos"), [[1]], "Unknown measure 'chaos'"),
    ],
)
def test_bad_input_names_its_cause(function, argument, cause):
    with pytest.raises(InputError, match=cause):
        function(argument)
