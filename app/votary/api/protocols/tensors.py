"""The Open Inference Protocol's tensors, in JSON or in its binary extension."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.api.bodies import Body
from votary.api.protocols.adapter import field, read_columns
from votary.errors import InputError, ParseError, listed, quoted
from votary.schema import Rows, Schema

Cells: TypeAlias = list[Any] | NDArray[Any]

# Each datatype's form in a binary block. An element of BYTES is its length and then its text.
DATATYPES = {
    "BOOL": "?",
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    "BYTES": None,
}


@dataclass(frozen=True)
class Tensor:
    name: str
    datatype: str
    shape: list[int]  # [rows] or [rows, columns].
    data: list[Any] | memoryview

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    def cells(self) -> Cells:
        """The elements, in row-major order."""
        cells: Cells
        if isinstance(self.data, list):
            cells = self._flatten(self.data)
        elif dtype := DATATYPES[self.datatype]:
            cells = self._unpack_numbers(self.data, np.dtype(dtype))
        else:
            cells = self._unpack_texts(self.data)
        if len(cells) != math.prod(self.shape):
            raise self._misfit(f"{len(cells):,} elements")
        return cells

    def _flatten(self, data: list[Any]) -> list[Any]:
        if len(self.shape) == 1 or not data or type(data[0]) is not list:
            return data
        # Counting the elements would not be enough: transposed data has as many.
        width = self.width
        if any(type(row) is not list or len(row) != width for row in data):
            raise self._misfit("rows of another length")
        return [cell for row in data for cell in row]

    def _unpack_numbers(self, block: memoryview, dtype: np.dtype[Any]) -> NDArray[Any]:
        if len(block) != math.prod(self.shape) * dtype.itemsize:
            raise self._misfit(f"{len(block):,} bytes of {self.datatype}")
        return np.frombuffer(block, dtype)

    def _unpack_texts(self, block: memoryview) -> list[str]:
        texts, end = [], 0
        for index in range(math.prod(self.shape)):
            start = end + 4
            end = start + int.from_bytes(block[end:start], "little")
            if end > len(block):
                raise self._misfit(f"data that ends before element {index:,} does")
            try:
                texts.append(str(block[start:end], "utf-8"))
            except UnicodeDecodeError:
                raise InputError(
                    f"Element {index:,} of input {quoted(self.name)} is not UTF-8 text."
                ) from None
        if end < len(block):
            raise self._misfit("bytes after its last element")
        return texts

    def _misfit(self, content: str) -> InputError:
        return InputError(f"Input {quoted(self.name)} has shape {self.shape}, but {content}.")


def read_tensors(inputs: list[Any], binary: memoryview) -> list[Tensor]:
    """A request's `inputs`. Those with no `data` take theirs from `binary`, in order."""
    tensors = []
    for entry in inputs:
        name = field(entry, "name", str, "each input")
        owner = f"input {quoted(name)}"
        datatype, shape = field(entry, "datatype", str, owner), field(entry, "shape", list, owner)
        if datatype not in DATATYPES:
            raise InputError(
                f"There is no datatype {quoted(datatype)}, as {owner} has. "
                f"Choose from {listed(DATATYPES)}."
            )
        if len(shape) not in (1, 2) or not all(map(_is_count, shape)):
            raise InputError(
                f"The shape of {owner} must be [rows] or [rows, columns], not {quoted(shape)}."
            )
        parameters = field(entry, "parameters", dict, owner, required=False) or {}
        if (size := parameters.get("binary_data_size")) is None:
            data = field(entry, "data", list, owner)
        elif _is_count(size) and size <= len(binary):
            data, binary = binary[:size], binary[size:]
        else:
            raise ParseError(
                f"The binary_data_size of {owner} is {quoted(size)}, but {len(binary):,} bytes "
                "are left after the JSON, whose end Inference-Header-Content-Length gives."
            )
        tensors.append(Tensor(name, datatype, shape, data))
    if binary:
        raise ParseError(f"The body ends with {len(binary):,} bytes that belong to no input.")
    return tensors


def read_rows(tensors: list[Tensor], schema: Schema, body: Body) -> Rows:
    """Read one tensor of whole rows, or a tensor for each column."""
    if not tensors:
        raise InputError("'inputs' is empty. Send one tensor of rows, or one for each column.")
    first, names = tensors[0], [column.name for column in schema.columns]
    body.check_rows(count := first.shape[0], len(names))
    if len(tensors) == 1:
        if (given := schema.reader.names_for(first.width)) is None:
            raise InputError(
                f"The only input, {quoted(first.name)}, has shape {first.shape}. Send one of shape "
                f"[rows, {len(names)}], or one for each of the columns {listed(names)}."
            )
        cells, width = first.cells(), first.width
        return read_columns(
            schema, given, count, lambda place, part: _column(cells, width, place, part)
        )
    for tensor in tensors:
        if (tensor.shape[0], tensor.width) != (count, 1):
            raise InputError(
                f"Input {quoted(tensor.name)} has shape {tensor.shape}. Where there are several, "
                f"each is one column, and needs the shape [{count}] or [{count}, 1]."
            )
    given = [tensor.name for tensor in tensors]
    column = cache(lambda place: tensors[place].cells())
    return read_columns(
        schema, given, count, lambda place, part: _column(column(place), 1, 0, part)
    )


def _column(cells: Cells, width: int, place: int, part: slice) -> list[Any]:
    """Some rows of one column."""
    rows = range(place, len(cells), width)[part]
    found = cells[rows.start : rows.stop : width]
    return found if isinstance(found, list) else found.tolist()


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0
