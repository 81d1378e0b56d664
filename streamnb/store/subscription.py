"""Reads some of a model's streams through a consumer group, so that nothing is missed between runs."""

from collections.abc import Iterable, Sequence

from streamnb.errors import StoreError
from streamnb.store.commands import to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.streams import Entry

_CONSUMER = "adapter"
"""Every run has the same name, and so inherits what the last one left unacknowledged."""
_ENTRIES_PER_READ = 100


class Subscription:
    def __init__(self, connection: Connection, group: str, streams: Sequence[str]) -> None:
        self._connection, self._group, self._streams = connection, group, streams

    def join(self, start: str = "$") -> None:
        for stream in self._streams:
            try:
                self._connection.run(("XGROUP", "CREATE", stream, self._group, start, "MKSTREAM"))
            except StoreError as error:
                if error.code != "BUSYGROUP":
                    raise

    def read(self, block_ms: int | None) -> list[Entry]:
        """Return what is unacknowledged, or else any new entries. A deleted one has no fields."""
        try:
            # Even the shortest block lasts until Redis's next tick, which is up to 100 ms.
            return self._read("0") or (self._read(">", "BLOCK", block_ms) if block_ms else self._read(">"))
        except StoreError as error:
            if error.code not in ("NOGROUP", "UNBLOCKED"):
                raise
        self.join("0")  # The stream was lost, so all that it holds now is new.
        return []

    def acknowledge(self, entries: Iterable[Entry]) -> None:
        if commands := [("XACK", entry.stream, self._group, entry.position) for entry in entries]:
            self._connection.run(*commands)

    def _read(self, position: str, *options: str | int) -> list[Entry]:
        read = ("XREADGROUP", "GROUP", self._group, _CONSUMER, "COUNT", _ENTRIES_PER_READ, *options)
        [found] = self._connection.run((*read, "STREAMS", *self._streams, *[position] * len(self._streams)))
        return [
            Entry(stream.decode(), entry.decode(), to_text_dict(flat or ()))
            for stream, entries in found or ()
            for entry, flat in entries
        ]
