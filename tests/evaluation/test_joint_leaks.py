"""Columns that give the target away only together, and honest leaps that look like them."""

from functools import cache

import numpy as np
import pytest

from benchmarks import joint_leaks
from benchmarks.judgements import made_up, train
from votary.workflows.new_leaks import new_leaks


def table(task, change=None, rows=500):
    plain = made_up(rows, task, seed=0)
    return change(plain, np.random.default_rng(1)) if change else plain


def fit(rows):
    return train(rows, "y", members="linear")


@cache
def plain(task):
    return fit(table(task))


@cache
def of_a_difference():
    return fit(table("regression", joint_leaks.with_parts))


@cache
def of_a_sum():
    rows = table("regression", joint_leaks.with_parts)
    return fit(rows.assign(cost=-rows["cost"]))


def objections(current, candidate):
    return [notice.statement for notice in new_leaks(current._stored, candidate._stored)]


def test_training_names_the_columns_of_a_perfect_model():
    [warning] = of_a_sum().describe()["warnings"]
    assert "mostly by 'revenue', 'cost'." in warning
    assert not joint_leaks.is_remarked(plain("regression"))


def test_new_columns_that_make_a_model_perfect_hold_it_back():
    [objection] = objections(plain("regression"), of_a_sum())
    assert "newly leans on 'revenue', 'cost'," in objection
    assert objections(of_a_sum(), of_a_sum()) == []


def test_so_do_new_columns_whose_difference_is_the_target():
    [warning] = of_a_difference().describe()["warnings"]
    assert warning.startswith("The difference of the columns 'cost', 'revenue' gives")
    [objection] = objections(plain("regression"), of_a_difference())
    assert "lacks: the difference of 'cost', 'revenue'." in objection
    assert objections(of_a_difference(), of_a_difference()) == []


def test_so_does_an_old_column_that_is_now_read_after_the_outcome():
    later = fit(table("classification", joint_leaks.with_later_snapshot))
    [objection] = objections(plain("classification"), later)
    assert "'h'" in objection


@pytest.mark.parametrize("noise", [2, 1000], ids=["noisy labels", "labels that told nothing"])
def test_mended_labels_are_no_leak(noise):
    rows = table("regression", joint_leaks.with_parts)
    rows["y"] += np.random.default_rng(2).normal(0, noise, len(rows))
    assert objections(fit(rows), of_a_difference()) == []


def test_a_useful_new_column_is_no_leak():
    rows = table("regression")
    assert objections(fit(rows.drop(columns="a")), plain("regression")) == []
