"""Examples that are checked one at a time, and wait to be counted together, which is far cheaper."""

from itertools import repeat
from typing import Any

from streamnb.fields import MAX_BYTES, check_texts
from streamnb.model.alphabet import has_tokens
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
        self._fields: list[Any] = []
        """Text, values, label and weight in turn. A tuple for each would keep the garbage collector busy."""
        self._meanings: dict[str, Label] = {}
        self._in_use: dict[str, Label] = {}

    def __bool__(self) -> bool:
        return bool(self._fields)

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
        if not (has_tokens(text) or self._counts.can_learn(text, values)):
            return False
        label = label or self._resolve(spelling)
        if id is not None:
            self.places[id] = len(self._fields) // 4
        self._fields += text, values, label, weight
        self.room -= len(text) + _OVERHEAD
        return True

    def lessons(self) -> list[Lesson]:
        texts, values, labels, weights = (self._fields[column::4] for column in range(4))
        defaults = map(repeat, Lesson._field_defaults.values())
        rows = zip(self._counts.prepare(texts, values), labels, weights, *defaults, strict=False)
        # As `Lesson(*row)`, without a Python call for each.
        return list(map(tuple.__new__, repeat(Lesson), rows))

    def _resolve(self, spelling: str) -> Label:
        self._in_use = self._in_use or dict(self._counts.labels)
        label = self._meanings[spelling] = self._counts.rules.resolve(spelling, self._in_use)
        self._in_use[label.key] = label
        return label
