"""Numba's cache of compiled kernels, made unable to fail a prediction."""

from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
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
            rtsys.initialize(target_context)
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
