"""LightGBM, which needs an OpenMP library that some systems lack."""

from functools import cache
from typing import Any


@cache
def load_lightgbm() -> Any:
    """The module, or None if it cannot be loaded."""
    try:
        import lightgbm
    except (ImportError, OSError):
        return None
    return lightgbm
