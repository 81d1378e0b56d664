"""What a stream still holds of all that was ever added to it."""

from typing import NamedTuple, Self

from streamnb.store.commands import entry_order, to_dict
from streamnb.store.connection import Connection
from streamnb.store.inspecting import types_of


class Extent(NamedTuple):
    first: str = ""
    """Empty if the stream is."""
    last_added: str = "0-0"
    last_deleted: str = "0-0"
    """The highest id that XDEL has removed."""
    removed: int = 0

    @classmethod
    def read(cls, connection: Connection, stream: str) -> Self | None:
        """Return None if there is no such stream."""
        if types_of(connection, [stream])[stream] != "stream":
            return None
        facts = to_dict(connection.run(("XINFO", "STREAM", stream))[0])
        return cls(
            facts[b"first-entry"][0].decode() if facts[b"length"] else "",
            facts[b"last-generated-id"].decode(),
            facts[b"max-deleted-entry-id"].decode(),
            facts[b"entries-added"] - facts[b"length"],
        )

    @property
    def gaps_until(self) -> int:
        """A time in milliseconds after which nothing is missing."""
        bounds = (self.first or self.last_added, self.last_deleted)
        return max(entry_order(bound)[0] for bound in bounds) if self.removed else 0
