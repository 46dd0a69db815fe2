"""Numba's cache of compiled kernels, made unable to fail a prediction."""

import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import _nrt_python
from numba.cpython import hashing  # noqa: F401  It defines symbols that a kernel may link to.

from votary.support.locks import locked

_log = logging.getLogger("votary.kernels")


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
            # Two processes that add to one index at once could give two kernels the same file.
            with locked(Path(self.cache_path)):
                super().save_overload(sig, data)
        except Exception:
            # The index is written first, and may now name an older kernel's file.
            self._forget()

    def is_empty(self) -> bool:
        """Say whether the kernel was never compiled, as it now reads, by this Numba."""
        try:
            return not self._cache_file._load_index()
        except Exception:
            return True

    def _forget(self) -> None:
        """Empty the cache's index."""
        with suppress(OSError):
            self.flush()


def awaits_compiling(kernel: Any) -> bool:
    """Say whether a kernel has a cache, and nothing in it."""
    return isinstance(kernel._cache, KernelCache) and kernel._cache.is_empty()


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause when a process first compiles one of Votary's kernels."""

    _has_spoken = False

    def on_start(self, started: Any) -> None:
        is_ours = started.data["dispatcher"].py_func.__module__.startswith("votary.")
        if is_ours and not self._has_spoken:
            self._has_spoken = True
            # With no logging set up, Python shows only warnings.
            _log.warning("Compiling kernels for this machine. They are cached for later runs.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


@cache
def _link_runtime() -> None:
    """Tell LLVM where the C functions of Numba's runtime are, under the names that Numba gives.

    Numba would also compile the rest of its runtime, of which each kernel has its own copy.
    """
    for name, address in _nrt_python.c_helpers.items():
        symbol = name if name.startswith("_") else f"NRT_{name}"
        llvmlite.binding.add_symbol(symbol, address)
