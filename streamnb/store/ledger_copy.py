"""Copies the ledger in short steps, and brings the copy to one head while learning goes on."""

from collections.abc import Iterable
from contextlib import suppress

from streamnb.errors import UnusableModelError
from streamnb.store.commands import to_dict
from streamnb.store.connection import Connection
from streamnb.store.damage import damaged
from streamnb.store.examples import EXAMPLE
from streamnb.store.inspecting import types_of
from streamnb.store.keys import Keys
from streamnb.store.ledger import Ledger
from streamnb.store.log import GapError, changes_since
from streamnb.store.records import Change, Example
from streamnb.store.remains import Remains
from streamnb.store.validity import check_example

_ROWS_PER_READ = 500
_TRIES_OUT_OF_TURN = 4


class LedgerCopy:
    """It reads a damaged model as far as that goes."""

    remains: Remains
    examples: dict[str, Example]
    unreadable: set[bytes]
    """The ids of rows that are not examples."""
    _stale: set[str]

    def __init__(self, connection: Connection, model: str) -> None:
        self._connection = connection
        self._model, self._keys = model, Keys(model)
        self._load()

    @property
    def is_exact(self) -> bool:
        """Whether the copy is the ledger as it was at the head of `remains`."""
        return self._head == self.remains.head and not self._stale

    @property
    def missing(self) -> int:
        """How many examples the model is known to have lost."""
        return max(0, (self.remains.number("examples") or 0) - self.remains.rows) + len(self.unreadable)

    def require_whole(self) -> None:
        if self.missing:
            raise damaged(f"{self.missing:,} of its examples cannot be read")

    def catch_up(self) -> set[str]:
        """Read what has changed, and return those ids."""
        try:
            self._follow()
        except GapError:
            before = set(self.examples)
            self._load()
            return before | self.examples.keys()
        changed, self._stale = self._stale, set()
        ids = [name.encode() for name in changed]
        for start in range(0, len(ids), _ROWS_PER_READ):
            some = ids[start : start + _ROWS_PER_READ]
            self._keep(zip(some, self._connection.run(("HMGET", self._keys.ledger, *some))[0], strict=True))
        self.remains = Remains.read(self._connection, self._model)
        return changed

    def settle(self) -> None:
        """Make the copy exact. That writes nothing to Redis, unless a learner must be made to wait."""

        def attempt() -> bool | None:
            self.catch_up()
            return self.is_exact or None

        if not any(attempt() for _ in range(_TRIES_OUT_OF_TURN)):
            Ledger(self._connection, self._keys).await_turn(attempt)

    def oldest_first(self) -> dict[str, Example]:
        """Return all the examples at one head, or refuse a model that has lost any."""
        self.settle()
        self.require_whole()
        return dict(sorted(self.examples.items(), key=lambda row: (row[1].order, row[0])))

    def _load(self) -> None:
        while True:
            self.remains = Remains.read(self._connection, self._model)
            self._head, self._position = self.remains.head, self.remains.number("position") or 0
            self.examples, self.unreadable, self._stale = {}, set(), set()
            with suppress(GapError):
                self._scan()
                return

    def _scan(self) -> None:
        if types_of(self._connection, [self._keys.ledger])[self._keys.ledger] == "hash":
            for page in self._connection.scan_hash(self._keys.ledger, _ROWS_PER_READ):
                self._keep(to_dict(page).items())
                # Following after every page keeps up with a learner that would outrun the log's length.
                self._follow()

    def _follow(self) -> None:
        if not self._head:
            if Remains.read(self._connection, self._model).head:
                raise GapError
            return
        for change, position in changes_since(self._connection, self._keys, self._head, self._position):
            self._note(change)
            self._head, self._position = change.after, position

    def _note(self, change: Change) -> None:
        self._stale.update(change.ids)

    def _keep(self, rows: Iterable[tuple[bytes, bytes | None]]) -> None:
        for raw_id, row in rows:
            self.unreadable.discard(raw_id)
            try:
                self.examples.pop(name := raw_id.decode(), None)
                if row is not None:
                    check_example(name, example := EXAMPLE.decode(row))
                    self.examples[name] = example
            except (ValueError, UnusableModelError):
                self.unreadable.add(raw_id)
