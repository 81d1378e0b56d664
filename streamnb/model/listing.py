"""Counts by name: listed for storing, and restored from what was stored."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from streamnb.model import bayes, gaussian
from streamnb.model.alphabet import Codes
from streamnb.model.counts import Counts
from streamnb.model.digits import write_number
from streamnb.model.features import LONGEST_NAME, NEWLINE, SCRAMBLE, Reader, key_of_name, write_name
from streamnb.model.jit import step, unchecked_kernel
from streamnb.model.kernel import read_text
from streamnb.model.labels import Label
from streamnb.model.likelihood import can_change, change_count
from streamnb.model.parts import Model
from streamnb.model.probing import Keys, add_to_set, prefetch_row
from streamnb.model.table import Table, add_count, count_of, has_room
from streamnb.model.text import Packed, pack
from streamnb.model.vectors import unsigned

Bytes = NDArray[np.uint8]
Places = NDArray[np.int64]
Listing = tuple[list[str], list[str]]
"""Names and their counts in turn, and the names whose count is zero. Lua would round large numbers."""

_ZERO, _QUOTE, _COMMA, _BACKSLASH, _U = b'0",\\u'
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_LONGEST_PAIR = 6 * LONGEST_NAME + 32
_MOST_DIGITS = 19
_BYTES_PER_PLACE = 12
_USUAL_ROOM = 1 << 18
"""Enough for the features of a large commit. A larger set would miss the cache more."""


def counts_of(counts: Counts, key: str, texts: Sequence[str]) -> list[str]:
    """Return each feature of these prepared texts and then its count for a label, zero or not."""
    return _flat(json.loads(list_counts(counts, {key: texts})[key]))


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


def restore_counts(into: Counts, label: Label, counts: Listing) -> None:
    """Overwrite the counts that are listed. Raise ValueError if one is not a whole number."""
    flat = _flat(counts)
    # One long text is read far faster than each name and count by itself.
    keys, values = np.empty(len(flat) // 2, np.uint64), np.empty(len(flat) // 2, np.int64)
    if not _read_counts(pack(["\n".join([*flat, ""])]).codes, into.reading.scratch.powers, keys, values):
        raise ValueError("not names and counts in turn")
    into.run_with_room(_set_counts, keys, False, into.slot_for(label), values)


def restore_notes(into: Counts, label: Label, notes: Listing) -> None:
    slot, flat, whole = into.slot_for(label), _flat(notes), {}
    for name, value in zip(flat[::2], flat[1::2], strict=True):
        if name.startswith(gaussian.NOTE_PREFIX):
            into.gaussians.restore(slot, name, value)
        else:
            whole[int(name)] = int(value)
    into.run_with_room(
        _set_counts, np.fromiter(whole, np.uint64), True, slot, np.fromiter(whole.values(), np.int64)
    )


def restore_label(into: Counts, label: Label, examples: int) -> None:
    """Overwrite a label's number of examples. This must follow any change of its counts or notes."""
    slot = into.slot_for(label)
    into.model.counts.labels[slot]["examples"] = examples
    into.unsettle()
    into.list_or_drop(label)


def _flat(listing: Listing) -> list[str]:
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
def _read_counts(lines: Codes, powers: Keys, keys: Keys, counts: NDArray[np.int64]) -> bool:
    """Read a line with a name and one with its count, in turn. Say whether they just filled the arrays."""
    start = line = 0
    for end in range(len(lines)):
        if lines[end] != NEWLINE:
            continue
        if line // 2 == len(keys):
            return False
        if line % 2 == 0:
            keys[line // 2] = key_of_name(lines[start:end], powers)
        else:
            counts[line // 2] = count = _read_count(lines[start:end])
            if count < 0:
                return False
        start, line = end + 1, line + 1
    return line == 2 * len(keys)


@unchecked_kernel
def _get_counts(table: Table, keys: Keys, label: int, counts: NDArray[np.int64]) -> None:
    for index in range(len(keys)):
        counts[index] = count_of(table, keys[index], label)


@unchecked_kernel
def _set_counts(
    model: Model, keys: Keys, are_notes: bool, label: int, counts: NDArray[np.int64], start: int
) -> int:
    """Give features or notes these counts, whatever they had."""
    for index in range(start, len(keys)):
        key, one = keys[index], keys[index : index + 1]
        prefetch_row(
            model.notes.rows if are_notes else model.counts.rows, keys[min(index + 16, len(keys) - 1)]
        )
        if not (has_room(model.notes, one, label) if are_notes else can_change(model, one, label)):
            return index
        if are_notes:
            add_count(model.notes, key, label, counts[index] - count_of(model.notes, key, label))
        else:
            change_count(model, key, label, counts[index] - count_of(model.counts, key, label))
    return -1


@step
def _read_count(digits: Codes) -> int:
    """Return less than 0 for anything but a count."""
    count = 0 if 0 < len(digits) <= _MOST_DIGITS else -1
    for digit in digits:
        if count < 0 or not _ZERO <= digit <= _ZERO + 9:
            return -1
        count = 10 * count + (digit - _ZERO)
    return count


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
