"""Finds what a reply or an alert repeats of its message."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import compress, repeat
from typing import Any

from msgspec import Raw, json

from streamnb.bot.fold import Event
from streamnb.fields import Column
from streamnb.store.commands import Plan
from streamnb.store.cues import fetch_messages
from streamnb.store.keys import Keys

Address = tuple[str | None, str | None, str | None]
_FIELDS = ("id", "conversation", "meta")
_BATCHES_REMEMBERED = 128


class Addresses:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._recent: deque[tuple[Raw, bytes]] = deque(maxlen=_BATCHES_REMEMBERED)

    def remember(self, entries: Raw, columns: Mapping[str, Column]) -> None:
        """Keep those of messages in hand, which saves asking Redis for them."""
        self._recent.appendleft((entries, json.encode([columns.get(name) for name in _FIELDS])))

    def clear(self) -> None:
        self._recent.clear()

    def of(self, events: Sequence[Event]) -> Plan[dict[str, Address]]:
        """Return them by entry, for the messages that still exist."""
        behind = (event.to_name for event in events if event.to_name)
        entries, found = {event.entry for event in events}.union(*behind), dict[str, Any]()
        for batch in self._recent:
            if len(found) >= len(entries):
                return found
            answered, columns = map(json.decode, batch)
            are_wanted = list(map(entries.__contains__, answered))
            wanted = (compress(column, are_wanted) if column else repeat(None) for column in columns)
            found.update(zip(compress(answered, are_wanted), zip(*wanted, strict=False), strict=False))
        fetched = yield from fetch_messages(self._keys, entries - found.keys(), _FIELDS)
        found.update((entry, tuple(map(fields.get, _FIELDS))) for entry, fields in fetched.items())
        return found
