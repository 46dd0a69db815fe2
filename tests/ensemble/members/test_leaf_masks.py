"""Masks of leaves must give the very scores that walking the trees does."""

import pickle

import numpy as np
import pytest

from votary.ensemble.members import leaf_masks
from votary.ensemble.members.trees import SumOfTrees
from votary.training.exporters.tree_builder import SourceTree, build_trees

FEATURES, CATEGORIES = 5, 9
THRESHOLDS = np.append(np.linspace(-3, 10, 53), [1e-35, np.inf])  # Many splits share each one.
CELLS = np.concatenate(
    [
        THRESHOLDS[:-1],
        np.nextafter(THRESHOLDS[:-1], np.inf),
        np.nextafter(THRESHOLDS[:-1], -np.inf),
        [-0.0, -3e38, 3e38],
        np.repeat([np.nan, *range(CATEGORIES + 2)], 8),
    ]
)


def random_tree(random, leaves, width, gaps, sets):
    count = 2 * leaves - 1
    left, right, ends, splits = np.zeros(count, int), np.zeros(count, int), [0], []
    for child in range(1, count, 2):
        splits.append(parent := ends.pop(random.integers(len(ends))))
        left[parent], right[parent] = child, child + 1
        ends += [child, child + 1]
    features = random.integers(FEATURES, size=count)
    # Feature 0 is split only by sets, and feature 1 both ways.
    by_set = [node for node in splits if sets and features[node] <= random.integers(2)]
    return SourceTree(
        np.array(splits, int),
        left,
        right,
        features,
        random.choice(THRESHOLDS, count),
        random.normal(size=(count, width)),
        random.random(count) < 0.5 if gaps else None,
        {node: np.flatnonzero(random.random(random.integers(CATEGORIES)) < 0.6) for node in by_set},
    )


def random_member(random, leaves, trees=30):
    outputs, gaps, sets = random.integers(1, 4), *(random.random(2) < 0.7)
    width = random.choice([1, outputs])
    sizes = [leaves, *random.integers(1, leaves + 1, trees - 1)]
    member = SumOfTrees(
        **build_trees([random_tree(random, size, width, gaps, sets) for size in sizes]),
        slots=random.integers(outputs - width + 1, size=trees),
        baseline=random.normal(size=outputs),
        divisor=float(random.choice([1, trees])),
        link="identity",
    )
    member.check(FEATURES, outputs)
    return member


@pytest.mark.parametrize("leaves", [1, 2, 7, 32, 33, 64])
def test_masks_agree_with_the_walk_to_the_last_bit(leaves):
    for seed in range(20):
        random = np.random.default_rng(seed)
        member = random_member(random, leaves, trees=random.choice([1, 9, 80]))
        rows = random.choice(CELLS, (300, FEATURES))
        assert member.masks is not None
        np.testing.assert_array_equal(member.predict(rows), member.walk(rows))


def test_trees_past_the_limits_are_walked(monkeypatch):
    random = np.random.default_rng(0)
    assert random_member(random, leaf_masks.MAX_LEAVES + 1).masks is None
    masks = random_member(np.random.default_rng(1), 20).masks
    size = sum(array.nbytes for array in masks[:-2])
    for budget, fits in ((size, True), (size - 1, False)):
        monkeypatch.setattr(leaf_masks, "MAX_BYTES", budget)
        member = random_member(np.random.default_rng(1), 20)
        assert (member.masks is not None) == fits
        rows = random.choice(CELLS, (20, FEATURES))
        np.testing.assert_array_equal(member.predict(rows), member.walk(rows))


def test_masks_do_not_travel_with_their_member():
    member = random_member(np.random.default_rng(0), 20)
    before = pickle.dumps(member)
    assert member.masks is not None
    assert pickle.dumps(member) == before
