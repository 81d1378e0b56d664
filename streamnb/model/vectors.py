"""Ways to get instructions from Numba that it does not emit by itself."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

LANES = 4
BUCKET = 4
"""How many rows of a table are searched in one step."""
WINDOW = 32
"""How many 16-bit numbers are."""
_CACHE_LINE = 64

unsigned = cast(Callable[[int], int], np.uint64)
"""Marks an index in a hot loop as not negative, which saves the check for counting from the end."""

signed = cast(Callable[[Any], int], np.int64)
"""Gives a number the type of Python's own, which Numba would otherwise widen to a float or keep narrow."""


def aligned_zeros(length: int, dtype: DTypeLike) -> NDArray[Any]:
    """Start an array on a cache line, so that a bucket or a cell is one miss and not two."""
    raw = np.zeros(length * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(length, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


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


def _first_equal(builder: Any, address: Any, values: list[Any], stride: int) -> Any:
    """Compare every `stride`th number of a vector with some values, and count those before a match."""
    vector, word = builder.load(address, align=1), ir.IntType(64)
    count, bits = vector.type.count, word(0)
    for value in values:
        wanted = builder.insert_element(vector.type(None), value, word(0))
        wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(ir.IntType(32), count)(None))
        equal = builder.bitcast(builder.icmp_unsigned("==", vector, wanted), ir.IntType(count))
        bits = builder.or_(bits, builder.zext(equal, word))
    compared = builder.and_(bits, word(sum(1 << index for index in range(0, count, stride))))
    return builder.udiv(builder.cttz(builder.or_(compared, word(1 << count)), ir.IntType(1)(1)), word(stride))


def _find_in_bucket(_typing: Any, rows: Any, _at: Any, _key: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word, stride = ir.IntType(64), rows.dtype.size // 8
        address = _address(context, builder, rows, arguments[:2], ir.VectorType(word, BUCKET * stride))
        return _first_equal(builder, address, [arguments[2], word(0)], stride)

    return types.int64(rows, types.int64, types.uint64), generate


def _find_in_window(_typing: Any, array: Any, _at: Any, _value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[:2], ir.VectorType(ir.IntType(16), WINDOW))
        return _first_equal(builder, address, [arguments[2]], 1)

    return types.int64(array, types.int64, types.uint16), generate


def _prefetch(_typing: Any, array: Any, _at: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address, number = _address(context, builder, array, arguments, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind)
        builder.call(function, [address, number(0), number(3), number(1)])  # Data, to read, kept close.

    return types.void(array, types.int64), generate


add_lanes = cast(Callable[[Any, int, Any, int], None], intrinsic(_add_lanes))
"""add_lanes(target, i, source, j) adds the LANES doubles at `source[j]` to those at `target[i]`."""

find_in_bucket = cast(Callable[[Any, int, np.uint64], int], intrinsic(_find_in_bucket))
"""find_in_bucket(rows, i, key) counts the rows from `i` on that have other keys, up to BUCKET."""

find_in_window = cast(Callable[[Any, int, int], int], intrinsic(_find_in_window))
"""find_in_window(array, i, value) counts the numbers from `i` on that are not `value`, up to WINDOW."""

prefetch = cast(Callable[[Any, int], None], intrinsic(_prefetch))
"""prefetch(array, i) starts loading `array[i]` into the cache."""
