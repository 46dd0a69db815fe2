"""The columns of the output: those kept from the input, then the answers."""

import re
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from votary.ensemble.prediction import Prediction
from votary.inspection.contributions import Explanation
from votary.schema import Column
from votary.schema.spelling import Vocabulary, as_text, fold_text
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.tables import Table

# Such as id, order_id, "ID no" and orderId, but not paid or VALID.
_NAMED_AS_ID = re.compile(r"(?i:(?<![^\W_])(id|uuid|guid)(?![^\W\d_]))|(?<=[a-z])I[Dd](?![a-z])")


def kept_names(table: Table, model: StoredModel, asked: Sequence[str]) -> list[str]:
    """The columns asked for or, with none, those that identify a row.

    The choice rests on names alone, so that every night's output has the same columns.
    """
    if asked:
        return list(dict.fromkeys(column for name in asked for column in table.names_under(name)))
    schema = model.ensemble.schema
    found = [c["name"] for c in model.record["reading"]["columns"] if c["type"] == "identifier"]
    found += [column.name for column in schema.columns if _is_nearly_identifier(column)]
    identifiers = Vocabulary([*found, *filter(None, [model.record["options"].get("group")])])
    target = Vocabulary([schema.target.name])
    return [
        name
        for name in table.frame.columns
        if (identifiers.find(name) is not None or _NAMED_AS_ID.search(name))
        and target.find(name) is None
    ]


def _is_nearly_identifier(column: Column) -> bool:
    """A stored version may mark such a column as optional."""
    return column.has_many_categories or (column.optional and column.levels > 1)


def answer_columns(prediction: Prediction, explanation: Explanation | None) -> pl.DataFrame:
    answers = prediction.predictions
    columns = [pl.Series("prediction", answers.tolist() if answers.dtype == object else answers)]
    if prediction.probabilities is not None:
        labels = map(as_text, prediction.classes or ())
        columns += _spread("probability", labels, prediction.probabilities)
    if prediction.intervals is not None:
        columns += _spread("interval", ("low", "high"), prediction.intervals)
    if prediction.review is not None:
        columns.append(pl.Series("review", prediction.review))
    if explanation is not None:
        columns.append(pl.Series("base", explanation.base))
        columns += _spread("contribution", explanation.columns, explanation.contributions)
    return pl.DataFrame(columns)


def beside(kept: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """A kept column whose name an answer has, such as `prediction`, becomes `input_prediction`."""
    ours = set(map(fold_text, answers.columns))
    taken = [*answers.columns, *kept.columns]
    columns = (
        column.alias(free_name(column.name, "input_", taken))
        if fold_text(column.name) in ours
        else column
        for column in kept
    )
    return pl.DataFrame([*columns, *answers])


def free_name(name: str, prefix: str, taken: Collection[str]) -> str:
    folded = set(map(fold_text, taken))
    while fold_text(name) in folded:
        name = prefix + name
    return name


def _spread(prefix: str, names: Iterable[str], matrix: Floats) -> list[pl.Series]:
    return [
        pl.Series(f"{prefix}_{name}", column) for name, column in zip(names, matrix.T, strict=True)
    ]
