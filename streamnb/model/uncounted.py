"""Examples that are checked one at a time, and wait to be counted together, which is far cheaper."""

from streamnb.fields import MAX_BYTES, check_texts
from streamnb.model.counts import Counts
from streamnb.model.inputs import Input, to_columns
from streamnb.model.labels import Label
from streamnb.model.lessons import Lesson

_ROOM = 250_000
"""In characters, with each example counted as longer by _OVERHEAD."""
_OVERHEAD = 100
_SURELY_SHORT = MAX_BYTES["text"] // 4


class Uncounted:
    """The labels of `counts` must not change while any example waits."""

    def __init__(self, counts: Counts) -> None:
        self.places: dict[str, int] = {}
        """Of the examples that have an id."""
        self.room = _ROOM
        self._counts = counts
        self._examples: list[tuple[str, str | None, Label, int]] = []
        self._meanings: dict[str, Label] = {}
        self._in_use: dict[str, Label] = {}

    def __bool__(self) -> bool:
        return bool(self._examples)

    def accept(self, item: Input, spelling: str, weight: int, id: str | None = None) -> bool:
        """Keep an example, or refuse it, or return False if there is nothing to learn from it."""
        if type(item) is str and len(item) <= _SURELY_SHORT:
            text, values = item, None
        else:
            [text], column, _ = to_columns([item])
            values = column[0] if column else None
        label = self._meanings.get(spelling) if type(spelling) is str else None
        if label is None:
            check_texts("label", [spelling])
        if not self._counts.reading.can_learn(text, values):
            return False
        label = label or self._resolve(spelling)
        if id is not None:
            self.places[id] = len(self._examples)
        self._examples.append((text, values, label, weight))
        self.room -= len(text) + _OVERHEAD
        return True

    def lessons(self) -> list[Lesson]:
        texts, values, labels, weights = zip(*self._examples, strict=True)
        return list(map(Lesson, self._counts.prepare(texts, values), labels, weights))

    def _resolve(self, spelling: str) -> Label:
        self._in_use = self._in_use or dict(self._counts.labels)
        label = self._meanings[spelling] = self._counts.rules.resolve(spelling, self._in_use)
        self._in_use[label.key] = label
        return label
