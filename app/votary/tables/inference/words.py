"""Learns a column of categories, or of free text."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from votary.errors import Notice, Remedy, counted, listed
from votary.schema import CategoricalColumn
from votary.schema.columns.text import Fingerprint, TextColumn
from votary.schema.spelling import MISSING_WORDS, as_text, fold_text, tidy
from votary.tables.cells import distinct
from votary.tables.column_readers import read_cells
from votary.tables.inference.summary import Remark, with_advice
from votary.tables.inference.typed_column import TypedColumn

FEW_CATEGORIES = 64
KEEP_AS_CATEGORIES = Remedy("categorical", advice="({} keeps it)")


def learn_categories(series: pl.Series, gaps: frozenset[str], *, merge: bool) -> TypedColumn:
    """With `merge`, spellings that fold alike are one category, shown in its commonest spelling."""
    cells, codes = distinct(series)
    words = [tidy(as_text(cell)) for cell in cells]
    folded = [fold_text(word) for word in words]
    keys = folded if merge else words
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for word, fold, key, times in zip(
        words, folded, keys, np.bincount(codes).tolist(), strict=True
    ):
        if fold not in gaps:
            spellings[key][word] += times
    commonest = {key: min(seen, key=lambda w: (-seen[w], w)) for key, seen in spellings.items()}
    indices = {key: index for index, key in enumerate(sorted(commonest, key=commonest.__getitem__))}
    values = np.array([indices.get(key, np.nan) for key in keys], float)[codes]
    if not indices:
        return TypedColumn("constant", values, remarks=["every cell is missing"])

    remarks: list[Remark] = [
        f"{len(indices):,} {'category' if len(indices) == 1 else 'categories'}"
    ]
    if merged := [seen for seen in spellings.values() if len(seen) > 1]:
        remarks.append(f"spellings such as {listed(sorted(merged[0]), most=3)} are merged")
    if doubtful := sorted({w for w in words if w.casefold() in gaps - MISSING_WORDS - {"nan"}}):
        remarks.append(
            with_advice(f"{listed(doubtful)} is missing, as among numbers", KEEP_AS_CATEGORIES)
        )
    column = CategoricalColumn(
        name=series.name,
        categories=tuple(sorted(commonest.values())),
        typical=float(np.bincount(values[~np.isnan(values)].astype(int)).argmax()),
        missing=tuple(sorted(gaps - MISSING_WORDS)),
        open_ended=len(indices) > FEW_CATEGORIES,
    )
    found = TypedColumn("categorical", values, column, remarks)
    return found.with_warning(_merge_warning(series.name, merged) if merged else None)


def learn_texts(series: pl.Series, gaps: frozenset[str]) -> TypedColumn:
    missing = tuple(sorted(gaps - MISSING_WORDS))
    column = TextColumn(name=series.name, typical=0, example="", missing=missing)
    cells = read_cells(series, column)
    values = cells.checked_values()
    if len(cells.texts) < 2:
        return TypedColumn("constant", values, remarks=["it has fewer than two different texts"])
    example = _common_words(islice(cells.texts.values(), 1000))
    column = replace(column, typical=float(Fingerprint(example)), example=example)
    note = f"{len(cells.texts):,} different texts"
    return TypedColumn("text", values, column, [note], texts=cells.texts)


def _merge_warning(name: str, merged: list[Counter[str]]) -> Notice:
    respelled = counted(sum(seen.total() - max(seen.values()) for seen in merged), "cell")
    groups = "; ".join(listed(sorted(seen), most=4) for seen in merged[:3])
    doubt = f"Spellings are merged into one category, which changes {respelled}: {groups}"
    remedy = Remedy("categorical", (name,), "If they differ in meaning, give {}.")
    ending = "; ..." if len(merged) > 3 else "."
    return Notice(None, name, doubt + ending, "merged_spellings", remedy=remedy)


def _common_words(texts: Iterable[str]) -> str:
    counts = Counter(word for text in texts for word in dict.fromkeys(text.split()[:100]))
    common = (word for word, times in counts.most_common(100) if times > 2 and word.isalpha())
    return " ".join(islice((word for word in common if 3 < len(word) < 20), 5)) or "some text"
