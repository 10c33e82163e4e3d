"""Numba's `njit`, for installations that may be read-only."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numba


def njit(**options: Any) -> Callable[[Any], Any]:
    """Where Numba finds no folder for its cache, each process compiles anew."""

    def decorate(function: Any) -> Any:
        try:
            return numba.njit(**options)(function)
        except RuntimeError:
            _warn_once()
            return numba.njit(**options | {"cache": False})(function)

    return decorate


@cache
def _warn_once() -> None:
    warnings.warn(
        "no cache folder can be written, so kernels are compiled anew at each start; "
        "set NUMBA_CACHE_DIR to one that can",
        stacklevel=2,
    )
