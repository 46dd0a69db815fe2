"""Columns that give the target away in part, and honest ones that look like them."""

import numpy as np
import pytest

from votary.evaluation.leaks import leaking_columns
from votary.schema import NumericColumn, Schema, Target

RANDOM = np.random.default_rng(0)
NOISE, CHANCE = RANDOM.normal(size=1000), RANDOM.random(1000)
BAD = RANDOM.random(1000) < 0.2
AMOUNT = RANDOM.lognormal(size=1000)


def leaks(cells, targets, groups=None):
    target = Target("y", "classification", tuple(range(int(targets.max()) + 1)))
    if targets.dtype.kind == "f":
        target = Target("y", "regression")
    schema = Schema((NumericColumn(name="x"), NumericColumn(name="other")), target)
    numbers = np.column_stack([cells, NOISE[: len(cells)]])
    found = leaking_columns(schema, numbers, targets * 1, groups)
    return [name for leak in found for name in leak.columns]


@pytest.mark.parametrize(
    ("cells", "targets"),
    [
        (np.where(BAD & (CHANCE < 0.9), AMOUNT, np.nan), BAD),
        (np.where(~BAD & (CHANCE < 0.9), AMOUNT, np.nan), BAD),
        (np.where(BAD & (CHANCE < 0.9), np.nan, AMOUNT), BAD),
        (np.where(BAD & (CHANCE < 0.9), AMOUNT, 0), BAD),
        (np.where(CHANCE < 0.5, AMOUNT * 1.2, np.nan), AMOUNT),
        (np.where(BAD & (CHANCE < 0.9), 3, np.arange(1000) % 3), BAD),
        (np.where(BAD & (CHANCE < 0.9), 100 + AMOUNT, 20 * CHANCE), BAD),
        (np.where(np.arange(1000) % 3 == 1, AMOUNT, np.nan), np.arange(1000) % 3),
    ],
    ids=[
        "filled if bad",
        "filled if good",
        "blank if bad",
        "0 unless bad",
        "half a copy",
        "a status if bad",
        "a fee if bad",
        "filled for one of three",
    ],
)
def test_a_partial_leak_is_found(cells, targets):
    assert leaks(cells, targets) == ["x"]


@pytest.mark.parametrize(
    "cells",
    [
        np.where(CHANCE < 0.2 + 0.4 * BAD, AMOUNT, np.nan),
        (BAD & (CHANCE < 0.3)) * 1.0,
        NOISE[::-1] + 2 * BAD,
    ],
    ids=["filled more often if bad", "a rule for some rows", "a strong signal"],
)
def test_an_honest_column_is_no_leak(cells):
    assert leaks(cells, BAD) == []


@pytest.mark.parametrize(("share", "found"), [(0.8, list("abcd")), (0.4, [])])
def test_columns_that_share_most_of_an_outcome_are_one_leak(share, found):
    reasons = np.where(BAD & (share > CHANCE), np.arange(1000) % 4, -1)
    columns = tuple(NumericColumn(name=name) for name in "abcde")
    numbers = np.column_stack([reasons[:, None] == np.arange(4), NOISE])
    schema = Schema(columns, Target("y", "classification", (0, 1)))
    named = [name for leak in leaking_columns(schema, numbers, BAD * 1) for name in leak.columns]
    assert named == found


@pytest.mark.parametrize("rows", range(240, 250))
def test_a_target_that_is_nearly_always_zero_makes_no_leak_of_noise(rows):
    assert leaks(CHANCE[:rows], AMOUNT[:rows] * (np.arange(rows) < 2)) == []


def test_a_trait_of_people_who_repeat_is_no_leak():
    person = np.arange(1000) % 100
    assert leaks(AMOUNT[person], BAD[person], groups=person) == []


def found_among(columns, targets, **options):
    target = Target("y", "classification", (0, 1))
    if targets.dtype.kind == "f":
        target = Target("y", "regression")
    schema = Schema(tuple(NumericColumn(name=name) for name in columns), target)
    numbers = np.column_stack(list(columns.values())) * 1.0
    return [leak.columns for leak in leaking_columns(schema, numbers, targets * 1, **options)]


@pytest.mark.parametrize(
    ("end", "targets"),
    [
        (1000 * CHANCE + AMOUNT, AMOUNT),
        (np.where(NOISE > 1, np.nan, 1000 * CHANCE + AMOUNT / 24), AMOUNT),
        (1000 * CHANCE + np.where(BAD, AMOUNT, -AMOUNT), BAD),
        (1000 * CHANCE * np.where(BAD, 0.9, 1), BAD),
    ],
    ids=["a stay", "in hours, with gaps", "later than promised", "less than was due"],
)
def test_a_difference_that_gives_the_target_away_is_a_leak(end, targets):
    columns = {"start": 1000 * CHANCE, "noise": NOISE, "end": end}
    assert found_among(columns, targets) == [("start", "end")]


def test_no_difference_among_many_is_a_leak_by_chance():
    random = np.random.default_rng(1)
    for share in (0.03, 0.1, 0.5):
        levels = random.normal(size=120)
        columns = {f"x{n}": levels + random.normal(0, 0.3, 120) for n in range(25)}
        assert found_among(columns, random.random(120) < share) == []


@pytest.mark.parametrize("shares", [[0.45, 0.45, 0.05, 0.05], [0.7, 0.2, 0.05, 0.05]])
def test_rare_reasons_are_named_with_the_common_ones(shares):
    reasons = np.where(BAD, np.random.default_rng(1).choice(4, 1000, p=shares), -1)
    columns = {f"reason_{code}": reasons == code for code in range(4)}
    columns["once"] = np.arange(1000) == BAD.argmax()
    assert sum(found_among(columns, BAD), ()) == tuple(columns)[:4]
    # The gate asks this of the current version, so a reason that grows commoner is no new leak.
    assert sum(found_among(columns, BAD, nearly=True), ()) == tuple(columns)
