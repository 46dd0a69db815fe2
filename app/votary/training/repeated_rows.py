"""What training does about people or things that have several rows in its table."""

import numpy as np

from votary import tables
from votary.errors import quoted
from votary.evaluation.repeats import Repeats, Use, find_repeats
from votary.support.arrays import Booleans, Integers, shares_below
from votary.support.text import percent
from votary.tables.cells import is_scalar
from votary.training.job import FitJob

# Where a model may meet both known and new people, some of them show the less likely use: this
# many, within these shares of all.
_OTHER_USE_GROUPS = 100
_OTHER_USE_SHARES = (0.15, 0.5)


def repeats_in(table: tables.Table, dataset: tables.Dataset) -> Repeats | None:
    """Look for repeats in a table's features, and in the columns that it leaves out."""
    left_out = {
        name: tables.group_keys(table, name)[dataset.kept]
        for name, typed in dataset.left_out.items()
        if typed.type != "constant"
        and name != dataset.schema.weight
        and is_scalar(table.frame[name])
    }
    return find_repeats(dataset.schema, dataset.values, dataset.targets, left_out)


def fold_groups(repeats: Repeats, seed: int) -> Integers | None:
    """Number the sets of rows that stay in one fold, and so are new when they are held out."""
    groups = repeats.groups
    if repeats.use is Use.NEW:
        return groups
    if repeats.use is Use.MOSTLY_NEW and not repeats.is_widespread:
        return None  # Random folds hold out enough of both kinds, in their natural shares.
    draws = np.random.default_rng(seed).random(groups.max() + 1)
    repeated_groups = np.sum(np.bincount(groups) > 1)
    share = np.clip(_OTHER_USE_GROUPS / repeated_groups, *_OTHER_USE_SHARES)
    shows_other_use = shares_below(draws)[groups] < share
    is_split = shows_other_use if repeats.use is Use.MOSTLY_NEW else ~shows_other_use
    own_numbers = len(draws) + np.arange(len(groups))
    return np.unique_inverse(np.where(is_split, own_numbers, groups)).inverse_indices


def of_other_use(job: FitJob, repeats: Repeats | None) -> Booleans:
    """Mark the held-out rows that show the less likely use, and are scored apart."""
    if repeats is None or repeats.use is Use.NEW:
        return np.zeros(len(job.held_out), np.bool_)
    is_known = np.concatenate(
        [np.isin(repeats.groups[fold.held_out], repeats.groups[fold.fitted]) for fold in job.folds]
    )
    if repeats.use is Use.MOSTLY_NEW:
        return is_known & ~is_known.all()
    assert job.groups is not None
    # A row that is the only one of its group is new in use too, so it counts as usual.
    is_kept_together = np.bincount(job.groups)[job.groups[job.held_out]] > 1
    return np.asarray(is_kept_together)


def repeats_note(repeats: Repeats, other_score: str | None) -> str:
    """Say what was found, and whom the scores are for. `other_score` is for the other use."""
    rows = f"{percent(repeats.share)} of the rows"
    if repeats.column is None:
        finding = f"{rows} have near copies with like targets, as one person's rows do."
        new = "rows with no copy in this table"
        known = "rows that have one"
    else:
        column = quoted(repeats.column)
        finding = f"{rows} share their {column} with others, and such rows have like targets."
        new = f"new values of {column}"
        known = f"known values of {column}"
    usual, other = (known, new) if repeats.use is Use.MOSTLY_KNOWN else (new, known)
    note = f"{finding} The scores are for {usual}."
    if repeats.use is Use.NEW:
        return note
    if other_score is None:
        return f"{note} Those for {other} may be very different, and too few rows show them."
    return f"{note} For {other}, {other_score}."
