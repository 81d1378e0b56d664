"""A model's labels, counts and notes as plain data, to write out or to compare."""

from collections import defaultdict
from collections.abc import Iterable

from streamnb.store.commands import to_dict
from streamnb.store.records import LabelChange, LabelState

ByLabel = defaultdict[str, dict[str, str]]


class Sums:
    def __init__(self) -> None:
        self.labels: dict[str, LabelState] = {}
        self.counts: ByLabel = defaultdict(dict)
        self.notes: ByLabel = defaultdict(dict)

    def apply(self, changes: Iterable[LabelChange]) -> None:
        """Do as a commit does to the stored hashes."""
        for change in changes:
            self.labels[change.key] = change.state
            if not change.state.examples:
                del self.labels[change.key]
            for part, (kept, zeros) in ((self.counts, change.read_counts()), (self.notes, change.notes)):
                values = part[change.key]
                values.update(to_dict(kept))
                for name in zeros:
                    values.pop(name, None)

    @property
    def totals(self) -> dict[str, tuple[int, int, int]]:
        return {key: (state.examples, state.total, state.notes) for key, state in self.labels.items()}

    def differences(self, other: "Sums") -> dict[str, list[str]]:
        """Return the labels on which the two disagree, under `totals`, `counts` or `notes`."""
        found = {}
        for part in ("totals", "counts", "notes"):
            ours, theirs = getattr(self, part), getattr(other, part)
            if keys := [key for key in {*ours, *theirs} if (ours.get(key) or {}) != (theirs.get(key) or {})]:
                found[part] = sorted(keys)
        return found
