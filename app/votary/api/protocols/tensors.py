"""The Open Inference Protocol's tensors, in JSON or in its binary extension."""

import math
from dataclasses import dataclass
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
    "INT8": "<i1",
    "INT16": "<i2",
    "INT32": "<i4",
    "INT64": "<i8",
    "UINT8": "<u1",
    "UINT16": "<u2",
    "UINT32": "<u4",
    "UINT64": "<u8",
    "FP16": "<f2",
    "FP32": "<f4",
    "FP64": "<f8",
    "BYTES": None,
}
_LENGTH_BYTES = 4  # The size of the length before each element of BYTES.


@dataclass(frozen=True)
class Tensor:
    """One input of a request. Its data is a JSON list, or a binary block that is not yet read."""

    name: str
    datatype: str
    shape: list[int]  # [rows] or [rows, columns].
    data: list[Any] | memoryview

    @property
    def width(self) -> int:
        """The number of columns."""
        return math.prod(self.shape[1:])

    def cells(self) -> Cells:
        """Return the elements in row-major order, or refuse data that does not fit the shape."""
        cells: Cells
        dtype = DATATYPES[self.datatype]
        if isinstance(self.data, list):
            cells = self._flatten(self.data)
        elif dtype is not None:
            cells = self._unpack_numbers(self.data, np.dtype(dtype))
        else:
            cells = self._unpack_texts(self.data)
        if len(cells) != math.prod(self.shape):
            raise self._shape_error(f"{len(cells):,} elements")
        return cells

    def _flatten(self, data: list[Any]) -> list[Any]:
        if len(self.shape) == 1 or not data or type(data[0]) is not list:
            return data
        # Counting the elements would not be enough: transposed data has as many.
        width = self.width
        if any(type(row) is not list or len(row) != width for row in data):
            raise self._shape_error("rows of another length")
        return [cell for row in data for cell in row]

    def _unpack_numbers(self, block: memoryview, dtype: np.dtype[Any]) -> NDArray[Any]:
        if len(block) != math.prod(self.shape) * dtype.itemsize:
            raise self._shape_error(f"{len(block):,} bytes of {self.datatype}")
        return np.frombuffer(block, dtype)

    def _unpack_texts(self, block: memoryview) -> list[str]:
        texts = []
        end = 0
        for index in range(math.prod(self.shape)):
            start = end + _LENGTH_BYTES
            length = int.from_bytes(block[end:start], "little")
            end = start + length
            if end > len(block):
                raise self._shape_error(f"data that ends before element {index:,} does")
            try:
                texts.append(str(block[start:end], "utf-8"))
            except UnicodeDecodeError:
                raise InputError(
                    f"Element {index:,} of input {quoted(self.name)} is not UTF-8 text."
                ) from None
        if end < len(block):
            raise self._shape_error("bytes after its last element")
        return texts

    def _shape_error(self, content: str) -> InputError:
        return InputError(f"Input {quoted(self.name)} has shape {self.shape}, but {content}.")


def read_tensors(inputs: list[Any], binary: memoryview) -> list[Tensor]:
    """Read a request's `inputs`. Those with no `data` take theirs from `binary`, in order."""
    tensors = []
    for entry in inputs:
        name = field(entry, "name", str, "each input")
        owner = f"input {quoted(name)}"
        datatype = field(entry, "datatype", str, owner)
        shape = field(entry, "shape", list, owner)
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
        size = parameters.get("binary_data_size")
        if size is None:
            data = field(entry, "data", list, owner)
        elif _is_count(size) and size <= len(binary):
            data = binary[:size]
            binary = binary[size:]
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
    body.check_rows(tensors[0].shape[0], len(schema.columns))
    if len(tensors) == 1:
        return _read_row_tensor(tensors[0], schema)
    return _read_column_tensors(tensors, schema)


def _read_row_tensor(tensor: Tensor, schema: Schema) -> Rows:
    """Read a tensor that holds whole rows, with its columns in the model's order."""
    width = tensor.width
    names = schema.reader.names_for(width)
    if names is None:
        expected = [column.name for column in schema.columns]
        raise InputError(
            f"The only input, {quoted(tensor.name)}, has shape {tensor.shape}. Send one of shape "
            f"[rows, {len(expected)}], or one for each of the columns {listed(expected)}."
        )
    cells = tensor.cells()

    def get_cells(place: int, block: slice) -> list[Any]:
        indices = range(place, len(cells), width)[block]
        return _as_list(cells[indices.start : indices.stop : width])

    return read_columns(schema, names, tensor.shape[0], get_cells)


def _read_column_tensors(tensors: list[Tensor], schema: Schema) -> Rows:
    """Read tensors that each hold the column of their name."""
    count = tensors[0].shape[0]
    for tensor in tensors:
        if tensor.shape[0] != count or tensor.width != 1:
            raise InputError(
                f"Input {quoted(tensor.name)} has shape {tensor.shape}. Where there are several, "
                f"each is one column, and needs the shape [{count}] or [{count}, 1]."
            )
    unpacked: dict[int, Cells] = {}  # A tensor is unpacked once, and only if it is needed.

    def get_cells(place: int, block: slice) -> list[Any]:
        if place not in unpacked:
            unpacked[place] = tensors[place].cells()
        return _as_list(unpacked[place][block])

    names = [tensor.name for tensor in tensors]
    return read_columns(schema, names, count, get_cells)


def _as_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else cells.tolist()


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0
