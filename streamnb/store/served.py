"""Finds an answered message again, with the label that it was served."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streamnb.store.commands import entry_order, script, to_dict, to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.status import Status

EDIT_LOOKAHEAD = 1_000
"""The longest backlog that is searched for edits. Searching a longer one would stall the workers."""

_record = msgspec.json.Decoder(tuple[list[str], list[str]])


class Served(NamedTuple):
    """The latest answered version of a message."""

    fields: dict[str, str]
    label: str
    """Empty if the model abstained."""
    superseded: bool
    """Whether an edit of it has yet to be answered."""


def find_served(connection: Connection, keys: Keys, ids: Sequence[str], status: Status) -> dict[str, Served]:
    if not ids:
        return {}
    [(found, records)] = connection.run(script("find_served", [keys.ids, keys.served, keys.messages], *ids))
    labels: dict[str, str] = {}
    for record in records:
        labels.update(zip(*_record.decode(record), strict=True))
    edits = _recent_edits(connection, keys, status) if found else {}
    served = {}
    for raw_id, raw_entry, flat in found:
        message_id, entry, fields = raw_id.decode(), raw_entry.decode(), to_text_dict(flat)
        if entry in labels and fields.get("id", entry) == message_id:
            superseded = entry_order(edits.get(raw_id, entry)) > entry_order(entry)
            served[message_id] = Served(fields, labels[entry], superseded)
    return served


def _recent_edits(connection: Connection, keys: Keys, status: Status) -> dict[bytes | None, str]:
    """Return the newest entry for each id among the messages that may be unanswered."""
    if not status.oldest_unanswered or int(status.unread or 0) > EDIT_LOOKAHEAD:
        return {}
    newest_first = ("XREVRANGE", keys.messages, status.newest_message, status.oldest_unanswered)
    [entries] = connection.run((*newest_first, "COUNT", 2 * EDIT_LOOKAHEAD))
    return {to_dict(flat).get(b"id"): entry.decode() for entry, flat in reversed(entries) if b"id" in flat}
