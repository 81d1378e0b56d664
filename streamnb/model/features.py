"""Finds the features of a text, as 64-bit keys and as readable names.

A token is named by itself (`good`), a run by its tokens (`not good`, `<s> not`), and four
characters of a word, with its outer blanks, by brackets (`[ goo]`). A key is a polynomial hash of
the name. The kernel gets it from running sums without spelling the name out.
"""

import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.config import LONGEST_NGRAM
from streamnb.model.alphabet import CODE, LONGEST_FOLD, Codes
from streamnb.model.jit import hot_loop, step
from streamnb.model.probing import Keys, Records, find_place, prefetch_row
from streamnb.model.tokeniser import LONGEST_TOKEN, MARGIN, is_letter, tokenise
from streamnb.model.vectors import signed, unsigned

Spans = NDArray[np.int64]

LONGEST_NAME = LONGEST_NGRAM * (LONGEST_TOKEN + 1)
SPAN = 512
_GRAM = 4
GRAM_LENGTH = 0  # Stands for a gram among the lengths of spans.
_OPEN, _CLOSE, NEWLINE = map(ord, "[]\n")
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
# The fingerprint names the whole run of tokens. Unlike a key, it is the same in every process.
_FACTS = np.dtype([("tokens", "i8"), ("features", "i8"), ("fingerprint", "u8")])
_ONE, _HALF, _NOT_CODE = np.uint64(1), np.uint64(32), np.uint64(0xFFFFFFFF ^ CODE)


class Reader(NamedTuple):
    """The tables and the scratch space for reading one text at a time."""

    alphabet: Codes
    powers: Keys
    """Powers of the hash's base."""
    folded: Codes
    line: Codes
    starts: NDArray[np.uint32]
    sums: Keys
    """The hash of each prefix of `line`."""
    met: Keys
    """A set for finding repeats, which is empty between texts."""
    seen: Keys
    """A number for each feature or token, for any step to use."""
    keys: Keys
    """The features of the text last read."""
    spans: Spans
    """Where each of them starts in `line`, times SPAN, plus its length. Only naming needs this."""
    valences: NDArray[np.float32]
    fixed: NDArray[np.bool_]
    """What the lexicon made of each token."""
    notable: NDArray[np.int32]
    facts: NDArray[Any]


def random_powers() -> Keys:
    """Pick a hash. Keys are never stored, so each model can have its own, which nobody can aim at."""
    base = secrets.randbits(64) & ~7 | 5
    return np.array([pow(base, n, 1 << 64) for n in range(LONGEST_NAME + 1)], dtype=np.uint64)


def new_reader(alphabet: Codes, powers: Keys, longest_text: int, longest_run: int) -> Reader:
    folded = LONGEST_FOLD * longest_text + MARGIN
    line = 2 * folded  # At worst, every character is a token with a blank after it.
    features = max(2, longest_run) * folded
    return Reader(
        alphabet=alphabet,
        powers=powers,
        folded=np.empty(folded, np.uint32),
        line=np.empty(line, np.uint32),
        starts=np.empty(folded, np.uint32),
        sums=np.empty(line, np.uint64),
        met=np.zeros(max(4 * features, 1024), np.uint64),
        seen=np.empty(features, np.uint64),
        keys=np.empty(features, np.uint64),
        spans=np.empty(features, np.int64),
        valences=np.empty(folded, np.float32),
        fixed=np.empty(folded, np.bool_),
        notable=np.empty(folded, np.int32),
        facts=np.zeros(1, _FACTS),
    )


@step
def read_features(reader: Reader, text: Codes, settings: Any, spans: Spans) -> int:
    """Fill `reader.keys`, and `spans` unless that is empty, with a text's features, repeats and all.

    Return their number.
    """
    starts, shortest, longest = reader.starts, settings["shortest_run"], settings["longest_run"]
    sums, powers, keys = reader.sums, reader.powers, reader.keys
    reader.facts[0]["tokens"] = tokens = tokenise(text, reader.alphabet, reader.folded, reader.line, starts)
    runs = 0
    for run in range(shortest, longest + 1):
        runs += max(0, tokens - run + 1 - 2 * (run == 1))
    grams, fingerprint = _hash_line(reader.line[: starts[tokens]], powers, sums, keys[runs:], spans[runs:])
    reader.facts[0]["fingerprint"] = _to_key((fingerprint ^ (fingerprint >> _HALF)) * SCRAMBLE)
    feature = 0
    for run in range(shortest, longest + 1):
        lone = run == 1  # The start and end marks are no features by themselves.
        for first in range(lone, tokens - run + 1 - lone):
            start, end = signed(starts[unsigned(first)]), starts[unsigned(first + run)] - 1
            keys[unsigned(feature)] = _to_key(_span_hash(reader, start, end))
            if len(spans):
                spans[unsigned(feature)] = start * SPAN + end - start
            feature += 1
    return runs + grams * settings["char_grams"] if tokens > 2 else 0


