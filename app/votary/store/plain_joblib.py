"""Reading a joblib file of arrays and plain values, without running anything that it names.

A joblib file is a pickle in which each array's bytes follow a wrapper that describes the array.
Even NumPy's own constructors can be made to read arbitrary memory, so the pickle only ever fills
the inert stand-ins below, and the arrays are made here from checked descriptions.
"""

import io
import pickle
import re
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from votary.errors import quoted
from votary.support.arrays import require

_PLAIN_DTYPE = re.compile(r"[biufSUV][0-9]{1,9}")  # Numbers, strings and records, never objects.
_ALIGNED_FLAG = 0x80

# The categories of an imported model's frame may be of these types, which hold only a value.
_VALUE_TYPES = {
    ("datetime", "date"),
    ("datetime", "datetime"),
    ("datetime", "time"),
    ("datetime", "timedelta"),
    ("datetime", "timezone"),
    ("decimal", "Decimal"),
    ("pandas", "Interval"),
    ("pandas._libs.interval", "Interval"),
    ("pandas._libs.tslibs.timestamps", "_unpickle_timestamp"),
}


def load_plain(file: io.BufferedIOBase) -> Any:
    """Return the content of an uncompressed joblib file, or raise if it is not plain data."""
    return _PlainUnpickler(file).load()


class _Dtype:
    """Stands in for `numpy.dtype`."""

    def __init__(self, code: str, *_: object) -> None:
        require(_PLAIN_DTYPE.fullmatch(code) is not None, f"it has an array of {quoted(code)}")
        self.dtype: np.dtype[Any] = np.dtype(code)

    def complete(self, state: tuple[Any, ...]) -> None:
        """Take the byte order or a record's fields, through NumPy's checked constructor."""
        _, byte_order, subarray, names, fields, itemsize, _, flags = state
        if subarray is not None:
            element, shape = subarray
            self.dtype = np.dtype((_dtype_of(element), shape))
        elif names is not None:
            layout: Any = {
                "names": names,
                "formats": [_dtype_of(fields[name][0]) for name in names],
                "offsets": [fields[name][1] for name in names],
                "itemsize": itemsize,
            }
            self.dtype = np.dtype(layout, align=bool(flags & _ALIGNED_FLAG))
        else:
            self.dtype = np.dtype(self.dtype.newbyteorder(byte_order).str)


def _dtype_of(stand_in: Any) -> np.dtype[Any]:
    if not isinstance(stand_in, _Dtype):
        raise ValueError("it has an array of no type")
    return stand_in.dtype


class _Wrapper:
    """Stands in for joblib's `NumpyArrayWrapper`."""


def _scalar(kind: _Dtype, content: bytes) -> Any:
    """Stand in for the function that unpickles one NumPy number or string."""
    dtype = _dtype_of(kind)
    if not dtype.itemsize:
        return dtype.type()
    return np.frombuffer(content, dtype)[0]


_STAND_INS = {
    ("joblib.numpy_pickle", "NumpyArrayWrapper"): _Wrapper,
    ("numpy", "ndarray"): None,  # A wrapper only names it.
    ("numpy", "dtype"): _Dtype,
    ("numpy._core.multiarray", "scalar"): _scalar,
}


class _PlainUnpickler(pickle._Unpickler):
    """The standard library's unpickler in Python, which joblib's own extends in the same way."""

    stack: list[Any]

    def __init__(self, file: io.BufferedIOBase) -> None:
        super().__init__(file)
        self._file = file

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _STAND_INS:
            return _STAND_INS[module, name]
        called = quoted(f"{module}.{name}")
        require((module, name) in _VALUE_TYPES, f"it calls {called}, where only arrays belong")
        return super().find_class(module, name)

    def _build(self) -> None:
        """Give the object on the stack its state, which only a stand-in may be given."""
        state = self.stack.pop()
        target = self.stack[-1]
        if isinstance(target, _Dtype):
            target.complete(state)
            return
        require(isinstance(target, _Wrapper), "it builds an object, where only arrays belong")
        self.stack[-1] = self._read_array(state)

    def _read_array(self, wrapper: dict[str, Any]) -> NDArray[Any]:
        dtype = _dtype_of(wrapper["dtype"])
        padding = self._file.read(1)[0]
        self._file.read(padding)
        array: NDArray[Any] = np.empty(wrapper["shape"], dtype, wrapper["order"])
        memory = array.reshape(-1, order="A").view(np.uint8)
        require(self._file.readinto(memory.data) == array.nbytes, "it ends within an array")
        return array if dtype.isnative else array.astype(dtype.newbyteorder("="))

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = pickle._Unpickler.dispatch | {
        pickle.BUILD[0]: _build
    }
