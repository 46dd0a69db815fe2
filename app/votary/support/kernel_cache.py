"""Numba's cache of compiled kernels, made unable to fail a prediction."""

from contextlib import suppress
from functools import cache
from typing import Any

import llvmlite.binding
from numba.core.caching import FunctionCache
from numba.core.runtime import _nrt_python
from numba.cpython import hashing  # noqa: F401  It defines symbols that a kernel may link to.


class KernelCache(FunctionCache):  # type: ignore[misc]
    """A cache that treats any failure as a miss.

    Numba's own cache raises on a damaged file or a full disk, where compiling again would do.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the kernel that was compiled for a signature, or None to have it compiled.

        Numba's own method first readies the whole compiler, which imports much of Numba and SciPy.
        A compiled kernel needs only the runtime.
        """
        try:
            _link_runtime()
            return self._load_overload(sig, target_context)
        except Exception:  # Unpickling can raise anything at all.
            self._forget()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Store a compiled kernel, if that is possible."""
        try:
            super().save_overload(sig, data)
        except Exception:
            # The index is written first, and may now name an older kernel's file.
            self._forget()

    def _forget(self) -> None:
        """Empty the cache's index."""
        with suppress(OSError):
            self.flush()


@cache
def _link_runtime() -> None:
    """Tell LLVM where the C functions of Numba's runtime are, under the names that Numba gives.

    Numba would also compile the rest of its runtime, of which each kernel has its own copy.
    """
    for name, address in _nrt_python.c_helpers.items():
        symbol = name if name.startswith("_") else f"NRT_{name}"
        llvmlite.binding.add_symbol(symbol, address)
