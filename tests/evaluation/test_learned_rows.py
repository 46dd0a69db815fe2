"""Knowing a version's rows by their hashes."""

import numpy as np

from votary.evaluation.learned_rows import LearnedRows, hash_rows
from votary.schema import NumericColumn, Schema, Target, Values

SCHEMA = Schema((NumericColumn(name="a"), NumericColumn(name="b")), Target("y", "regression"))


def hashes(numbers):
    return hash_rows(SCHEMA, Values(np.asarray(numbers, dtype=np.float64)))


def test_every_row_of_a_large_table_is_known_and_no_other():
    rows = np.random.default_rng(0).normal(size=(151_000, 2))
    learned = LearnedRows(hashes(rows[:150_000]))
    assert learned.by_members.nbytes == 8 * 150_000
    assert learned.recognise(hashes(rows[149_000:])).tolist() == [True] * 1000 + [False] * 1000


def test_a_row_is_known_after_a_trip_through_single_precision():
    rows = np.random.default_rng(0).normal(size=(50, 2))
    assert LearnedRows(hashes(rows)).recognise(hashes(rows.astype(np.float32))).all()


def test_coarse_rows_that_match_by_chance_are_not_taken_for_learned_ones():
    random = np.random.default_rng(0)
    false_findings = 0
    for levels in (3, 10, 30, 100):
        for _ in range(25):
            old, new = random.integers(0, levels, (2, 1000, 2))
            false_findings += LearnedRows(hashes(old)).recognise(hashes(new)).any()
    assert false_findings == 0
    assert LearnedRows(hashes(old)).recognise(hashes(old)).all()
