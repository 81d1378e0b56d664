"""Overwrites counts in memory with those that were stored."""

import numpy as np
from numpy.typing import NDArray

from streamnb.model import gaussian
from streamnb.model.alphabet import Codes
from streamnb.model.counts import Counts
from streamnb.model.features import NEWLINE, key_of_name
from streamnb.model.jit import step, unchecked_kernel
from streamnb.model.labels import Label
from streamnb.model.likelihood import can_change, change_count
from streamnb.model.listing import Listing, with_zeros
from streamnb.model.parts import Model
from streamnb.model.probing import Keys, prefetch_row
from streamnb.model.table import add_count, count_of, has_room
from streamnb.model.text import pack

_ZERO = ord("0")
_MOST_DIGITS = 19


def restore_counts(into: Counts, label: Label, counts: Listing) -> None:
    """Overwrite the counts that are listed. Raise ValueError if one is not a whole number."""
    flat = with_zeros(counts)
    # One long text is read far faster than each name and count by itself.
    keys, values = np.empty(len(flat) // 2, np.uint64), np.empty(len(flat) // 2, np.int64)
    if not _read_counts(pack(["\n".join([*flat, ""])]).codes, into.reading.scratch.powers, keys, values):
        raise ValueError("not names and counts in turn")
    into.run_with_room(_set_counts, keys, False, into.slot_for(label), values)


def restore_notes(into: Counts, label: Label, notes: Listing) -> None:
    slot, flat, whole = into.slot_for(label), with_zeros(notes), {}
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
