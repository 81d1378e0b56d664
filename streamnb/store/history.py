"""What `messages` or `feedback` has said of some ids, and adding to it only while that still holds."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec

from streamnb.store import streams
from streamnb.store.commands import entry_order, flatten, script, to_dict
from streamnb.store.connection import Connection
from streamnb.store.extent import Extent
from streamnb.store.keys import Keys
from streamnb.store.streams import is_position

REPLAY_OF = "replay_of"
"""The field in which a replayed entry names the entry that was first sent."""


class Sent(NamedTuple):
    entry: str
    origin: str
    """The entry as which it was first sent, which says how old it really is."""


class Resend(NamedTuple):
    id: str
    origin: str
    position: str
    """Of its error."""
    row: str | None
    """For feedback: the id's row of the ledger, or empty."""
    fields: Mapping[str, str]


def origin_of(entry: str, flat: Sequence[bytes]) -> str:
    given = to_dict(flat).get(REPLAY_OF.encode(), b"").decode(errors="replace")
    return min(entry, given, key=entry_order) if is_position(given) else entry


class History:
    def __init__(self, connection: Connection, keys: Keys, source: str, ids: Collection[str], after: str):
        self.by_id: dict[str, list[Sent]] = defaultdict(list)
        self.lost_to = self._last_deleted = "0-0"
        """The highest entry that was deleted, other than by `forget`, which takes an id's errors too."""
        self._source = source
        self._connection, self._keys, self._stream = connection, keys, keys.stream(source)
        self._ids, self._read_to = {name.encode() for name in ids}, after

    def read_on(self) -> None:
        until = (Extent.read(self._connection, self._stream) or Extent()).last_added
        if entry_order(until) > entry_order(self._read_to):
            for raw_entry, flat in streams.scan(self._connection, self._stream, self._read_to, until):
                if b"id" in flat and (raw_id := to_dict(flat).get(b"id", b"")) in self._ids:
                    entry = raw_entry.decode()
                    self.by_id[raw_id.decode()].append(Sent(entry, origin_of(entry, flat)))
            self._read_to = until
        # Afterwards, so that it shows whatever was deleted from under the reading.
        self._last_deleted = (Extent.read(self._connection, self._stream) or Extent()).last_deleted
        [noted] = self._connection.run(("HGET", self._keys.model, f"deleted:{self._source}"))
        after_erasing, _, by_others = (noted or b"").decode().partition(" ")
        self.lost_to = by_others if after_erasing == self._last_deleted else self._last_deleted

    def append(self, inputs: Sequence[Resend]) -> list[str]:
        """Return the new entries' ids. There are none if these inputs must be judged again."""
        packed = msgspec.json.encode([(*one[:-1], flatten(one.fields)) for one in inputs])
        keys = [self._stream, self._keys.errors, self._keys.ledger]
        [added] = self._connection.run(script("resend", keys, self._read_to, self._last_deleted, packed))
        return [entry.decode() for entry in added]
