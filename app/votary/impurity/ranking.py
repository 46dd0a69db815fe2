"""Rank columns by the gain of each one's best split."""

from dataclasses import replace
from functools import cmp_to_key
from operator import attrgetter

import numpy as np

from votary.impurity.features import Branch, Feature
from votary.impurity.options import SplitOptions
from votary.impurity.splits import Split, Splitter, beats, sorted_rows
from votary.schema import Column, Schema
from votary.support.arrays import Floats, Integers


def rank_columns(
    schema: Schema,
    values: Floats,
    targets: Floats | Integers,
    search: SplitOptions | None = None,
    *,
    with_branches: bool = False,
) -> list[Feature]:
    """Return every column's best split, best first. Ties go to the earlier column.

    `values` is shaped (rows, columns), and `targets` holds class indices or numbers. By default
    the gain is in bits, or in variance for regression.
    """
    search = search or SplitOptions()
    splitter = Splitter(schema.target, targets, search)
    features = []
    for place, column in enumerate(schema.columns):
        cells = np.ascontiguousarray(values[:, place])
        split = splitter.split(column, cells, sorted_rows(cells))
        feature = _feature(column, split, splitter, search)
        if split and with_branches:
            feature = replace(feature, branches=_branches(split, splitter))
        features.append(feature)
    score = attrgetter("gain_ratio" if splitter.criterion == "gain_ratio" else "gain")

    # Scores that differ only by rounding error count as tied, so the score cannot be the key.
    def compare(first: Feature, second: Feature) -> int:
        if beats(score(first), score(second)):
            return -1
        if beats(score(second), score(first)):
            return 1
        return 0

    return sorted(features, key=cmp_to_key(compare))


def _feature(
    column: Column, split: Split | None, splitter: Splitter, search: SplitOptions
) -> Feature:
    """Describe a column's best split. A column that has no split gains nothing."""
    has_classes = splitter.measure != "variance"
    if split is None:
        no_ratio = 0.0 if has_classes else None
        return Feature(column.name, 0.0, no_ratio, no_ratio, threshold=None, left=None)
    threshold = split.threshold
    left = None
    if column.levels and search.splits == "binary":
        left = [column.show(cell) for cell in split.categories[0]]
    return Feature(
        name=column.name,
        gain=splitter.gain(split),
        gain_ratio=splitter.gain_ratio(split) if has_classes else None,
        symmetrical_uncertainty=splitter.symmetrical_uncertainty(split) if has_classes else None,
        threshold=None if threshold is None else column.show(threshold),
        left=left,
    )


def _branches(split: Split, splitter: Splitter) -> list[Branch]:
    branches = []
    branch_targets = np.split(split.targets, split.bounds[1:-1])
    for condition, targets in zip(split.conditions, branch_targets, strict=True):
        node = splitter.node(condition, targets)
        branches.append(Branch(condition, node.n, node.impurity, node.distribution))
    return branches
