"""Splits a text into tokens, in time linear in its length.

A token is a word (with its inner apostrophes), an emoticon, or any other single character that is
not blank. That covers punctuation, emoji and the scripts that are written without spaces.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.model.alphabet import CODE, IGNORED, LETTER, SEVERAL, SPACE, Codes
from streamnb.model.jit import step
from streamnb.model.vectors import unsigned

LONGEST_TOKEN = 64
"""A longer word is cut into pieces, which keeps the names of features short."""

_FACES = [eyes + nose + mouth for eyes in ":;=" for nose in ("-", "'", "") for mouth in ")(][dpo/\\|*"]
EMOTICONS = [*_FACES, "(:", "(-:", "</3", "<3", "^_^", "^^", "-_-", ">_<"]
_LONGEST_EMOTICON = 3
_SPELLINGS = np.array([[*map(ord, emoticon.ljust(4, "\0"))] for emoticon in EMOTICONS], dtype=np.uint32)
_STARTS_EMOTICON = np.isin(np.arange(128), _SPELLINGS[:, 0])
_START, _END = (np.array([*map(ord, mark)], dtype=np.uint32) for mark in ("<s>", "</s>"))
_BLANK, _APOSTROPHE, _SLASH = map(ord, " '/")

MARGIN = 16
"""Room for the start and end marks, and for looking ahead."""


@step
def tokenise(text: Codes, alphabet: Codes, folded: Codes, line: Codes, starts: NDArray[np.uint32]) -> int:
    """Write `<s> token token </s> ` to `line`, and return the number of tokens with the two marks.

    Token i, with the blank after it, is `line[starts[i]:starts[i + 1]]`. In `line`, the
    characters of words, and no others, are letters.
    """
    length = _fold(text, alphabet, folded)
    starts[0] = 0
    written = _write_symbol(_START, 0, len(_START), line, 0)
    count = 1
    at = 0
    while at < length:
        if folded[at] >= SPACE:
            at += 1
            continue
        starts[count] = written
        count += 1
        if folded[at] >= LETTER:
            end = _write_word(folded, at, line, written)
            written += end - at + 1
        else:
            end = _symbol_end(folded, at)
            written = _write_symbol(folded, at, end, line, written)
        at = end + (folded[end] >= SPACE)
    starts[count] = written
    starts[count + 1] = _write_symbol(_END, 0, len(_END), line, written)
    return count + 1


@step
def is_letter(entry: int) -> bool:
    return entry & ~CODE == LETTER


@step
def _fold(text: Codes, alphabet: Codes, folded: Codes) -> int:
    length = 0
    for code in text:
        entry = alphabet[code]
        if entry < IGNORED:
            folded[length] = entry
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
def _write_word(folded: Codes, start: int, line: Codes, at: int) -> int:
    """Copy a word and a blank to `line`, and return where the word ends in `folded`."""
    length = 0
    while length < LONGEST_TOKEN:
        entry = folded[unsigned(start + length)]
        if not (is_letter(entry) or (entry == _APOSTROPHE and is_letter(folded[start + length + 1]))):
            break
        line[unsigned(at + length)] = entry | LETTER
        length += 1
    line[at + length] = _BLANK
    return start + length


@step
def _symbol_end(folded: Codes, start: int) -> int:
    if folded[start] < len(_STARTS_EMOTICON) and _STARTS_EMOTICON[folded[start]]:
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
