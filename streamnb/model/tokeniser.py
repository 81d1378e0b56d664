"""Splits a text into tokens, in time linear in its length.

A token is a word (with its inner apostrophes), an emoticon, or any other single character that is
not blank. That covers punctuation, emoji and the scripts that are written without spaces.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.model.alphabet import CODE, IGNORED, LETTER, SEVERAL, SPACE, Codes
from streamnb.model.jit import hot_loop, step
from streamnb.model.vectors import signed, unsigned

LONGEST_TOKEN = 64
"""A longer word is cut into pieces, which keeps the names of features short."""

_FACES = [eyes + nose + mouth for eyes in ":;=" for nose in ("-", "'", "") for mouth in ")(][dpo/\\|*"]
EMOTICONS = [*_FACES, "(:", "(-:", "</3", "<3", "^_^", "^^", "-_-", ">_<"]
_LONGEST_EMOTICON = 3
_SPELLINGS = np.array([[*map(ord, emoticon.ljust(4, "\0"))] for emoticon in EMOTICONS], dtype=np.uint32)
_LAST_ASCII = 127
_STARTS_EMOTICON = np.zeros((_LAST_ASCII + 1, _LAST_ASCII + 1), np.bool_)
_STARTS_EMOTICON[_SPELLINGS[:, 0], _SPELLINGS[:, 1]] = True
_START, _END = (np.array([*map(ord, mark)], dtype=np.uint32) for mark in ("<s>", "</s>"))
_BLANK, _APOSTROPHE, _SLASH = map(ord, " '/")
_MAY_JOIN = np.isin(np.arange(_LAST_ASCII + 1), [_APOSTROPHE, *_SPELLINGS[:, 0]])

MARGIN = 16
"""Room for the start and end marks, and for looking ahead."""


@hot_loop
def tokenise(text: Codes, alphabet: Codes, folded: Codes, line: Codes, starts: NDArray[np.uint32]) -> int:
    """Write `<s> token token </s> ` to `line`, and return the number of tokens with the two marks.

    Token i, with the blank after it, is `line[starts[i]:starts[i + 1]]`. In `line`, the
    characters of words, and no others, are letters.
    """
    length = _fold(text, alphabet, folded)
    starts[0] = 0
    starts[1] = written = _write_symbol(_START, 0, len(_START), line, 0)
    token, size, at = 1, 0, 0
    while at < length:
        entry = signed(folded[unsigned(at)])
        if _MAY_JOIN[unsigned(min(entry, _LAST_ASCII))]:
            if entry != _APOSTROPHE:
                end = _symbol_end(folded, at)
                starts[token + 1] = written = _write_symbol(folded, at, end, line, written)
                token, at = token + 1, end
                continue
            before = written - 1 - starts[token - 1]
            if (
                at
                and before < LONGEST_TOKEN
                and is_letter(line[written - 2] & folded[at - 1] & folded[at + 1])
            ):
                token, written, size, entry = token - 1, written - 1, before, entry | LETTER
        # Each character is written as if it ended a token, and arithmetic decides what stays.
        # A branch here would be mispredicted once a word.
        at += 1
        line[unsigned(written)], line[unsigned(written + 1)] = entry, _BLANK
        is_kept, goes_on = signed(entry < SPACE), signed(is_letter(entry & folded[unsigned(at)]))
        size = (size + 1) & -goes_on
        starts[unsigned(token + 1)] = written = written + 2 * is_kept - goes_on
        token += is_kept - goes_on
        if size == LONGEST_TOKEN:
            starts[token + 1] = written = written + 1
            token, size = token + 1, 0
    starts[token + 1] = _write_symbol(_END, 0, len(_END), line, written)
    return token + 1


@step
def is_letter(entry: int) -> bool:
    """For an entry of `folded` or `line`, or for several and-ed together."""
    return entry & LETTER != 0


@step
def _fold(text: Codes, alphabet: Codes, folded: Codes) -> int:
    length = 0
    for at in range(len(text)):
        entry = alphabet[text[at]]
        if entry < IGNORED:
            folded[unsigned(length)] = entry
            length += 1
        elif entry >= SEVERAL:
            part = entry & CODE
            while alphabet[part]:
                folded[length] = alphabet[part]
                length += 1
                part += 1
    for ahead in range(_LONGEST_EMOTICON + 1):
        folded[length + ahead] = SPACE
    return length


@step
def _symbol_end(folded: Codes, start: int) -> int:
    if _STARTS_EMOTICON[folded[start], min(folded[start + 1] & CODE, _LAST_ASCII)]:
        for emoticon in range(len(_SPELLINGS)):
            end = start
            while _SPELLINGS[emoticon, end - start] == folded[end] & CODE != 0:
                end += 1
            if _SPELLINGS[emoticon, end - start] == 0 and not _runs_on(folded[end - 1], folded[end]):
                return end
    return start + 1


@step
def _runs_on(last: int, following: int) -> bool:
    """Tell "note:done", "<30" and "http://" from faces."""
    if last == _SLASH:
        return following == _SLASH or is_letter(following)
    return is_letter(last) and is_letter(following)


@step
def _write_symbol(source: Codes, start: int, end: int, line: Codes, at: int) -> int:
    for index in range(start, end):
        line[at] = source[index] & CODE
        at += 1
    line[at] = _BLANK
    return at + 1
