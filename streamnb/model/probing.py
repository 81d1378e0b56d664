"""Finds 64-bit keys by open addressing. No key is zero, which marks an empty place.

A set is an array of keys, and a table an array of rows that each start with a `key`. Either has a
power of two places, and is at most half full.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.jit import kernel, step
from streamnb.model.vectors import BUCKET, find_in_bucket, prefetch, signed, unsigned

Keys = NDArray[np.uint64]
Records = NDArray[Any]

_HALF = np.uint64(32)


@kernel
def put_rows(table: Records, rows: Records) -> None:
    for index in range(len(rows)):
        table[find_row(table, rows[index]["key"])] = rows[index]


@step
def find_row(rows: Records, key: np.uint64) -> int:
    """Return the place of a key's row, or else the empty place where it belongs."""
    bucket = _first_bucket(rows, key)
    while True:
        offset = find_in_bucket(rows, bucket, key)
        if offset < BUCKET:
            return unsigned(bucket + offset)
        bucket = (bucket + BUCKET) & (len(rows) - 1)


@step
def prefetch_row(rows: Records, key: np.uint64) -> None:
    """Start loading a key's row, so that the cache misses of many keys overlap."""
    prefetch(rows, _first_bucket(rows, key))


@step
def find_place(places: Keys, size: int, key: np.uint64) -> int:
    """As `find_row`, for a set that has the first `size` places."""
    place = signed(key >> _HALF) & (size - 1)
    # One comparison, which is nearly always false, in place of two that cannot be predicted.
    while min(places[unsigned(place)], places[unsigned(place)] ^ key) != 0:
        place = (place + 1) & (size - 1)
    return unsigned(place)


@step
def add_to_set(places: Keys, size: int, key: np.uint64) -> bool:
    """Put a key among the first `size` places, and return whether it is new."""
    place = find_place(places, size, key)
    is_new = bool(places[place] == 0)
    places[place] = key
    return is_new


@step
def _first_bucket(rows: Records, key: np.uint64) -> int:
    return signed(key >> _HALF) & (len(rows) - BUCKET)
