"""The sizes that a Parquet file's footer states. Polars would inflate before it told us."""

import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from votary.errors import ParseError

_FIXED_LENGTH, _SHARED_PREFIXES = 7, 7  # FIXED_LEN_BYTE_ARRAY, and DELTA_BYTE_ARRAY.
_MAX_NAME = 10_000  # Bytes. Names are the only texts that are needed.


def declared_sizes(file: IO[bytes]) -> tuple[int, int]:
    """The bytes and the values that the file holds."""
    with _footer(file) as footer:
        # FileMetaData.schema, SchemaElement.num_children and type_length
        widths = [element.get(2, 0) for element in footer[2][1:] if not element.get(5)]
        # FileMetaData.row_groups, RowGroup.columns, ColumnChunk.meta_data
        chunks = [
            (chunk[3], width)
            for group in footer[4]
            for chunk, width in zip(group[1], widths, strict=False)
        ]
        return sum(_size(*chunk) for chunk in chunks), sum(int(meta[5]) for meta, _ in chunks)


def largest_prefixed_cells(file: IO[bytes]) -> Counter[str]:
    """The most bytes that a cell could hold, in each column whose texts share their starts.

    No size is stated for those, but a text is never longer than the page that it lies in.
    """
    largest = Counter[str]()
    with _footer(file) as footer:
        for group in footer[4]:
            cells = Counter[str]()
            for meta in (chunk[3] for chunk in group[1]):
                if _SHARED_PREFIXES in meta[2]:  # encodings
                    texts = max(meta[5] - group[3] + 1, 1)  # One row's list may hold all the spare.
                    cells[meta[3][0].decode()] += texts * max(_page_sizes(file, meta), default=0)
            largest |= cells
    return largest


def _page_sizes(file: IO[bytes], chunk: dict[int, Any]) -> Iterator[int]:
    start = file.seek(chunk.get(11) or chunk[9])  # dictionary_page_offset, data_page_offset
    while file.tell() < start + chunk[7]:  # total_compressed_size
        header = _ThriftReader(file).value(_STRUCT)
        yield max(header[2], header[3])  # uncompressed_page_size, compressed_page_size
        file.seek(max(header[3], 0), io.SEEK_CUR)


@contextmanager
def _footer(file: IO[bytes]) -> Iterator[dict[int, Any]]:
    try:
        file.seek(-8, io.SEEK_END)
        file.seek(-8 - int.from_bytes(file.read(4), "little"), io.SEEK_END)
        yield _ThriftReader(file).value(_STRUCT)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise ParseError("The Parquet data is cut short, or has a damaged footer.") from None


def _size(chunk: dict[int, Any], width: int) -> int:
    """Polars shares a dictionary's texts among the cells, but spells out these two kinds."""
    size = int(chunk[6])  # total_uncompressed_size
    if chunk[1] == _FIXED_LENGTH and width > 16:  # type; decimals and UUIDs are no wider.
        return max(size, int(chunk[5] * width))  # num_values
    if _SHARED_PREFIXES in chunk[2]:  # encodings; some writers count only the texts' ends.
        return max(size, int(chunk.get(16, {}).get(1, 0)))  # unencoded_byte_array_data_bytes
    return size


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
            size = 8 if kind == _DOUBLE else self._varint()
            start = self._file.read(min(size, _MAX_NAME))
            self._file.seek(size - len(start), io.SEEK_CUR)
            return start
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
