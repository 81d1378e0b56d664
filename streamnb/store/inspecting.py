"""Looks at keys that may hold anything."""

from collections.abc import Iterator, Mapping, Sequence

from streamnb.store.connection import Connection

_MEMBERS_PER_READ = 100


def types_of(connection: Connection, keys: Sequence[str]) -> dict[str, str]:
    """Return the type of each of one model's keys, or `none`."""
    kinds = connection.run(*(("TYPE", key) for key in keys)) if keys else []
    return {key: kind.decode() for key, kind in zip(keys, kinds, strict=True)}


def wrong_types(connection: Connection, expected: Mapping[str, str]) -> dict[str, str]:
    """Return a sentence for each key that has another type."""
    return {
        key: f"{key} is a {kind}, not a {expected[key]}."
        for key, kind in types_of(connection, list(expected)).items()
        if kind not in (expected[key], "none")
    }


def scan_members(connection: Connection, sorted_set: str) -> Iterator[list[bytes]]:
    """Yield the members in pages, in no order."""
    cursor = None
    while cursor != b"0":
        [(cursor, page)] = connection.run(("ZSCAN", sorted_set, cursor or 0, "COUNT", _MEMBERS_PER_READ))
        yield page[::2]
