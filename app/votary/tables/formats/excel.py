"""Excel workbooks, new and old."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import fastexcel
import polars as pl

from votary.errors import InputError, Notice, ParseError, Remedy, listed, quoted
from votary.schema import NumericColumn
from votary.schema.spelling import Vocabulary
from votary.tables.formats.header_detection import (
    SAMPLE_ROWS,
    DetectedHeader,
    detect_header,
    text_table,
)
from votary.tables.formats.source import Source
from votary.tables.formats.xls import XLS, Errors, scan_xls
from votary.tables.formats.xlsx import prepare_xlsx
from votary.tables.table import ColumnNames, Table

# fastexcel spells a duration as the moment that long after the spreadsheet's day zero.
_MOMENT = r"^(?:18|19)[0-9]{2}-[0-9]{2}-[0-9]{2} [0-9]{2}:"
_NEAR_DAY_ZERO = r"^(?:1899|190[0-9])-"


def read_excel(source: Source) -> Iterator[Table]:
    content, errors = _checked(source)
    try:
        workbook = fastexcel.read_excel(content)
        by_name = dict(zip(workbook.sheet_names, errors, strict=False))
        sheets = (
            _Sheet(workbook, name, by_name.get(name, {})) for name in _names(workbook, source)
        )
        sheet, warnings = _choose_sheet(sheets, source)
        detected = sheet.header(source)
        durations = _durations(sheet, detected, source)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise ParseError(f"The workbook is damaged or cut short: {reason}.") from None
    others = [name for name in workbook.sheet_names if name != sheet.name]
    advice = f" Choose another with --sheet: {listed(others)}." if others else ""
    detected.notes.insert(0, f"Read the sheet {quoted(sheet.name)} of a workbook.{advice}")
    detected.warnings += warnings
    table = text_table(
        sheet.cells.with_columns(durations.values()).slice(detected.skip), detected, {}
    )
    yield replace(table, declared={table.header.names[place]: "duration" for place in durations})


def _checked(source: Source) -> tuple[Path | bytes, list[Errors]]:
    """A workbook that is safe to load, and each sheet's errors that loading it will blank."""
    if source.head.startswith(XLS):
        return (content := source.read()), scan_xls(content, source.limits)
    return prepare_xlsx(source.whole(), source.limits), []


@dataclass
class _Sheet:
    workbook: fastexcel.ExcelReader
    name: str
    errors: Errors

    @cached_property
    def cells(self) -> pl.DataFrame:
        """As text. fastexcel rounds the numbers that it spells, so those are read again."""
        columns = [
            text.zip_with(
                (text.cast(pl.Float64, strict=False) == number).fill_null(True),
                number.cast(pl.String),
            )
            for text, number in zip(self.load("string"), self.load("float"), strict=True)
        ]
        for place, column in enumerate(columns if self.errors else ()):
            found = {row: text for (row, at), text in self.errors.items() if at == place}
            column.scatter(list(found), list(found.values()))
        return pl.DataFrame(columns)

    def load(self, dtype: fastexcel.DType) -> pl.DataFrame:
        return pl.DataFrame(self.workbook.load_sheet(self.name, header_row=None, dtypes=dtype))

    def header(self, source: Source) -> DetectedHeader:
        sample = self.cells.head(SAMPLE_ROWS).fill_null("").rows()
        return detect_header(sample, source.options, source.schema)

    def count_names(self, names: list[str], source: Source) -> int:
        """How many of the names are in its header."""
        known = Vocabulary(names)
        header = self.header(replace(source, schema=None)).cells
        return len({known.find(cell) for cell in header} - {None})


def _names(workbook: fastexcel.ExcelReader, source: Source) -> list[str]:
    names, wanted = workbook.sheet_names, source.options.sheet
    if wanted is None:
        return names
    if (index := Vocabulary(names).find(wanted)) is None:
        raise InputError(f"There is no sheet {quoted(wanted)}. The sheets are {listed(names)}.")
    return [names[index]]


def _choose_sheet(sheets: Iterator[_Sheet], source: Source) -> tuple[_Sheet, list[Notice]]:
    """The first with more than one column, unless only another has the columns that are wanted."""
    filled = (
        sheet for sheet in sheets if any(c.str.strip_chars().ne("").any() for c in sheet.cells)
    )
    narrow = []
    for first in filled:
        if first.cells.width > 1:
            break
        narrow.append(first)
    else:
        if not narrow:
            raise InputError("The table is empty.")
        first = narrow.pop(0)
    wanted = source.schema.reader.required if source.schema else [source.target or ""]
    if not any(wanted) or first.count_names(wanted, source):
        return first, []
    if source.schema and any(w.code == "assumed_order" for w in first.header(source).warnings):
        return first, []
    others = chain(narrow if source.schema else (), filled)
    fitting = [sheet for sheet in others if sheet.count_names(wanted, source) == len(wanted)]
    if len(fitting) > 1:
        names = tuple(sheet.name for sheet in fitting)
        doubt = f"The sheets {listed(names)} all have {listed(wanted, most=3)}."
        raise InputError(
            Notice(None, None, doubt, "ambiguous_sheet", remedy=Remedy("sheet", names))
        )
    if not fitting:
        return first, []
    guess = f"The sheet {quoted(fitting[0].name)} is read, as it alone has the model's columns."
    return fitting[0], [Notice(None, None, guess, "assumed_sheet")]


def _durations(sheet: _Sheet, detected: DetectedHeader, source: Source) -> dict[int, pl.Series]:
    """By position, the columns that are formatted like [h]:mm:ss, spelled so."""
    columns = sheet.cells.get_columns()
    places = [at for at, column in enumerate(columns) if column.str.contains(_NEAR_DAY_ZERO).any()]
    if source.schema:  # Training has decided.
        timed = [
            c.name for c in source.schema.columns if isinstance(c, NumericColumn) and c.duration
        ]
        timed += [source.schema.target.name] * bool(source.schema.target.duration)
        names, known = ColumnNames.from_cells(detected.cells).names, Vocabulary(timed)
        places = [at for at in places if known.find(names[at]) is not None]
    elif places:
        places = _formatted_as_durations(sheet, places)
    spans = sheet.load("duration").get_columns() if places else []
    return {
        at: _spelled(spans[at]).zip_with(
            columns[at].str.contains(_MOMENT).fill_null(False), columns[at]
        )
        for at in places
    }


def _formatted_as_durations(sheet: _Sheet, places: list[int]) -> list[int]:
    """fastexcel tells a duration from a time of day only where no text is among them."""
    moments = sheet.cells[:, places].select(pl.all().str.contains(_MOMENT).fill_null(False))
    row = moments.sum_horizontal().arg_max() or 0
    loaded = sheet.workbook.load_sheet(
        sheet.name,
        header_row=None,
        skip_rows=row,
        n_rows=1,
        use_columns=lambda column: (
            column.index in places and moments[row, places.index(column.index)]
        ),
    )
    return [column.index for column in loaded.selected_columns if column.dtype == "duration"]


def _spelled(spans: pl.Series) -> pl.Series:
    milliseconds = spans.dt.total_milliseconds().abs()
    past_hour = (milliseconds % 3_600_000 * 1_000_000).cast(pl.Time).dt.to_string("%M:%S%.f")
    text = (milliseconds // 3_600_000).cast(pl.String) + ":" + past_hour
    return ("-" + text).zip_with(spans.dt.total_milliseconds() < 0, text).alias(spans.name)
