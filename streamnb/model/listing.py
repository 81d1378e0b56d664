"""Lists counts by name, in the form that is stored."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from streamnb.model import bayes
from streamnb.model.alphabet import Codes
from streamnb.model.counts import Counts
from streamnb.model.digits import write_number
from streamnb.model.features import LONGEST_NAME, SCRAMBLE, Reader, write_name
from streamnb.model.jit import step, unchecked_kernel
from streamnb.model.kernel import read_text
from streamnb.model.parts import Model
from streamnb.model.probing import Keys, add_to_set, prefetch_row
from streamnb.model.table import Table, count_of
from streamnb.model.text import Packed, pack
from streamnb.model.vectors import unsigned

Bytes = NDArray[np.uint8]
Places = NDArray[np.int64]
Listing = tuple[list[str], list[str]]
"""Names and their counts in turn, and the names whose count is zero. Lua would round large numbers."""

_ZERO, _QUOTE, _COMMA, _BACKSLASH, _U = b'0",\\u'
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_LONGEST_PAIR = 6 * LONGEST_NAME + 32
_BYTES_PER_PLACE = 12
_USUAL_ROOM = 1 << 18
"""Enough for the features of a large commit. A larger set would miss the cache more."""


def counts_of(counts: Counts, key: str, texts: Sequence[str]) -> list[str]:
    """Return each feature of these prepared texts and then its count for a label, zero or not."""
    return with_zeros(json.loads(list_counts(counts, {key: texts})[key]))


def list_counts(counts: Counts, texts: Mapping[str, Sequence[str]]) -> dict[str, bytes]:
    """Return the JSON of a `Listing` for each label, with the features of its prepared texts."""
    every, _ = counts.reading.split([text for own in texts.values() for text in own])
    packed, reader = pack(every), counts.reading.scratch.reader_for(every)
    slots = np.array([counts.slots.by_key.get(key, -1) for key in texts], np.int64)
    sizes, ends = np.array(list(map(len, texts.values())), np.int64), np.zeros((len(texts) + 1, 2), np.int64)
    room, name = min(2 << len(packed.codes).bit_length(), _USUAL_ROOM), np.empty(LONGEST_NAME + 1, np.uint32)
    while True:
        listed, out = (
            np.zeros(room, np.uint64),
            np.empty((2, _LONGEST_PAIR + _BYTES_PER_PLACE * room), np.uint8),
        )
        if _list_counts(counts.model, reader, packed, slots, sizes, listed, name, out, ends):
            break
        room *= 4
    kept, zeros = out[0].data, out[1].data
    # Each part ends with a comma that JSON does not allow.
    return {
        key: b"[[%b],[%b]]" % (kept[start[0] : end[0]][:-1], zeros[start[1] : end[1]][:-1])
        for key, (start, end) in zip(texts, pairwise(ends.tolist()), strict=True)
    }


def list_notes(counts: Counts, key: str, texts: Sequence[str], fingerprints: Sequence[int]) -> Listing:
    """List the notes that these prepared texts can have changed. A note is named by its key."""
    keys = [*bayes.MOOD_KEYS * counts.recipe.lexicon, *(fingerprints if counts.recipe.remember else ())]
    slot, values = counts.slots.by_key.get(key, -1), np.empty(len(keys), np.int64)
    _get_counts(counts.model.notes, np.array(keys, np.uint64), slot, values)
    notes = dict(zip(map(str, keys), map(str, values.tolist()), strict=True))
    if counts.recipe.gaussian:
        sums = counts.gaussians.notes_of(slot, counts.reading.split(texts)[1])
        notes.update(zip(sums[::2], sums[1::2], strict=True))
    zeros = [name for name, value in notes.items() if value == "0"]
    for name in zeros:
        del notes[name]
    return list(chain.from_iterable(notes.items())), zeros


def with_zeros(listing: Listing) -> list[str]:
    """Return names and counts in turn."""
    kept, zeros = listing
    return kept + [part for name in zeros for part in (name, "0")] if zeros else kept


@unchecked_kernel
def _list_counts(
    model: Model,
    reader: Reader,
    texts: Packed,
    slots: Places,
    sizes: Places,
    listed: Keys,
    name: Codes,
    out: Bytes,
    ends: Places,
) -> bool:
    """Write JSON strings for the distinct features of each label's run of texts.

    Names with their counts go to the first row of `out`, and those with none to the second. `ends` gets
    how far both are filled after each label. Return False if `out` or the empty set `listed` is too small.
    """
    kept = zeros = distinct = first = 0
    for label in range(len(slots)):
        salt = np.uint64(2 * label) * SCRAMBLE
        for index in range(first, first + sizes[label]):
            keys = reader.keys[: read_text(model, reader, texts, index)]
            for key in keys:
                prefetch_row(listed, key ^ salt)
            for feature in range(len(keys)):
                if max(kept, zeros) + _LONGEST_PAIR > out.shape[1] or 2 * distinct >= len(listed):
                    return False
                if add_to_set(listed, len(listed), keys[feature] ^ salt):
                    distinct += 1
                    length = write_name(reader, feature, name, 0) - 1
                    count = count_of(model.counts, keys[feature], slots[label])
                    if count:
                        kept = _write_count(count, out[0], _write_string(name[:length], out[0], kept))
                    else:
                        zeros = _write_string(name[:length], out[1], zeros)
        first += sizes[label]
        ends[label + 1, 0], ends[label + 1, 1] = kept, zeros
    return True


@unchecked_kernel
def _get_counts(table: Table, keys: Keys, label: int, counts: NDArray[np.int64]) -> None:
    for index in range(len(keys)):
        counts[index] = count_of(table, keys[index], label)


@step
def _write_string(codes: Codes, out: Bytes, at: int) -> int:
    """Write a JSON string in UTF-8, and a comma."""
    at = _put(out, at, _QUOTE)
    for code in codes:
        if code >= 0x80:
            more = 1 + (code >= 0x800) + (code >= 0x10000)
            at = _put(out, at, 0xFF80 >> more | code >> 6 * more)
            for shift in range(6 * more - 6, -1, -6):
                at = _put(out, at, 0x80 | code >> shift & 0x3F)
        elif (code < 0x20) | (code == _QUOTE) | (code == _BACKSLASH):
            at = _put(out, _put(out, at, _BACKSLASH), _U)
            for shift in range(12, -1, -4):
                at = _put(out, at, _HEX[code >> shift & 15])
        else:
            at = _put(out, at, code)
    return _put(out, _put(out, at, _QUOTE), _COMMA)


@step
def _write_count(count: int, out: Bytes, at: int) -> int:
    end = write_number(np.uint64(count), out, _put(out, at, _QUOTE))
    return _put(out, _put(out, end, _QUOTE), _COMMA)


@step
def _put(out: Bytes, at: int, byte: int) -> int:
    out[unsigned(at)] = byte
    return at + 1
