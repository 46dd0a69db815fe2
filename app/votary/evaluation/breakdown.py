"""Parting a table's rows by the values of one column, and scoring each part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from votary.errors import InputError, Notice, quoted
from votary.evaluation.formatting import RATES, Score
from votary.evaluation.measures import Estimate, mean_among, mean_of
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers, Scorer, as_score
from votary.support.arrays import Integers
from votary.tables import ReadOptions, Table
from votary.tables.cells import simplify
from votary.tables.inference.column_types import ColumnTyper

MAX_GROUPS = 10_000
GAP = ""  # No category is spelled so.


@dataclass(frozen=True)
class Breakdown:
    """The values of a column, and which of them each row has."""

    values: list[str]
    codes: Integers  # Each row's index into `values`.
    warnings: list[Notice]

    def split(self, rows: Integers) -> Iterator[tuple[str, Integers]]:
        """Yield each value that these rows have, with its places among them, in order."""
        codes = self.codes[rows]
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        values = [self.values[code] for code in present]
        places = dict(zip(values, np.split(order, starts[1:]), strict=True))
        for value in sorted(values, key=_numbers_first):
            yield value, places[value]


def read_breakdown(table: Table, name: str, *, shown_as: str | None = None) -> Breakdown:
    """Read a column as categories, whatever it holds."""
    cells = table.column(name)
    simplify(cells)  # Refuses a column of lists or bytes.
    alone = replace(table, frame=cells.to_frame())
    typed = ColumnTyper(alone, ReadOptions()).categories(cells.name)
    categories = getattr(typed.column, "categories", ())
    if len(categories) > MAX_GROUPS:
        raise InputError(
            f"The column {quoted(shown_as or cells.name)} has {len(categories):,} different "
            f"values, and the limit for groups is {MAX_GROUPS:,}. Add a column of coarser ones, "
            "such as bands."
        )
    codes = np.nan_to_num(typed.values, nan=len(categories)).astype(np.int64)
    return Breakdown([*categories, GAP], codes, list(typed.warnings))


def score_rows(scorer: Scorer, answers: Answers, outcomes: Outcomes) -> Score:
    """Score any number of rows, down to one."""
    return _as_score(scorer.measure(answers, outcomes), outcomes)


def score_group(scorer: Scorer, answers: Answers, outcomes: Outcomes) -> Score:
    """Score one group's rows, with how often they are flagged: in all, and wrongly."""
    score: Score = {"rows": len(outcomes)}
    score |= score_rows(scorer, answers, outcomes) | flag_rate(scorer, answers, outcomes)
    if scorer.flagged:
        raised = np.isin(answers.choices, scorer.flagged)
        undeserving = ~np.isin(outcomes.targets, scorer.flagged)
        false_positives = mean_among(raised, undeserving, outcomes.weights)
        score |= _as_score({"false_positive_rate": false_positives}, outcomes)
    return score


def flag_rate(scorer: Scorer, answers: Answers, rows: Outcomes) -> Score:
    """Measure the share of rows that get a class to look out for. It reads no target."""
    if not scorer.flagged:
        return {}
    raised = np.isin(answers.choices, scorer.flagged)
    return _as_score({"flag_rate": mean_of(raised, rows.weights)}, rows)


def with_ratios(groups: dict[str, Score]) -> dict[str, Score]:
    """Add each rate's ratio to the highest group's, or None where there is no such ratio."""
    extended = {value: dict(group) for value, group in groups.items()}
    for rate in RATES:
        measured = [group for group in extended.values() if rate in group]
        highest = max((group[rate] or 0 for group in measured), default=0)
        for group in measured:
            has_ratio = highest and group[rate] is not None
            group[f"{rate}_ratio"] = group[rate] / highest if has_ratio else None
    return extended


def _as_score(estimates: dict[str, Estimate | None], outcomes: Outcomes) -> Score:
    score = as_score(estimates, outcomes)
    # One row, or one group, shows no spread, which is not to say that there is none.
    if outcomes.effective_size() <= 1:
        score |= {key: None for key in score if key.endswith("_se")}
    return score


def _numbers_first(value: str) -> tuple[bool, float, str]:
    try:
        number = float(value)
    except ValueError:
        number = np.inf
    return value == GAP, number, value
