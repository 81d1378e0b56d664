"""Knows which ids have a message in the backlog, so that feedback can wait for an edit."""

from collections import deque

from streamnb.store.columns import to_columns
from streamnb.store.commands import RawEntry, entry_order, fitting_count
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.status import Status

_PAGE_BYTES = 120_000
"""What a socket takes without being read."""
_PAGES_PER_LOOK = 64
_FIRST_PAGE = 64
_IDS_PER_STRETCH, _MOST_STRETCHES = 16_000, 32


class _Stretch:
    """Some neighbouring messages, which are dropped together once they are answered."""

    def __init__(self) -> None:
        self.newest: dict[bytes | None, bytes] = {}
        """The last entry with each id."""
        self.end = ""


class Backlog:
    """Reads each unanswered message once, and only while there is feedback to ask about it."""

    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection = connection
        self._keys = keys
        self._stretches: deque[_Stretch] = deque()
        self._read_to = "0-0"
        self._count = _FIRST_PAGE

    def look(self, status: Status) -> None:
        """Read on towards the newest message, for a bounded time."""
        while self._stretches and status.has_answered_up_to(self._stretches[0].end):
            self._stretches.popleft()
        start, end = f"({self._read_to}", status.newest_message or "0-0"
        if status.has_answered_up_to(self._read_to):
            start, self._read_to, self._count = status.oldest_unanswered, "0-0", _FIRST_PAGE
        entries: list[RawEntry] = []
        try:
            for _ in range(_PAGES_PER_LOOK):
                if not start or self._read_to == end or len(self._stretches) > _MOST_STRETCHES:
                    break
                page = self._connection.start(
                    ("XRANGE", self._keys.messages, start, end, "COUNT", self._count)
                )
                self._note_ids(entries)  # Those of the last page, while Redis reads this one.
                [entries] = page()
                if len(entries) < self._count:
                    self._read_to = end
                    break
                self._read_to, self._count = entries[-1][0].decode(), fitting_count(entries, _PAGE_BYTES)
                start = f"({self._read_to}"
        finally:
            self._note_ids(entries)

    def may_hold_edit(self, message_id: str, answered: str, mark: str) -> bool:
        """Say whether a version newer than the entry `answered` may lie before the entry `mark`."""
        if entry_order(self._read_to) < entry_order(mark):
            return True
        name = message_id.encode()
        found = [stretch.newest[name] for stretch in self._stretches if name in stretch.newest]
        return bool(found) and entry_order(found[-1].decode()) > entry_order(answered)

    def _note_ids(self, entries: list[RawEntry]) -> None:
        if ids := to_columns([flat for _, flat in entries], {b"id": "id"}).get("id"):
            if not self._stretches or len(self._stretches[-1].newest) >= _IDS_PER_STRETCH:
                self._stretches.append(_Stretch())
            self._stretches[-1].newest.update(zip(ids, [entry for entry, _ in entries], strict=True))
            self._stretches[-1].end = entries[-1][0].decode()
