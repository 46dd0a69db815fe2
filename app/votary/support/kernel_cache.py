"""Numba's cache of compiled kernels, made unable to fail a prediction."""

from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's own raises on a damaged file or a full disk, where compiling again would do."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling can raise anything at all.
            self._forget()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            self._forget()  # The index is written first, and may now name an older kernel's file.

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()
