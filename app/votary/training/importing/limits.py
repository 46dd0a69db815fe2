"""What a table cannot show of a column: its scale, its zone, or zeros that a number would lose."""

from dataclasses import replace

from votary.errors import InputError, Remedy, quoted
from votary.schema import NumericColumn
from votary.schema.spelling import SPARE_ZEROS, as_text
from votary.support.arrays import Floats, Integers
from votary.training.importing.candidates import may_be_codes
from votary.training.importing.cells import TEXT_DTYPE, TableCells
from votary.training.importing.reading import Reading
from votary.training.importing.settled import Settled, are_same
from votary.training.importing.times import ODD_ZONE


def with_limits(
    settled: Settled, index: int, table: TableCells, rows: Integers, answers: Floats
) -> Settled:
    """Note which cells a column must refuse, since the model might take them in another way."""
    reading = settled.readings[index]
    if reading.kind == "numeric" and reading.cells.dtype.kind in "iuf":
        _check_scale(settled, index, table)
        reading = replace(reading, heeds_zeros=_heeds_zeros(settled, index, table, rows))
    elif reading.offset is not None:
        moved = replace(reading, cells=reading.cells.dt.tz_convert(ODD_ZONE))
        if are_same(settled.with_reading(index, moved).answers_or_none(rows), answers):
            reading = replace(reading, offset=None)
    return settled.with_reading(index, reading)


def _check_scale(settled: Settled, index: int, table: TableCells) -> None:
    """Refuse percentages and durations that are written as text, which have several numbers."""
    name = str(settled.inputs.columns[index].name)
    if table.series(name).dtype.kind != "O" or table.is_forced(name, "numeric"):
        return
    column = table.typer.numbers(name).column
    if not isinstance(column, NumericColumn) or not (column.unit == "%" or column.duration):
        return
    doubt = "seconds or another unit" if column.duration else "45 or 0.45 for 45%"
    choice = "seconds" if column.duration else "45"
    example = table.texts(name).dropna().iloc[0]
    raise InputError(
        f"Member {settled.inputs.model.name!r} takes numbers in {quoted(name)}, and cells such as "
        f"{quoted(example)} do not show whether it was fitted on {doubt}. Write the plain numbers.",
        remedy=Remedy("numeric", (name,), f"If it was fitted on {choice}, {{}} will do."),
    )


def _heeds_zeros(settled: Settled, index: int, table: TableCells, rows: Integers) -> bool:
    """Return whether a model takes numbers just as it takes their text, but for added zeros."""
    facts = settled.inputs.columns[index]
    name = str(facts.name)
    numbers = settled.readings[index].cells
    if not facts.is_opaque or not may_be_codes(numbers) or table.is_forced(name, "numeric"):
        return False
    # Where the table has such zeros, the trials have already shown that the model drops them.
    if any(SPARE_ZEROS.search(text) for text in table.texts(name).dropna().unique()):
        return False
    filled = rows[numbers.iloc[rows].notna().to_numpy()]
    texts = numbers.astype(object).map(as_text, na_action="ignore").astype(TEXT_DTYPE)
    plain = settled.with_reading(index, Reading("words", texts)).answers_or_none(filled)
    if plain is None or not are_same(settled.answers_or_none(filled), plain):
        return False
    padded = Reading("words", texts.str.replace(r"^(-?)", r"\g<1>0", regex=True))
    return not are_same(settled.with_reading(index, padded).answers_or_none(filled), plain)
