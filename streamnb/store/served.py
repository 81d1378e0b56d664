"""Finds answered messages again, with the labels that they were served."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any, NamedTuple

import msgspec

from streamnb.fields import LONGEST_FIELD
from streamnb.store.commands import entry_order, script, to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.damage import Decoder
from streamnb.store.keys import Keys

_record = Decoder(tuple[list[str], list[str], str], "a record of served labels")
"""Entry ids, their labels, and where their results start."""
_SORTABLE_ID = 40
_IDS_PER_READ = 2_000
_MOST_BYTES = 8_000_000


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
    versions: dict[str, list[Served]] = {}
    while ids:
        some, done = find_first_served(connection, keys, ids)
        versions, ids = versions | some, ids[done:]
    return versions


def find_first_served(
    connection: Connection, keys: Keys, ids: Sequence[str]
) -> tuple[dict[str, list[Served]], int]:
    """As `find_served`, but stop after a few megabytes. Also return how many ids that took, 1 at least."""
    touched = [keys.ids, keys.older_ids, keys.served, keys.messages]
    versions: dict[str, list[Served]] = {}
    done, room = 0, _MOST_BYTES
    while done < len(ids) and room > 0:
        some = ids[done : done + _IDS_PER_READ]
        [(found, records, count, size)] = connection.run(
            script("find_served", touched, msgspec.json.encode(some), room, LONGEST_FIELD)
        )
        for message_id, version in _answered(some, found, records):
            versions.setdefault(message_id, []).append(version)
        done, room = done + count, room - size
    for several in (own for own in versions.values() if len(own) > 1):
        several.sort(key=lambda version: entry_order(version.entry))
    return versions, done


def _answered(ids: Sequence[str], found: list[Any], raw_records: list[bytes]) -> Iterator[tuple[str, Served]]:
    records = [_record.decode(record[_SORTABLE_ID:]) for record in raw_records]
    for place, (raw_entry, flat), number in zip(found[::3], found[1::3], found[2::3], strict=True):
        message_id, entry, fields = ids[place - 1], raw_entry.decode(), to_text_dict(flat)
        entries, labels, results = records[number - 1]
        try:
            label = labels[entries.index(entry)]
        except ValueError:
            continue  # It lies among answered messages, but is not one of them.
        if fields.get("id", entry) == message_id:
            yield message_id, Served(entry, fields, label, results)


def as_of(versions: Sequence[Served], milliseconds: int) -> Served | None:
    """Return the version that feedback of this time is about, which is not an edit made after it."""
    earlier = [version for version in versions[1:] if entry_order(version.entry)[0] <= milliseconds]
    return earlier[-1] if earlier else versions[0] if versions else None


def read_record(record: bytes) -> tuple[list[str], list[str]]:
    """Return the entry ids and the labels in a member of `served`."""
    return _record.decode(record[_SORTABLE_ID:])[:2]


def sortable(entry: str) -> str:
    """Return the position of a record that ends with this entry."""
    return "".join(f"{part:020}" for part in entry_order(entry))


def record_position(record: bytes) -> str:
    return record[:_SORTABLE_ID].decode()


def records_near(
    connection: Connection, key: str, entries: Iterable[str], listed_in: Callable[[bytes], Iterable[str]]
) -> Iterator[bytes]:
    """Yield the records that may list these entries, from a set whose members start with their position."""
    remaining = set(entries)
    while remaining:
        first = min(remaining, key=entry_order)
        [records] = connection.run(("ZRANGEBYLEX", key, f"[{sortable(first)}", "+", "LIMIT", 0, 1))
        if not records:
            return
        remaining -= {first, *listed_in(records[0])}
        yield records[0]


def erase_served(connection: Connection, keys: Keys, entries: Set[str]) -> None:
    """Take these entries out of the records that list them."""
    for record in records_near(connection, keys.served, entries, lambda one: read_record(one)[0]):
        listed = dict(zip(*read_record(record), strict=True))
        kept = {name: label for name, label in listed.items() if name not in entries}
        if kept and kept != listed:
            results = _record.decode(record[_SORTABLE_ID:])[2]
            shorter = record[:_SORTABLE_ID] + msgspec.json.encode([[*kept], [*kept.values()], results])
            connection.run(("ZADD", keys.served, 0, shorter))
        if kept != listed:
            connection.run(("ZREM", keys.served, record))
