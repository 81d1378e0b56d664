"""Finds and clears damage in the keys that a rebuild leaves alone: `served` and the parked feedback."""

from itertools import chain

from streamnb.errors import UnusableModelError
from streamnb.store.commands import script, to_dict
from streamnb.store.connection import Connection
from streamnb.store.damage import decoded
from streamnb.store.inspecting import scan_members, wrong_types
from streamnb.store.keys import Keys
from streamnb.store.records import Waiting
from streamnb.store.served import read_record

_STEP = 100


class Strays:
    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection, self._keys = connection, keys
        self.records: list[bytes] = []
        """The members of `served` that cannot be read."""
        self._unreadable: list[bytes] = []
        self._ids: list[bytes] = []
        kinds = {keys.served: "zset", keys.parked: "hash", keys.parked_since: "zset"}
        # Another check names a key of the wrong type.
        if not wrong_types(connection, kinds):
            self._scan()
        lost, unlisted = self._match(mend=False)
        self.lost = {name.decode(errors="replace") for name in (*lost, *self._unreadable)}
        """The ids whose parked feedback is gone."""
        self.unlisted = {name.decode(errors="replace") for name in unlisted} - self.lost
        """The ids whose parked feedback holds no trimming back."""

    def clear(self) -> None:
        for record in self.records:
            self._connection.run(("ZREM", self._keys.served, record))
        for name in self._unreadable:
            self._connection.run(("HDEL", self._keys.parked, name))
        self._match(mend=True)

    def _scan(self) -> None:
        for record in chain.from_iterable(scan_members(self._connection, self._keys.served)):
            try:
                read_record(record)
            except UnusableModelError:
                self.records.append(record)
        ids = set(chain.from_iterable(scan_members(self._connection, self._keys.parked_since)))
        for queues in map(to_dict, self._connection.scan_hash(self._keys.parked, _STEP)):
            ids.update(queues)
            self._unreadable += (name for name, queue in queues.items() if not decoded(queue, list[Waiting]))
        self._ids = list(ids)

    def _match(self, *, mend: bool) -> tuple[list[bytes], list[bytes]]:
        """A script compares the two keys, since a learner may change them between two reads."""
        keys, lost, unlisted = [self._keys.parked, self._keys.parked_since], [], []
        for start in range(0, len(self._ids), _STEP):
            some = self._ids[start : start + _STEP]
            [found] = self._connection.run(script("match_parked", keys, int(mend), *some))
            lost += found[0]
            unlisted += found[1]
        return lost, unlisted
