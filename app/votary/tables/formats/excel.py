"""Reading Excel workbooks, new (xlsx) and old (xls)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import fastexcel
import polars as pl

from votary.errors import InputError, Notice, ParseError, Remedy, listed, quoted
from votary.schema import NumericColumn, Schema
from votary.schema.spelling import Names
from votary.tables.formats.excel_errors import ErrorCell, find_xls_errors, retype_xlsx_errors
from votary.tables.formats.header_detection import (
    SAMPLE_ROWS,
    DetectedHeader,
    detect_header,
    text_table,
)
from votary.tables.formats.table_file import TableFile
from votary.tables.table import ColumnNames, DeclaredType, Table

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"

# fastexcel spells a duration as the moment that long after the spreadsheet's day zero.
_MOMENT = r"^(?:18|19)[0-9]{2}-[0-9]{2}-[0-9]{2} [0-9]{2}:"
_NEAR_DAY_ZERO = r"^(?:1899|190[0-9])-"
_MILLISECONDS_PER_HOUR = 3_600_000
_NANOSECONDS_PER_MILLISECOND = 1_000_000


def read_excel(file: TableFile) -> Iterator[Table]:
    """Yield the table in a workbook, as one chunk."""
    content = file.seekable_content()
    errors: dict[str, list[ErrorCell]] = {}
    if file.head.startswith(XLS_SIGNATURE):
        errors = find_xls_errors(file.read())
    else:
        content = retype_xlsx_errors(content, file.limits)
    try:
        workbook = fastexcel.read_excel(content)
        names = _candidate_names(workbook.sheet_names, file.options.sheet)
        sheets = (_Sheet(file, workbook, name, errors.get(name, [])) for name in names)
        sheet, warnings = _choose_sheet(sheets, file)
        header = sheet.header(file.schema)
        durations = _read_durations(sheet, header, file.schema)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise ParseError(f"The workbook is damaged or cut short: {reason}.") from None
    header.notes.insert(0, _sheet_note(sheet.name, workbook.sheet_names))
    header.warnings += warnings
    cells = sheet.cells.with_columns(durations.values()).slice(header.skip)
    table = text_table(cells, header, broken={})
    declared: dict[str, DeclaredType] = {
        table.header.names[place]: "duration" for place in durations
    }
    yield replace(table, declared=declared)


@dataclass
class _Sheet:
    """One sheet of a workbook, which is loaded when its cells are first wanted."""

    file: TableFile
    workbook: fastexcel.ExcelReader
    name: str
    errors: list[ErrorCell]

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The cells as text. fastexcel rounds the numbers that it spells, so they are reread."""
        columns = []
        for texts, numbers in zip(self.load("string"), self.load("float"), strict=True):
            is_exact = (texts.cast(pl.Float64, strict=False) == numbers).fill_null(True)
            columns.append(texts.zip_with(is_exact, numbers.cast(pl.String)))
        for place, column in enumerate(columns):
            errors = [cell for cell in self.errors if cell.column == place]
            if errors:
                column.scatter([cell.row for cell in errors], [cell.text for cell in errors])
        return pl.DataFrame(columns)

    @property
    def is_filled(self) -> bool:
        return any(column.str.strip_chars().ne("").any() for column in self.cells)

    def load(self, dtype: fastexcel.DType) -> pl.DataFrame:
        """Load every cell as one type. A cell of another type is null."""
        sheet = self.workbook.load_sheet(self.name, header_row=None, dtypes=dtype)
        self.file.limits.check_sheet(sheet.height, sheet.width)
        return pl.DataFrame(sheet)

    def header(self, schema: Schema | None) -> DetectedHeader:
        sample = self.cells.head(SAMPLE_ROWS).fill_null("").rows()
        return detect_header(sample, self.file.options, schema)

    def count_names(self, names: list[str]) -> int:
        """Count how many of the names are in the sheet's header."""
        vocabulary = Names(names)
        matches = {vocabulary.find(cell) for cell in self.header(schema=None).cells}
        return len(matches - {None})


def _candidate_names(names: list[str], wanted: str | None) -> list[str]:
    """Return the sheet that the user asked for, or else all the sheets."""
    if wanted is None:
        return names
    index = Names(names).find(wanted)
    if index is None:
        raise InputError(f"There is no sheet {quoted(wanted)}. The sheets are {listed(names)}.")
    return [names[index]]


def _sheet_note(chosen: str, names: list[str]) -> str | Notice:
    statement = f"Read the sheet {quoted(chosen)} of a workbook."
    others = [name for name in names if name != chosen]
    if not others:
        return statement
    remedy = Remedy("sheet", advice="Choose another with {}.")
    return Notice.general(f"{statement} It also has {listed(others)}.", "other_sheets", remedy)


