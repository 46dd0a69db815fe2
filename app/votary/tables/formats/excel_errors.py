"""Keeping a workbook's errors, such as #DIV/0!, which fastexcel would read as empty cells."""

import io
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import xlrd

from votary.errors import UnsupportedFormatError
from votary.tables.formats.archives import WORKBOOK_PART, open_archive
from votary.tables.formats.table_file import open_bytes
from votary.tables.limits import Limits

_ERROR_TYPE = re.compile(rb"""t=["']e["'](?=[^<>]*>)""")
_TEXT_TYPE = b't="str"'


class ErrorCell(NamedTuple):
    """A failed formula. Rows and columns count from the first that hold anything."""

    row: int
    column: int
    text: str


def retype_xlsx_errors(content: Path | bytes, limits: Limits) -> Path | bytes:
    """Return an xlsx workbook in which the errors are typed as text."""
    with open_bytes(content) as stream, open_archive(stream) as workbook:
        names = list(dict.fromkeys(workbook.namelist()))
        if WORKBOOK_PART not in names:
            raise UnsupportedFormatError("The archive holds another archive. Unpack it first.")
        limits.check_size(sum(part.file_size for part in workbook.infolist()))
        sheets = [name for name in names if "sheets/" in name]
        with_errors = {name for name in sheets if _ERROR_TYPE.search(workbook.read(name))}
        if not with_errors:
            return content
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as retyped:
            for name in names:
                xml = workbook.read(name)
                if name in with_errors:
                    xml = _ERROR_TYPE.sub(_TEXT_TYPE, xml)
                retyped.writestr(name, xml)
        return copy.getvalue()


def find_xls_errors(content: bytes) -> dict[str, list[ErrorCell]]:
    """Return the errors in each sheet of an xls workbook, by the name of the sheet."""
    try:
        workbook = xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
    except MemoryError:
        raise
    except Exception:  # xlrd meets damage with errors of many types.
        raise UnsupportedFormatError(
            "The file is damaged, has a password, or is an Office document but no workbook. "
            "Save it as xlsx or CSV."
        ) from None
    return {sheet.name: _errors_in(sheet) for sheet in workbook.sheets()}


def _errors_in(sheet: xlrd.sheet.Sheet) -> list[ErrorCell]:
    top = sheet.nrows
    left = sheet.ncols
    places = []
    for row in range(sheet.nrows):
        for column, cell_type in enumerate(sheet.row_types(row)):
            if cell_type != xlrd.XL_CELL_EMPTY:
                top = min(top, row)
                left = min(left, column)
            if cell_type == xlrd.XL_CELL_ERROR:
                places.append((row, column))
    errors = []
    for row, column in places:
        text = xlrd.error_text_from_code.get(sheet.cell_value(row, column), "#N/A")
        errors.append(ErrorCell(row - top, column - left, text))
    return errors
