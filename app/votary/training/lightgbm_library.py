"""Loading LightGBM, which needs an OpenMP library that pip does not install."""

from typing import Any

from votary.errors import VotaryError, quoted


def load_lightgbm() -> Any:
    """Import and return LightGBM, or raise an error that names the package to install."""
    try:
        import lightgbm
    except OSError as error:
        raise VotaryError(
            f"LightGBM cannot be loaded: {quoted(str(error), 150)}. It needs an OpenMP library. "
            "Install one with `apt install libgomp1` on Debian, or `brew install libomp` on macOS."
        ) from error
    return lightgbm
