"""The arrays that pass between layers: their types, their checks, and compiled loops over them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Booleans: TypeAlias = NDArray[np.bool_]

FLOAT32_MAX = float(np.finfo(np.float32).max)

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a function with Numba. The kernel releases the GIL, and is cached on disk.

    The cache misses edits to a callee in another file, so a kernel calls only the kernels of
    its own module. Pass writable C-ordered arrays: any other kind compiles a second time.
    """
    return _cached(function, _nrt=True, fastmath=False)


def in_place_kernel(function: _Function) -> _Function:
    """Compile a `kernel` that makes no array, and writes to those that it is given.

    It counts no references, so it is quicker both to call and to compile.
    """
    return _cached(function, _nrt=False, fastmath=False)


def vector_kernel(function: _Function) -> _Function:
    """Compile a `kernel` whose sums may be reordered, so that they can use vector instructions."""
    return _cached(function, _nrt=True, fastmath={"reassoc", "contract", "nsz"})


def kernel_part(function: _Function) -> _Function:
    """Compile a function that makes no array, and that only kernels call.

    It becomes part of its caller, and needs neither a cache nor a way in from Python.
    """
    from numba.extending import register_jitable

    return cast(_Function, register_jitable(_nrt=False, error_model="numpy")(function))


def _cached(function: _Function, **options: object) -> _Function:
    # Importing Numba takes a third of a second, which modules that need only the types are spared.
    import numba

    from votary.support.kernel_cache import KernelCache

    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    with suppress(RuntimeError):  # Numba raises this if no folder for the cache can be written.
        # `cache=True` sets the same attribute, but to Numba's own class.
        compiled._cache = KernelCache(function)
    return cast(_Function, compiled)


def require(holds: object, rule: str) -> None:
    """Raise ValueError if a rule about stored arrays is broken."""
    if not holds:
        raise ValueError(rule)


def require_shape(array: NDArray[Any], *shape: int, dtype: DTypeLike = np.float64) -> None:
    """Raise ValueError unless an array has this shape and type."""
    require(
        array.shape == shape and array.dtype == dtype,
        f"expected {np.dtype(dtype)} of shape {shape}, found {array.dtype} of shape {array.shape}",
    )


def require_indices(indices: NDArray[Any], size: int) -> None:
    """Raise ValueError unless every index fits an array of this size."""
    require(np.all((indices >= 0) & (indices < size)), f"an index is outside 0 to {size - 1}")


def shares_below(values: NDArray[Any]) -> Floats:
    """Rank values from 0 to 1, by the share of the values below each. Ties count half."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[places] / len(values))
