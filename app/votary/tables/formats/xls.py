"""What an old Excel file's records tell before it is loaded: its size, and where formulas failed.

fastexcel loads each sheet as a full rectangle on opening the file, and blanks the errors.
The layouts are those of Microsoft's [MS-CFB] and [MS-XLS].
"""

import struct
from collections.abc import Iterator
from itertools import islice

from votary.errors import UnsupportedFormatError
from votary.tables.limits import SHORT_TEXT, Limits

XLS = b"\xd0\xcf\x11\xe0"

_FORMULA, _END, _CONTINUE, _SHEET, _NUMBERS = 0x6, 0xA, 0x3C, 0x85, 0xBD
_TEXTS, _TEXT_CELL, _DIMENSIONS, _FLAG_OR_ERROR, _PASSWORD = 0xFC, 0xFD, 0x200, 0x205, 0x2F
_CELLS = {_FORMULA, _NUMBERS, _TEXT_CELL, _FLAG_OR_ERROR, 0xD6, 0x203, 0x204, 0x27E}
_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!"}
_LAST_SECTOR = 0xFFFF_FFFA
_UNREADABLE = (
    "The file is damaged, has a password, or is an Office document but no workbook. "
    "Save it as xlsx or CSV."
)

Errors = dict[tuple[int, int], str]  # By row and column, counting from the first that are filled.


def scan_xls(content: bytes, limits: Limits) -> list[Errors]:
    """Refuse a workbook that is too large. Returns each sheet's error cells."""
    try:
        stream = _workbook_stream(content)
        records = list(_records(stream, 0))
        if any(kind == _PASSWORD for kind, _ in records):
            raise UnsupportedFormatError(_UNREADABLE)
        long_texts = {at: n for at, n in enumerate(_text_sizes(records)) if n > SHORT_TEXT}
        sheets, size, cells = [], len(content), 0
        for start in (
            int.from_bytes(body[:4], "little") for kind, body in records if kind == _SHEET
        ):
            errors, area, sheet_size = _scan_sheet(_records(stream, start), long_texts)
            sheets.append(errors)
            limits.check_size(size := size + sheet_size)
            limits.check_sheet(cells := cells + area, 1)
    except (struct.error, LookupError, ValueError):
        raise UnsupportedFormatError(_UNREADABLE) from None
    return sheets


def _scan_sheet(
    records: Iterator[tuple[int, bytes]], long_texts: dict[int, int]
) -> tuple[Errors, int, int]:
    """A sheet's errors, the cells in its rectangle, and its bytes once texts are copied."""
    rows, columns, errors, size, stated = set(), set(), {}, 0, 0
    for kind, body in records:
        size += 4 + len(body)
        if kind == _DIMENSIONS:
            top, bottom, left, right = struct.unpack_from(
                "<IIHH" if len(body) > 10 else "<4H", body
            )
            stated = max(stated, abs((bottom - top) * (right - left)))
        if kind not in _CELLS:
            continue
        row, column = struct.unpack_from("<HH", body)
        rows.add(row)
        columns.add(column)
        if kind == _NUMBERS:
            columns.add(int.from_bytes(body[-2:], "little"))
        elif kind == _TEXT_CELL:
            size += long_texts.get(int.from_bytes(body[6:10], "little"), 0)
        elif kind == _FLAG_OR_ERROR and body[7]:
            errors[row, column] = _ERRORS.get(body[6], "#N/A")
        elif kind == _FORMULA and body[6] == 2 and body[12:14] == b"\xff\xff":
            errors[row, column] = _ERRORS.get(body[8], "#N/A")
    if not rows:
        return {}, stated, size
    top, left = min(rows), min(columns)
    area = (max(rows) - top + 1) * (max(columns) - left + 1)
    return {(r - top, c - left): text for (r, c), text in errors.items()}, max(area, stated), size


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of one sheet, or of the workbook itself."""
    while at < len(stream):
        kind, length = struct.unpack_from("<HH", stream, at)
        if kind == _END:
            return
        yield kind, stream[at + 4 : (at := at + 4 + length)]


def _text_sizes(records: list[tuple[int, bytes]]) -> Iterator[int]:
    """The lengths of the shared texts, which run on from one record into the next."""
    start = next((at for at, (kind, _) in enumerate(records) if kind == _TEXTS), None)
    if start is None:
        return
    rest = (body for kind, body in records[start + 1 :] if kind == _CONTINUE)
    body, at = records[start][1], 8
    for _ in range(int.from_bytes(body[4:8], "little")):
        while at >= len(body):
            at -= len(body)
            if not (body := next(rest, b"")):
                return
        length, flags = struct.unpack_from("<HB", body, at)
        yield length
        at, trailer = at + 3, 0
        for flag, field, unit in (8, 2, 4), (4, 4, 1):  # Formatting runs, then phonetics.
            if flags & flag:
                trailer += unit * int.from_bytes(body[at : (at := at + field)], "little")
        width = 1 + (flags & 1)
        while length > (room := (len(body) - at) // width):
            body = next(rest, b"")
            length, width, at = length - room, 1 + (body[0] & 1), 1
        at += length * width + trailer


def _workbook_stream(content: bytes) -> bytes:
    """The file is a little file system, of sectors that an allocation table chains together."""
    shift, directory, cutoff, small_table, more = struct.unpack_from("<30xH16xI4xII4xI", content)
    if shift not in (9, 12):
        raise ValueError("not a size of sector")
    sectors = _split(content, 1 << shift)[1:]
    listed = _numbers(content[76:512])
    while more < _LAST_SECTOR and len(listed) < len(sectors):
        *further, more = _numbers(sectors[more])
        listed += further
    table = _numbers(b"".join(sectors[at] for at in listed[: len(sectors)] if at < _LAST_SECTOR))
    entries = _split(_chain(sectors, table, directory), 128)
    files = {e[:64].decode("utf-16-le", "replace").partition("\0")[0]: e for e in entries}
    start, size = struct.unpack_from("<II", files.get("Workbook") or files["Book"], 116)
    if size < cutoff:  # Small files lie in small sectors, within the first entry's own data.
        pool = _chain(sectors, table, struct.unpack_from("<I", entries[0], 116)[0])
        sectors, table = _split(pool, 64), _numbers(_chain(sectors, table, small_table))
    return _chain(sectors, table, start)[:size]


def _chain(sectors: list[bytes], table: list[int], first: int) -> bytes:
    def follow(at: int) -> Iterator[bytes]:
        while at < _LAST_SECTOR:
            yield sectors[at]
            at = table[at]

    chain = list(islice(follow(first), len(sectors) + 1))
    if len(chain) > len(sectors):
        raise ValueError("the chain is a loop")
    return b"".join(chain)


def _split(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]


def _numbers(data: bytes) -> list[int]:
    return [number for (number,) in struct.iter_unpack("<I", data)]
