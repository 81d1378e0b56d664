"""Turns Python strings into the arrays that the kernel reads."""

import re
from bisect import bisect_left
from codecs import utf_32_le_encode
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple
from unicodedata import is_normalized, normalize

import numpy as np
from numpy.typing import NDArray

from streamnb.model.alphabet import Codes

_CHARACTERS_AT_ONCE = 250_000
_long_run_of_marks = re.compile(r"\W{30}")


class Packed(NamedTuple):
    """Texts end to end. Text i is `codes[bounds[i]:bounds[i + 1]]`."""

    codes: Codes
    bounds: NDArray[np.int64]


def prepare(text: str) -> str:
    """Compose letters with their accents, so that both ways to type one give the same token."""
    if is_normalized("NFC", text):
        return text
    # Python sorts a run of accents in quadratic time. Unicode's cure is to break the run with
    # a grapheme joiner, which the tokeniser ignores.
    return normalize("NFC", _long_run_of_marks.sub("\\g<0>\u034f", text))


def prepare_all(texts: Sequence[str]) -> list[str]:
    return [text if text.isascii() or is_normalized("NFC", text) else prepare(text) for text in texts]


def pack(texts: Sequence[str]) -> Packed:
    return _pack(texts, [0, *accumulate(map(len, texts))])


def packs(texts: Sequence[str]) -> Iterator[tuple[int, Packed]]:
    """Pack texts in runs that take little memory, and give each with the place of its first text."""
    bounds = [0, *accumulate(map(len, texts))]
    if bounds[-1] <= _CHARACTERS_AT_ONCE:
        yield 0, _pack(texts, bounds)
        return
    first = 0
    while first < len(texts):
        end = bisect_left(bounds, bounds[first] + _CHARACTERS_AT_ONCE)
        yield first, pack(texts[first:end])
        first = end


def _pack(texts: Sequence[str], bounds: list[int]) -> Packed:
    codes = np.frombuffer(utf_32_le_encode("".join(texts), "surrogatepass")[0], np.uint32)
    return Packed(codes, np.fromiter(bounds, np.int64, len(bounds)))


def unpack(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le", "surrogatepass")
