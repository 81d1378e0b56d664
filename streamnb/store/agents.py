"""Finds the conversations that agents joined while the model had no bot to notice."""

from streamnb.config import Recipe
from streamnb.store.commands import entry_order, flatten, now_ms, to_dict
from streamnb.store.connection import Connection
from streamnb.store.erasure import in_steps
from streamnb.store.keys import Keys
from streamnb.store.streams import latest, scan
from streamnb.store.talks import Talks, talk_key


def note_agents(connection: Connection, keys: Keys, recipe: Recipe) -> None:
    """Store a record for each conversation in which an agent has written within `conversation_idle`."""
    joined: dict[bytes, tuple[int, int]] = {}
    since = f"{max(0, now_ms() - round(recipe.conversation_idle * 1000))}-0"
    for last in connection.perform(latest(keys.messages)):
        for entry, flat in scan(connection, keys.messages, since, last.position):
            fields = to_dict(flat) if b"agent" in flat else {}
            if fields.get(b"role") == b"agent" and (name := fields.get(b"conversation")):
                joined[talk_key(name.decode(errors="replace"))] = entry_order(entry.decode())
    for names in in_steps(joined):
        talks = Talks(names, [b""] * len(names), recipe)
        for talk, name in zip(talks.records, names, strict=False):
            talk["at"], talk["sequence"] = joined[name]
            talk["has_agent"] = True
        connection.run(("HSET", keys.talks, *flatten(talks.by_key())))
