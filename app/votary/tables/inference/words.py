"""Learns a column of categories, or of free text."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import Notice, Remedy, counted, listed
from votary.schema import CategoricalColumn
from votary.schema.columns.text import PLACEHOLDER, Fingerprint, TextColumn
from votary.schema.privacy import FEW_CATEGORIES
from votary.schema.spelling import MISSING_WORDS, as_text, fold_text, tidy, without_stop
from votary.support.arrays import Integers
from votary.tables.cells import distinct
from votary.tables.column_readers import read_cells
from votary.tables.inference.cases import CaseRule, Spellings
from votary.tables.inference.summary import Remark, with_advice
from votary.tables.inference.typed_column import TypedColumn

KEEP_AS_CATEGORIES = Remedy("categorical", advice="({} keeps it)")
_SHOWN_MERGES = 3


def learn_categories(series: pl.Series, gaps: frozenset[str], rule: CaseRule) -> TypedColumn:
    """Learn a column of categories.

    Spellings that fold alike are one category, in the commonest, unless `rule` keeps them apart.
    """
    cells, codes = distinct(series)
    words = [tidy(as_text(cell)) for cell in cells]
    folded_words = [_folded(word, gaps) for word in words]
    apart = rule(_respelled(words, folded_words, codes))
    keys = []  # For each distinct cell, what identifies its category.
    spellings: dict[str, Counter[str]] = defaultdict(Counter)  # By key.
    for word, folded, times in zip(words, folded_words, np.bincount(codes).tolist(), strict=True):
        key = word if folded in apart else folded
        keys.append(key)
        if folded not in gaps:
            spellings[key][word] += times

    key_of_category = {_commonest(counts): key for key, counts in spellings.items()}
    categories = tuple(sorted(key_of_category))
    index_of_key = {key_of_category[category]: index for index, category in enumerate(categories)}
    cell_values = np.array([index_of_key.get(key, np.nan) for key in keys], float)
    values = cell_values[codes]
    if not categories:
        return TypedColumn("constant", values, remarks=["every cell is missing"])

    category_sizes = np.bincount(values[~np.isnan(values)].astype(int))
    column = CategoricalColumn(
        name=series.name,
        categories=categories,
        typical=float(category_sizes.argmax()),
        missing=tuple(sorted(gaps - MISSING_WORDS)),
        open_ended=len(categories) > FEW_CATEGORIES,
    ).hiding_rare(category_sizes, len(values))
    merges = [counts for counts in spellings.values() if len(counts) > 1]
    typed = TypedColumn("categorical", values, column, _category_remarks(column, words, merges))
    if merges:
        return typed.with_warning(_merge_warning(column, merges))
    return typed


def learn_texts(series: pl.Series, gaps: frozenset[str]) -> TypedColumn:
    """Learn a column of free text."""
    missing = tuple(sorted(gaps - MISSING_WORDS))
    column = TextColumn(name=series.name, typical=0, missing=missing)
    parsed = read_cells(series, column)
    values = parsed.checked_values()
    if len(parsed.texts) < 2:
        return TypedColumn("constant", values, remarks=["it has fewer than two different texts"])
    column = replace(column, typical=float(Fingerprint(PLACEHOLDER)))
    remark = f"{len(parsed.texts):,} different texts"
    return TypedColumn("text", values, column, [remark], texts=parsed.texts)


def _folded(word: str, gaps: frozenset[str]) -> str:
    """Return the form that the spellings of one category share."""
    folded = fold_text(word)
    return folded if folded in gaps or without_stop(folded) in gaps else without_stop(folded)


def _respelled(words: list[str], folded_words: list[str], codes: Integers) -> Spellings:
    """Return the rows of each spelling, for the words that have several."""
    if len(set(folded_words)) == len(set(words)):
        return {}
    rows_by_cell = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    parts: dict[str, dict[str, list[Integers]]] = defaultdict(dict)  # By folded word and spelling.
    for word, folded, rows in zip(words, folded_words, rows_by_cell, strict=True):
        parts[folded].setdefault(word, []).append(rows)
    return {
        folded: [np.concatenate(rows) for rows in by_spelling.values()]
        for folded, by_spelling in parts.items()
        if len(by_spelling) > 1
    }


def _commonest(spellings: Counter[str]) -> str:
    """Return the commonest spelling. A tie goes to the one that sorts first."""
    return min(spellings, key=lambda spelling: (-spellings[spelling], spelling))


def _category_remarks(
    column: CategoricalColumn, words: list[str], merges: list[Counter[str]]
) -> list[Remark]:
    """Count the categories, and name the words that were merged or doubtfully taken for gaps."""
    noun = "category" if column.levels == 1 else "categories"
    remarks: list[Remark] = [f"{column.levels:,} {noun}"]
    shown_merges = _shown_merges(column, merges)
    if shown_merges:
        remarks.append(f"spellings such as {listed(sorted(shown_merges[0]), most=3)} are merged")
    elif merges:
        remarks.append("spellings of rare values are merged")
    folded_counts = Counter(map(fold_text, column.shown))
    twins = [category for category in column.shown if folded_counts[fold_text(category)] > 1]
    if twins:
        remarks.append(f"{listed(twins, most=4)} stay apart")
    doubtful_gaps = set(column.missing) - {"nan"}
    doubtful_words = sorted({word for word in words if word.casefold() in doubtful_gaps})
    if doubtful_words:
        statement = f"{listed(doubtful_words)} is missing, as among numbers"
        remarks.append(with_advice(statement, KEEP_AS_CATEGORIES))
    return remarks


def _shown_merges(column: CategoricalColumn, merges: list[Counter[str]]) -> list[Counter[str]]:
    """Leave out the merges of rare values, since a version's pages repeat its warnings."""
    return [counts for counts in merges if _commonest(counts) in column.shown]


def _merge_warning(column: CategoricalColumn, merges: list[Counter[str]]) -> Notice:
    """Return the warning about merged categories, given the counts of each one's spellings."""
    respelled = sum(counts.total() - max(counts.values()) for counts in merges)
    shown = _shown_merges(column, merges)[:_SHOWN_MERGES]
    examples = "; ".join(listed(sorted(counts), most=4) for counts in shown)
    ending = "; ..." if len(merges) > len(shown) else "."
    if not shown:
        examples = "rare values that differ in case, spacing or a full stop"
        ending = "."
    statement = (
        "Spellings are merged into one category, "
        f"which changes {counted(respelled, 'cell')}: {examples}{ending}"
    )
    remedy = Remedy("categorical", (column.name,), "If they differ in meaning, give {}.")
    return Notice(None, column.name, statement, "merged_spellings", remedy=remedy)
