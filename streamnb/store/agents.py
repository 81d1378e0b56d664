"""Finds the conversations that agents joined while the model had no bot to notice."""

import numpy as np

from streamnb.store.commands import entry_order, now_ms, to_dict
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.streams import latest, scan
from streamnb.store.talks import TALK, talk_key

_AT_ONCE = 1_000


def note_agents(connection: Connection, keys: Keys, idle: float) -> None:
    """Store a record for each conversation in which an agent has written in the last `idle` seconds."""
    joined: dict[bytes, bytes] = {}
    since = f"{max(0, now_ms() - round(idle * 1000))}-0"
    for last in connection.perform(latest(keys.messages)):
        for entry, flat in scan(connection, keys.messages, since, last.position):
            fields = to_dict(flat) if b"agent" in flat else {}
            if fields.get(b"role") == b"agent" and fields.get(b"conversation"):
                joined[fields[b"conversation"]] = entry
    records = [
        part
        for name, entry in joined.items()
        for part in (talk_key(name.decode(errors="replace")), _record(entry.decode()))
    ]
    for start in range(0, len(records), 2 * _AT_ONCE):
        connection.run(("HSET", keys.talks, *records[start : start + 2 * _AT_ONCE]))


def _record(entry: str) -> bytes:
    talk = np.zeros(1, TALK)
    talk["at"], talk["sequence"] = entry_order(entry)
    talk["has_agent"] = True
    return talk.tobytes().rstrip(b"\0")
