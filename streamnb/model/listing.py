"""Counts by name: listed for storing, and restored from what was stored."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.model import bayes, gaussian
from streamnb.model.alphabet import Codes
from streamnb.model.counts import Counts
from streamnb.model.features import LONGEST_NAME, NEWLINE, Keys, Reader, add_to_set, write_name
from streamnb.model.jit import kernel, step
from streamnb.model.kernel import read_text
from streamnb.model.labels import Label
from streamnb.model.likelihood import can_change, change_count
from streamnb.model.parts import Model
from streamnb.model.table import Table, add_count, count_of, has_room
from streamnb.model.text import Packed, pack, unpack

_ZERO = ord("0")
_LONGEST_COUNT = 22


def counts_of(counts: Counts, key: str, texts: Sequence[str]) -> list[str]:
    """Return each feature of these prepared texts and then its count for a label, zero or not."""
    texts, _ = counts.reading.split(texts)
    packed, reader = pack(texts), counts.reading.scratch.reader_for(texts)
    slot, room = counts.slots.by_key.get(key, -1), max(64, 4 << len(packed.codes).bit_length())
    while True:
        listed, out = np.zeros(room, np.uint64), np.empty(8 * room, np.uint32)
        written = _list_counts(counts.model, reader, packed, slot, listed, out)
        if written >= 0:
            return unpack(out[:written]).split("\n")[:-1]
        room *= 4


def notes_of(counts: Counts, key: str, texts: Sequence[str]) -> list[str]:
    """As `counts_of`, for the notes that these texts can have changed. A note is named by its key."""
    keys = np.array(bayes.MOOD_KEYS * counts.recipe.lexicon, np.uint64)
    if counts.recipe.remember:
        keys = np.union1d(keys, counts.fingerprints(texts))
    values = np.empty(len(keys), np.int64)
    _get_counts(counts.model.notes, keys, slot := counts.slots.by_key.get(key, -1), values)
    notes = [str(number) for pair in zip(keys.tolist(), values.tolist(), strict=True) for number in pair]
    return notes + counts.gaussians.notes_of(slot, counts.reading.split(texts)[1])


def restore(
    into: Counts, label: Label, examples: int, counts: Sequence[str] = (), notes: Sequence[str] = ()
) -> None:
    """Overwrite a label's number of examples, and what `counts_of` and `notes_of` listed."""
    slot, whole = into.slot_for(label), {}
    for name, value in zip(notes[::2], notes[1::2], strict=True):
        if name.startswith(gaussian.NOTE_PREFIX):
            into.gaussians.restore(slot, name, value)
        else:
            whole[int(name)] = value
    _set(into, into.keys_of(counts[::2]), slot, counts[1::2], are_notes=False)
    _set(into, np.fromiter(whole, np.uint64), slot, list(whole.values()), are_notes=True)
    into.model.counts.labels[slot]["examples"] = examples
    into.unsettle()
    into.list_or_drop(label)


def _set(into: Counts, keys: Keys, slot: int, counts: Sequence[str], *, are_notes: bool) -> None:
    values = np.fromiter(map(int, counts), np.int64, len(keys))
    into.run_with_room(_set_counts, keys, are_notes, slot, values)


@kernel
def _list_counts(model: Model, reader: Reader, texts: Packed, label: int, listed: Keys, out: Codes) -> int:
    """Write a line with the name, and one with the count, for each distinct feature of the texts.

    Return the length written, or -1 if `out` or the empty set `listed` is too small.
    """
    written = distinct = 0
    for index in range(len(texts.bounds) - 1):
        for feature in range(read_text(model, reader, texts, index)):
            if written + LONGEST_NAME + _LONGEST_COUNT > len(out) or 2 * distinct > len(listed):
                return -1
            if add_to_set(listed, len(listed), reader.keys[feature]):
                distinct += 1
                written = write_name(reader, feature, out, written)
                written = _write_count(count_of(model.counts, reader.keys[feature], label), out, written)
    return written


@kernel
def _get_counts(table: Table, keys: Keys, label: int, counts: NDArray[np.int64]) -> None:
    for index in range(len(keys)):
        counts[index] = count_of(table, keys[index], label)


@kernel
def _set_counts(
    model: Model, keys: Keys, are_notes: bool, label: int, counts: NDArray[np.int64], start: int
) -> int:
    """Give features or notes these counts, whatever they had."""
    for index in range(start, len(keys)):
        key, one = keys[index], keys[index : index + 1]
        if not (has_room(model.notes, one) if are_notes else can_change(model, one)):
            return index
        if are_notes:
            add_count(model.notes, key, label, counts[index] - count_of(model.notes, key, label))
        else:
            change_count(model, key, label, counts[index] - count_of(model.counts, key, label))
    return len(keys)


@step
def _write_count(count: int, out: Codes, at: int) -> int:
    end, rest = at + 1, count
    while rest >= 10:
        end, rest = end + 1, rest // 10
    for digit in range(end - 1, at - 1, -1):
        out[digit], count = _ZERO + count % 10, count // 10
    out[end] = NEWLINE
    return end + 1
