"""Ways to get instructions from Numba that it does not emit by itself."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 4

unsigned = cast(Callable[[int], int], np.uint64)
"""Marks an index in a hot loop as not negative, which saves the check for counting from the end."""


def _address(context: Any, builder: Any, array_type: Any, place: Any, pointee: Any) -> Any:
    array, index = place
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _add_lanes(_typing: Any, target: Any, _target_at: Any, source: Any, _source_at: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)
        to = _address(context, builder, target, arguments[:2], vector)
        added = builder.load(_address(context, builder, source, arguments[2:], vector), align=8)
        builder.store(builder.fadd(builder.load(to, align=8), added), to, align=8)

    return types.void(target, types.int64, source, types.int64), generate


def _prefetch(_typing: Any, array: Any, _at: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address, number = _address(context, builder, array, arguments, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind)
        builder.call(function, [address, number(0), number(3), number(1)])  # Data, to read, kept close.

    return types.void(array, types.int64), generate


add_lanes = cast(Callable[[Any, int, Any, int], None], intrinsic(_add_lanes))
"""add_lanes(target, i, source, j) adds the LANES doubles at `source[j]` to those at `target[i]`."""

prefetch = cast(Callable[[Any, int], None], intrinsic(_prefetch))
"""prefetch(array, i) starts loading `array[i]` into the cache."""
