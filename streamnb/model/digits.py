"""Whole numbers as ASCII digits, for compiled code."""

import numpy as np
from numpy.typing import NDArray

from streamnb.model.jit import step
from streamnb.model.vectors import unsigned

_ZERO, _TEN = np.uint64(ord("0")), np.uint64(10)


@step
def write_number(number: np.uint64, out: NDArray[np.uint8], at: int) -> int:
    """Return where the digits end."""
    end, rest = at + 1, number
    while rest >= _TEN:
        end, rest = end + 1, rest // _TEN
    for digit in range(end - 1, at - 1, -1):
        out[unsigned(digit)], number = _ZERO + number % _TEN, number // _TEN
    return end


@step
def read_number(text: NDArray[np.uint8], at: int) -> tuple[np.uint64, int]:
    """Return the first number from `at` on, and where its digits end."""
    number = np.uint64(0)
    while at < len(text) and text[at] - _ZERO >= _TEN:
        at += 1
    while at < len(text) and text[at] - _ZERO < _TEN:
        number, at = number * _TEN + (text[at] - _ZERO), at + 1
    return number, at
