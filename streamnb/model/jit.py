"""Compiles functions with Numba, once per installation."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")

# Numba checks only a cached function's own file for changes, not the files of what it calls.
_FINGERPRINT = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))

# Python allocates every array, so the compiled code needs no reference counts.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, and cache it on disk."""
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    try:
        return cast(Callable[P, R], numba.jit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder can be written to, so each process compiles for itself.
        return cast(Callable[P, R], numba.jit(**_OPTIONS)(function))


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only compiled code calls."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Callable[P, R], numba.jit(**options)(function))
