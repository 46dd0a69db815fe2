"""The columns of the output: those kept from the input, then the answers."""

import re
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from votary.ensemble.prediction import Prediction
from votary.inspection.contributions import Explanation
from votary.schema import Column
from votary.schema.spelling import Names, as_text, fold_text
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.tables import Table

# The pattern matches id, order_id, "ID no" and orderId, but not paid or VALID.
_NAMED_AS_ID = re.compile(r"(?i:(?<![^\W_])(id|uuid|guid)(?![^\W\d_]))|(?<=[a-z])I[Dd](?![a-z])")


def kept_names(table: Table, model: StoredModel, asked: Sequence[str]) -> list[str]:
    """Return the input columns to copy: those asked for, or else those that identify a row.

    The choice rests on names alone, so that every night's output has the same columns.
    """
    if asked:
        names = [column for name in asked for column in table.names_under(name)]
        return list(dict.fromkeys(names))

    identifiers = Names(_identifiers_in_training(model))
    target = Names([model.ensemble.schema.target.name])

    def identifies_row(name: str) -> bool:
        if target.find(name) is not None:
            return False
        return identifiers.find(name) is not None or bool(_NAMED_AS_ID.search(name))

    return [name for name in table.frame.columns if identifies_row(name)]


def _identifiers_in_training(model: StoredModel) -> list[str]:
    """Return the training table's columns that told its rows, or its groups, apart."""
    columns_read = model.record["reading"]["columns"]
    columns_used = model.ensemble.schema.columns
    names = [column["name"] for column in columns_read if column["type"] == "identifier"]
    names += [column.name for column in columns_used if _is_nearly_identifier(column)]
    group = model.record["options"].get("group")
    if group:
        names.append(group)
    return names


def _is_nearly_identifier(column: Column) -> bool:
    """Tell whether a column has very many categories. Older versions mark one as optional."""
    return column.has_many_categories or (column.optional and column.levels > 1)


def answer_columns(prediction: Prediction, explanation: Explanation | None) -> pl.DataFrame:
    """Lay out some rows' predictions, and any explanation, as the columns of the output."""
    answers = prediction.predictions
    # Polars infers a type from a list of Python's objects, but not from an array of them.
    cells = answers.tolist() if answers.dtype == object else answers
    columns = [pl.Series("prediction", cells)]
    if prediction.probabilities is not None:
        labels = map(as_text, prediction.classes or ())
        columns += _matrix_columns("probability", labels, prediction.probabilities)
    if prediction.intervals is not None:
        columns += _matrix_columns("interval", ("low", "high"), prediction.intervals)
    for level, values in (prediction.quantiles or {}).items():
        columns.append(pl.Series(f"quantile_{level}", values))
    if prediction.review is not None:
        columns.append(pl.Series("review", prediction.review))
    if explanation is not None:
        columns.append(pl.Series("base", explanation.base))
        columns += _matrix_columns("contribution", explanation.columns, explanation.contributions)
    return pl.DataFrame(columns)


def side_by_side(kept: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """Put the kept columns before the answers.

    A kept column with an answer's name, such as `prediction`, becomes `input_prediction`.
    """
    answer_names = {fold_text(name) for name in answers.columns}
    taken = [*answers.columns, *kept.columns]
    inputs = []
    for column in kept:
        if fold_text(column.name) in answer_names:
            column = column.alias(free_name(column.name, "input_", taken))
        inputs.append(column)
    return pl.DataFrame([*inputs, *answers])


def free_name(name: str, prefix: str, taken: Collection[str]) -> str:
    """Put a prefix before a name as often as is needed to tell it from the taken names."""
    folded_names = {fold_text(other) for other in taken}
    while fold_text(name) in folded_names:
        name = prefix + name
    return name


def _matrix_columns(prefix: str, names: Iterable[str], matrix: Floats) -> list[pl.Series]:
    """Make a series of each column of a matrix, named like `probability_yes`."""
    return [
        pl.Series(f"{prefix}_{name}", column) for name, column in zip(names, matrix.T, strict=True)
    ]
