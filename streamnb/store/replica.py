"""An in-memory copy of a stored model, kept current from the change log."""

import msgspec

from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.store.commands import script, to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.models import damaged, list_models, read_recipe, unknown_model
from streamnb.store.records import Change, LabelState

_FIELDS_PER_SCAN = 4_000
_CHANGES_PER_READ = 32
_change = msgspec.json.Decoder(Change)
_label_state = msgspec.json.Decoder(LabelState)


class Replica:
    counts: Counts
    version: int
    position: int
    """The id of the last entry of the log that it has applied."""

    def __init__(self, connection: Connection, model: str) -> None:
        self.model = model
        self.head = ""
        self._connection = connection
        self._keys = Keys(model)
        self._stored_totals: dict[str, int] = {}

    def sync(self, head: str | None = None) -> None:
        """Catch up with the stored model. A caller that has just read its head can save a round trip."""
        if self.head == head:
            return
        try:
            current = bool(self.head) and self._replay()
            while not current:
                current = self._load()
        except BaseException:
            self.head = ""  # Never serve from half a model.
            raise

    def advance(self, change: Change, position: int) -> None:
        """Record a change that the counts already reflect."""
        self.head, self.version, self.position = change.after, change.version, position

    def _load(self) -> bool:
        """Read the whole model in short steps. Return False if the log could not bridge them."""
        keys = self._keys
        [(flat, labels)] = self._connection.run(script("snapshot", [keys.model, keys.labels]))
        if not flat:
            raise unknown_model(self.model, self._connection.perform(list_models()))
        stored = to_text_dict(flat)
        self.counts = Counts(read_recipe(self.model, stored))
        self.head, self.version, self.position = (
            stored["head"],
            int(stored["version"]),
            int(stored["position"]),
        )
        self._stored_totals = {}
        for key, state in to_text_dict(labels).items():
            self._restore(key, _label_state.decode(state), [])
        if not all(map(self._scan_counts, list(self.counts.labels.values()))):
            return False
        for key, total in self._stored_totals.items():
            if self.counts.size(key).total != total:
                raise damaged(f"the counts of {key!r} do not add up")
        return True

    def _scan_counts(self, label: Label) -> bool:
        cursor = b"0"
        while True:
            [(cursor, page)] = self._connection.run(
                ("HSCAN", self._keys.counts(label.key), cursor, "COUNT", _FIELDS_PER_SCAN)
            )
            names, counts = list(map(bytes.decode, page[::2])), map(int, page[1::2])
            label = self.counts.labels.get(label.key, label)
            self.counts.restore(label, self.counts.size(label.key).examples, names, counts)
            # Replaying after every page keeps up with a learner that would outrun the log's length.
            if not self._replay():
                return False
            if int(cursor) == 0:
                return True

    def _replay(self) -> bool:
        """Apply the log as far as the head that is stored now. Return False if it does not lead there."""
        [raw_head] = self._connection.run(("HGET", self._keys.model, "head"))
        target = raw_head and raw_head.decode()
        while self.head != target:
            [entries] = self._connection.run(
                ("XRANGE", self._keys.log, f"({self.position}-0", "+", "COUNT", _CHANGES_PER_READ)
            )
            if not entries:
                return False
            for entry, (_, payload) in entries:
                change = _change.decode(payload)
                if change.before != self.head:
                    return False
                for label in change.labels:
                    self._restore(label.key, label.state, label.counts)
                self.advance(change, int(entry.partition(b"-")[0]))
                if self.head == target:
                    break
        return True

    def _restore(self, key: str, state: LabelState, flat: list[str]) -> None:
        self.counts.restore(Label(key, state.name), state.examples, flat[::2], map(int, flat[1::2]))
        self._stored_totals[key] = state.total
