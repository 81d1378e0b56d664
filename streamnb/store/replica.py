"""An in-memory copy of a stored model, kept current from the change log."""

from collections.abc import Callable

from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.model.restoring import restore_counts, restore_label, restore_notes
from streamnb.store.connection import Connection
from streamnb.store.damage import damaged, parsing
from streamnb.store.keys import Keys
from streamnb.store.log import GapError, changes_since
from streamnb.store.records import Change, HashWrites, LabelState
from streamnb.store.snapshot import read_snapshot

_FIELDS_PER_SCAN = 4_000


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
        self._stored: dict[str, LabelState] = {}

    def sync(self, head: str | None = None) -> None:
        """Catch up with the stored model. A caller that has just read its head can save a round trip."""
        while self.head != head:
            try:
                (self._replay if self.head else self._load)()
                return
            except BaseException as error:
                self.head = ""  # Never serve from half a model.
                if not isinstance(error, GapError):
                    raise

    def advance(self, change: Change, position: int) -> None:
        """Record a change that the counts already reflect."""
        self.head, self.version, self.position = change.after, change.version, position
        self.counts.temperature = change.temperature

    def _load(self) -> None:
        """Read the whole model in short steps, which the log bridges."""
        snapshot = self._connection.perform(read_snapshot(self.model))
        if snapshot.lost:
            raise damaged(f"some of its {snapshot.lost} are gone")
        self.counts = Counts(snapshot.recipe)
        self.counts.temperature = snapshot.temperature
        self.head, self.version, self.position = snapshot.head, snapshot.version, snapshot.position
        self._stored = {}
        for key, state in snapshot.labels.items():
            self._restore_state(key, state)
        for label in list(self.counts.labels.values()):
            self._scan(label, self._keys.counts(label.key), "counts", restore_counts)
            self._scan(label, self._keys.notes(label.key), "notes", restore_notes)
        for key, state in self._stored.items():
            if self.counts.size(key) != (state.examples, state.total, state.notes):
                raise damaged(f"the counts of {key!r} do not add up")

    def _scan(
        self, label: Label, key: str, part: str, restore: Callable[[Counts, Label, HashWrites], None]
    ) -> None:
        for page in self._connection.scan_hash(key, _FIELDS_PER_SCAN):
            label = self.counts.labels.get(label.key, label)
            with parsing(f"the {part} of {label.key!r}"):
                restore(self.counts, label, (list(map(bytes.decode, page)), []))
            restore_label(self.counts, label, self.counts.size(label.key).examples)
            # Replaying after every page keeps up with a learner that would outrun the log's length.
            self._replay()

    def _replay(self) -> None:
        for change, position in changes_since(self._connection, self._keys, self.head, self.position):
            for changed in change.labels:
                label = Label(changed.key, changed.state.name)
                restore_counts(self.counts, label, changed.read_counts())
                restore_notes(self.counts, label, changed.notes)
                self._restore_state(changed.key, changed.state)
            self.advance(change, position)

    def _restore_state(self, key: str, state: LabelState) -> None:
        restore_label(self.counts, Label(key, state.name), state.examples)
        self._stored[key] = state
