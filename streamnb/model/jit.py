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
    """Compile a function that only compiled code calls, as a part of each caller."""
    return _inner(function, _StepLibrary, forceinline=True)


def hot_loop(function: Callable[P, R]) -> Callable[P, R]:
    """As `step`, but kept apart from its callers, so that it has the processor's registers to itself."""
    return _inner(function, _LoopLibrary, forceinline=False)


def _inner(function: Callable[P, R], library: Any, *, forceinline: bool) -> Callable[P, R]:
    class Pipeline(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            return super().compile_extra(function)  # type: ignore[no-untyped-call]

    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": forceinline}
    return cast(Callable[P, R], numba.jit(pipeline_class=Pipeline, **options)(function))


class _StepLibrary(JITCodeLibrary):
    """Leaves optimising and machine code to the kernel, and not to every level on the way there."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.available_externally


class _LoopLibrary(JITCodeLibrary):
    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if function.blocks and function.linkage in {"", "external"}:
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)  # type: ignore[no-untyped-call]