def _choose_sheet(sheets: Iterator[_Sheet], file: TableFile) -> tuple[_Sheet, list[Notice]]:
    """Choose the first sheet with several columns, unless only another has the wanted ones."""
    filled = (sheet for sheet in sheets if sheet.is_filled)
    first, narrow = _first_wide_sheet(filled)
    wanted = file.schema.reader.required if file.schema else [file.target or ""]
    if not any(wanted) or first.count_names(wanted):
        return first, []
    if file.schema:
        warnings = first.header(file.schema).warnings
        if any(warning.code == "assumed_order" for warning in warnings):
            return first, []

    others = chain(narrow, filled) if file.schema else filled
    fitting = [sheet for sheet in others if sheet.count_names(wanted) == len(wanted)]
    if not fitting:
        return first, []
    if len(fitting) > 1:
        names = tuple(sheet.name for sheet in fitting)
        doubt = f"The sheets {listed(names)} all have {listed(wanted, most=3)}."
        raise InputError(Notice.general(doubt, "ambiguous_sheet", Remedy("sheet", names)))
    [chosen] = fitting
    guess = f"The sheet {quoted(chosen.name)} is read, as it alone has the model's columns."
    return chosen, [Notice.general(guess, "assumed_sheet")]


def _first_wide_sheet(sheets: Iterator[_Sheet]) -> tuple[_Sheet, list[_Sheet]]:
    """Return the first sheet with several columns, or else the first, and those passed over."""
    narrow: list[_Sheet] = []
    for sheet in sheets:
        if sheet.cells.width > 1:
            return sheet, narrow
        narrow.append(sheet)
    if not narrow:
        raise InputError("The table is empty.")
    return narrow[0], narrow[1:]


def _read_durations(
    sheet: _Sheet, header: DetectedHeader, schema: Schema | None
) -> dict[int, pl.Series]:
    """Return, by position, the columns that are formatted like [h]:mm:ss, spelled that way."""
    columns = sheet.cells.get_columns()
    places = [
        place for place, column in enumerate(columns) if column.str.contains(_NEAR_DAY_ZERO).any()
    ]
    if schema:  # Training has decided which columns are durations.
        names = ColumnNames.from_cells(header.cells).names
        duration_names = Names(_duration_names(schema))
        places = [place for place in places if duration_names.find(names[place]) is not None]
    elif places:
        places = _formatted_as_durations(sheet, places)
    if not places:
        return {}

    spans = sheet.load("duration").get_columns()
    durations = {}
    for place in places:
        is_moment = columns[place].str.contains(_MOMENT).fill_null(False)
        durations[place] = _spell_durations(spans[place]).zip_with(is_moment, columns[place])
    return durations


def _duration_names(schema: Schema) -> list[str]:
    numeric = [column for column in schema.columns if isinstance(column, NumericColumn)]
    names = [column.name for column in numeric if column.duration]
    if schema.target.duration:
        names.append(schema.target.name)
    return names


def _formatted_as_durations(sheet: _Sheet, places: list[int]) -> list[int]:
    """Return those of some columns that hold durations rather than times of day.

    fastexcel tells the two apart only in a column without text, so one row is loaded alone.
    """
    is_moment = sheet.cells[:, places].select(pl.all().str.contains(_MOMENT).fill_null(False))
    fullest_row = is_moment.sum_horizontal().arg_max() or 0
    with_moment = {
        place for place, flag in zip(places, is_moment.row(fullest_row), strict=True) if flag
    }
    loaded = sheet.workbook.load_sheet(
        sheet.name,
        header_row=None,
        skip_rows=fullest_row,
        n_rows=1,
        use_columns=lambda column: column.index in with_moment,
    )
    return [column.index for column in loaded.selected_columns if column.dtype == "duration"]


def _spell_durations(spans: pl.Series) -> pl.Series:
    """Write durations as text, such as 27:05:00."""
    milliseconds = spans.dt.total_milliseconds()
    hours = milliseconds.abs() // _MILLISECONDS_PER_HOUR
    past_hour = milliseconds.abs() % _MILLISECONDS_PER_HOUR
    clock = (past_hour * _NANOSECONDS_PER_MILLISECOND).cast(pl.Time)
    unsigned = hours.cast(pl.String) + ":" + clock.dt.to_string("%M:%S%.f")
    negative = "-" + unsigned
    return negative.zip_with(milliseconds < 0, unsigned).alias(spans.name)
