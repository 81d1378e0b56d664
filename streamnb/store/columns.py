"""Reads stream entries a column at a time."""

from collections.abc import Mapping, Sequence

from streamnb.fields import RawColumn
from streamnb.store.commands import to_dict


def to_columns(rows: Sequence[list[bytes]], known: Mapping[bytes, str]) -> dict[str, RawColumn]:
    """Return each known field that any of these entries has."""
    # One producer's entries have the same fields in the same order, and need no dict each.
    if len(set(map(len, rows))) == 1:
        by_position = list(zip(*rows, strict=True))
        if all(names.count(names[0]) == len(rows) for names in by_position[::2]):
            named = zip(rows[0][::2], by_position[1::2], strict=True)
            return {known[name]: column for name, column in named if name in known}
    entries = list(map(to_dict, rows))
    present = known.keys() & set().union(*entries)
    return {known[name]: [entry.get(name) for entry in entries] for name in present}
