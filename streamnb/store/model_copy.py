"""Copies the ledger and all that follows from it, so that they can be compared at one head."""

from collections.abc import Iterator

from streamnb.schemas import SAMPLES
from streamnb.store.commands import to_text_dict
from streamnb.store.inspecting import types_of
from streamnb.store.ledger_copy import LedgerCopy
from streamnb.store.records import Change
from streamnb.store.remains import labels_with_keys
from streamnb.store.sums import Sums

_VALUES_PER_READ = 2_000


class ModelCopy(LedgerCopy):
    sums: Sums
    orders: dict[str, dict[str, str]]
    """The members and scores of `ages` and of each window, by key."""
    changed: set[str]
    """Ids that changed during the copying. `orders` may have them either way."""

    def settle(self) -> None:
        super().settle()
        self.sums.labels = {key: state for key, state in self.remains.labels.items() if state}

    def _scan(self) -> None:
        self.sums, self.changed, keys = Sums(), set(), self._keys
        super()._scan()
        for label in labels_with_keys(self._connection, keys):
            for part, key in ((self.sums.counts, keys.counts(label)), (self.sums.notes, keys.notes(label))):
                self._read(part[label], key, "hash", self._connection.scan_hash(key, _VALUES_PER_READ))
        self.orders = {key: {} for key in (keys.ages, *map(keys.window, SAMPLES))}
        for key, members in self.orders.items():
            self._read(members, key, "zset", self._by_score(key))

    def _read(self, into: dict[str, str], key: str, kind: str, pages: Iterator[list[bytes]]) -> None:
        for page in pages if types_of(self._connection, [key])[key] == kind else ():
            into.update(to_text_dict(page))
            # The log's values are absolute, so it puts right whatever a page had too early or too late.
            self._follow()

    def _by_score(self, key: str) -> Iterator[list[bytes]]:
        """Unlike a rank or a cursor, a score keeps its meaning through changes and failovers."""
        start, rest = b"-inf", ("+inf", "WITHSCORES", "LIMIT", 0, _VALUES_PER_READ)
        while page := self._connection.run(("ZRANGEBYSCORE", key, start, *rest))[0]:
            yield page
            start = b"(" * (page[1] == page[-1]) + page[-1]

    def _note(self, change: Change) -> None:
        super()._note(change)
        self.sums.apply(change.labels)
        self.changed.update(change.ids)
