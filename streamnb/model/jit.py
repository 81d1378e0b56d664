"""Compiles functions with Numba."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import numba
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from streamnb.model.jit_cache import KernelCache

P = ParamSpec("P")
R = TypeVar("R")

# Python allocates every array, so the compiled code needs no reference counts.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, and cache it on disk."""
    dispatcher: Any = numba.jit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Callable[P, R], dispatcher)


def unchecked_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """As `kernel`, but every call must have the types and array layouts of the first.

    Numba takes longer to check the types of a whole model than to score a text with it.
    """
    dispatcher: Any = kernel(function)
    compiled = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Callable[P, R], call)


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only compiled code calls."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Callable[P, R], numba.jit(pipeline_class=_StepCompiler, **options)(function))


class _StepLibrary(JITCodeLibrary):
    """Leaves optimising and machine code to the kernel that inlines a step, which saves compile time."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.available_externally


class _StepCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _StepLibrary(codegen, function.__qualname__)  # type: ignore[no-untyped-call]
        return super().compile_extra(function)  # type: ignore[no-untyped-call]