@hot_loop
def drop_repeats(keys: Keys, spans: Spans, met: Keys, places: Keys, rows: Records) -> int:
    """Keep the first of each feature, and return how many that leaves. Their `rows` load meanwhile."""
    # A nearly empty set makes the branch in `find_place` predictable.
    size = 1024
    while size < 8 * len(keys) and 2 * size <= len(met):
        size *= 2
    kept = 0
    for feature in range(len(keys)):
        key = keys[feature]
        prefetch_row(rows, key)
        place = find_place(met, size, key)
        is_new, met[place] = met[place] == 0, key
        keys[unsigned(kept)], places[unsigned(kept)] = key, place
        if len(spans):
            spans[unsigned(kept)] = spans[feature]
        kept += is_new
    for feature in range(kept):
        met[places[feature]] = 0
    return kept


@step
def key_of_tokens(reader: Reader, first: int, end: int) -> np.uint64:
    """Return the key of a run of tokens, which may be no longer than LONGEST_NAME."""
    return _to_key(_span_hash(reader, reader.starts[first], reader.starts[end] - 1))


@step
def key_of_name(name: Codes, powers: Keys) -> np.uint64:
    running = np.uint64(0)
    for code in name:
        running = _extend(running, code, powers[1], powers[3])
    return _to_key(running)


@step
def write_name(reader: Reader, feature: int, out: Codes, at: int) -> int:
    """Write a feature's name and a newline at `at`, and return where they end."""
    start, length = divmod(reader.spans[feature], SPAN)
    is_gram = length == GRAM_LENGTH
    if is_gram:
        out[at] = _OPEN
        at += 1
    for index in range(start, start + (_GRAM if is_gram else length)):
        out[at] = reader.line[index] & CODE
        at += 1
    if is_gram:
        out[at] = _CLOSE
        at += 1
    out[at] = NEWLINE
    return at + 1


@hot_loop
def _hash_line(line: Codes, powers: Keys, sums: Keys, keys: Keys, spans: Spans) -> tuple[int, np.uint64]:
    """Fill in `sums` and list the grams. Return their number, and the hash behind the fingerprint."""
    base, mask, shift = powers[1], powers[3], powers[_GRAM]
    sums[0] = running = fingerprint = np.uint64(0)
    brackets = _extend(_extend(running, _OPEN, base, mask) * shift, _CLOSE, base, mask)
    for at in range(_GRAM - 1):
        sums[at + 1] = running = _extend(running, line[at], base, mask)
        fingerprint = (fingerprint ^ np.uint64(line[at])) * SCRAMBLE
    # Each hash waits for its own last step, which leaves time to write a gram at every character.
    # Only those inside a word are kept.
    grams = 0
    for start in range(len(line) - _GRAM + 1):
        entry = np.uint64(line[start + _GRAM - 1])
        sums[start + _GRAM] = running = _extend(running, entry, base, mask)
        fingerprint = (fingerprint ^ entry) * SCRAMBLE
        keys[unsigned(grams)] = _to_key(brackets + (running - sums[start] * shift) * base)
        if len(spans):
            spans[unsigned(grams)] = start * SPAN + GRAM_LENGTH
        grams += is_letter(line[start + 1] & line[start + 2])
    return grams, fingerprint


@step
def _extend(running: np.uint64, entry: Any, base: np.uint64, mask: np.uint64) -> np.uint64:
    # Without this disguise, there are pairs of words that collide whatever the base is.
    spread = (np.uint64(entry) | _NOT_CODE) * mask
    return np.uint64((running + (spread ^ (spread >> _HALF))) * base)


@step
def _span_hash(reader: Reader, start: int, end: int) -> np.uint64:
    return np.uint64(
        reader.sums[unsigned(end)] - reader.sums[unsigned(start)] * reader.powers[unsigned(end - start)]
    )


@step
def _to_key(name_hash: np.uint64) -> np.uint64:
    # Never zero, which marks an empty place.
    return name_hash | _ONE
