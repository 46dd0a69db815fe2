"""Parquet."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import polars as pl

from votary.errors import ParseError
from votary.tables.formats.frames import from_polars
from votary.tables.formats.source import Source
from votary.tables.table import Table


def read_parquet(source: Source) -> Iterator[Table]:
    try:
        content = source.whole()
        scan = pl.scan_parquet(content, glob=False)
        height = scan.select(pl.len()).collect().item()
        source.limits.check_shape(height, len(scan.collect_schema()))
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            size, values = _declared_sizes(file)
        source.limits.check_size(size, source.stored_size)
        source.limits.check_cells(values)  # One list can hold millions.
        text_size = 0
        for start in range(0, height, source.chunk_rows):
            frame = scan.slice(start, source.chunk_rows).collect()
            text_size += _text_size(frame)
            source.limits.check_bytes(text_size, inflated=True)
            progress = (start + frame.height) / height
            yield replace(from_polars(frame), notes=["Read as Parquet."], progress=progress)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise ParseError(f"The Parquet data is damaged or cut short: {reason}.") from None


def _text_size(frame: pl.DataFrame) -> int:
    """A dictionary lets one long text fill a whole column at no cost to the file."""
    kinds = pl.String, pl.Categorical, pl.Enum
    texts = (column.cast(pl.String) for column in frame if column.dtype in kinds)
    return sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in texts)


def _declared_sizes(file: IO[bytes]) -> tuple[int, int]:
    """The bytes and the values that the footer states. Polars would inflate before it told us."""
    file.seek(-8, io.SEEK_END)
    length = int.from_bytes(file.read(4), "little")
    file.seek(-8 - length, io.SEEK_END)
    try:
        footer = _ThriftReader(file).value(_STRUCT)
        # FileMetaData.row_groups, RowGroup.columns, ColumnChunk.meta_data
        chunks = [chunk[3] for group in footer[4] for chunk in group[1]]
        # total_uncompressed_size, num_values
        return sum(int(chunk[6]) for chunk in chunks), sum(int(chunk[5]) for chunk in chunks)
    except (LookupError, TypeError, OverflowError, RecursionError):
        raise ParseError("The Parquet data has a damaged footer.") from None


_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


class _ThriftReader:
    """As much of Thrift's compact protocol as a footer needs. A struct is keyed by field number."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def value(self, kind: int) -> Any:
        if kind in (_I16, _I32, _I64):
            zigzag = self._varint()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if kind in (_LIST, _SET):
            count, element = divmod(self._byte(), 16)
            return [self.value(element) for _ in range(self._varint() if count == 15 else count)]
        if kind == _STRUCT:
            return self._struct()
        if kind in (_DOUBLE, _BINARY):
            return self._file.seek(8 if kind == _DOUBLE else self._varint(), io.SEEK_CUR)
        return self._byte()

    def _struct(self) -> dict[int, Any]:
        fields, number = {}, 0
        while header := self._byte():
            step, kind = divmod(header, 16)
            number = number + step if step else self.value(_I16)
            fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else self.value(kind)
        return fields

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            number |= (byte & 127) << shift
            if byte < 128:
                break
        return number

    def _byte(self) -> int:
        return self._file.read(1)[0]
