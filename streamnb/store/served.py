"""Finds answered messages again, with the labels that they were served."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from streamnb.store.commands import entry_order, script, to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.damage import Decoder
from streamnb.store.keys import Keys

_record = Decoder(tuple[list[str], list[str], str], "a record of served labels")
"""Entry ids, their labels, and where their results start."""
_SORTABLE_ID = 40


class Served(NamedTuple):
    """One answered version of a message."""

    entry: str
    fields: dict[str, str]
    label: str
    """Empty if the model abstained."""
    results: str
    """Its result is at this position, or within a batch after it."""


def find_served(connection: Connection, keys: Keys, ids: Sequence[str]) -> dict[str, list[Served]]:
    """Return the answered versions of each message that has any, oldest first."""
    if not ids:
        return {}
    [(found, records)] = connection.run(
        script("find_served", [keys.ids, keys.older_ids, keys.served, keys.messages], *ids)
    )
    decoded = [_record.decode(record[_SORTABLE_ID:]) for record in records]
    versions: dict[str, list[Served]] = {}
    for raw_id, raw_entry, flat, number in sorted(found, key=lambda row: entry_order(row[1].decode())):
        message_id, entry, fields = raw_id.decode(), raw_entry.decode(), to_text_dict(flat)
        entries, labels, results = decoded[number - 1]
        if fields.get("id", entry) == message_id:
            with suppress(ValueError):  # It lies among answered messages, but is not one of them.
                served = Served(entry, fields, labels[entries.index(entry)], results)
                versions.setdefault(message_id, []).append(served)
    return versions


def as_of(versions: Sequence[Served], milliseconds: int) -> Served | None:
    """Return the version that feedback of this time is about, which is not an edit made after it."""
    earlier = [version for version in versions if entry_order(version.entry)[0] <= milliseconds]
    return earlier[-1] if earlier else versions[0] if versions else None


def read_record(record: bytes) -> tuple[list[str], list[str]]:
    """Return the entry ids and the labels in a member of `served`."""
    return _record.decode(record[_SORTABLE_ID:])[:2]


def sortable(entry: str) -> str:
    """Return the position of a record that ends with this entry."""
    return "".join(f"{part:020}" for part in entry_order(entry))


def record_position(record: bytes) -> str:
    return record[:_SORTABLE_ID].decode()


def erase_served(connection: Connection, keys: Keys, entries: Iterable[str]) -> None:
    """Take these entries out of the records that list them."""
    remaining = set(entries)
    while remaining:
        entry = remaining.pop()
        position = sortable(entry)
        [records] = connection.run(("ZRANGEBYLEX", keys.served, f"[{position}", "+", "LIMIT", 0, 1))
        for record in records:
            listed = dict(zip(*read_record(record), strict=True))
            kept = {name: label for name, label in listed.items() if name != entry and name not in remaining}
            remaining.difference_update(listed)
            if kept and kept != listed:
                results = _record.decode(record[_SORTABLE_ID:])[2]
                shorter = record[:_SORTABLE_ID] + msgspec.json.encode([[*kept], [*kept.values()], results])
                connection.run(("ZADD", keys.served, 0, shorter))
            if kept != listed:
                connection.run(("ZREM", keys.served, record))
