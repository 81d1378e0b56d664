"""Finds one message again, and its result."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from streamnb.store.commands import entry_order, to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.served import Served, find_served
from streamnb.store.status import read_status
from streamnb.store.streams import scan

_LARGEST_BATCH = 5_000
_BACKLOG_SEARCHED = 20_000


class Found(NamedTuple):
    entry: str
    fields: dict[str, str]
    served: Served | None
    """None while it waits."""


def find_message(connection: Connection, keys: Keys, message_id: str) -> Found | None:
    """Return the latest answered version of a message, or else one that is near the front of the backlog."""
    oldest = connection.perform(read_status(keys)).oldest_unanswered
    for served in find_served(connection, keys, [message_id]).get(message_id, [])[-1:]:
        return Found(served.entry, served.fields, served)
    for entry, fields in _from(connection, keys.messages, oldest, _BACKLOG_SEARCHED) if oldest else ():
        if fields.get("id", entry) == message_id:
            return Found(entry, fields, None)
    return None


def find_result(connection: Connection, keys: Keys, served: Served) -> dict[str, str]:
    """Return only the label, if the result itself has been trimmed."""
    results = (fields for _, fields in _from(connection, keys.results, served.results, _LARGEST_BATCH))
    own = (fields for fields in results if fields.get("entry", fields.get("id")) == served.entry)
    return next(own, {"label": served.label})


def _from(connection: Connection, stream: str, first: str, most: int) -> Iterator[tuple[str, dict[str, str]]]:
    milliseconds, sequence = entry_order(first)
    before = f"{milliseconds}-{sequence - 1}" if sequence else f"{milliseconds - 1}-{2**64 - 1}"
    return (
        (entry.decode(), to_text_dict(flat)) for entry, flat in islice(scan(connection, stream, before), most)
    )
