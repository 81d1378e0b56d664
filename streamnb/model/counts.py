"""A model's counts in memory, with the one way to score against them and to change them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamnb.config import Recipe
from streamnb.model import kernel
from streamnb.model.features import Reader, new_reader, random_powers
from streamnb.model.labels import Label, LabelRules
from streamnb.model.scores import Scores
from streamnb.model.table import Records, enlarged, new_table, with_more_labels
from streamnb.model.text import pack, prepare_all, unpack_lines


class Lesson(NamedTuple):
    """An example to add to the counts, or with a negative weight, one to take out again."""

    text: str
    """As `prepare` gives it. It must have tokens."""
    label: Label
    weight: int
    score_first: bool = False

    def undone(self) -> "Lesson":
        return Lesson(self.text, self.label, -self.weight)


class Size(NamedTuple):
    examples: int
    """The sum of the weights of a label's examples."""
    total: int
    """The sum of its counts."""


class Counts:
    """Not safe to share between threads without a lock."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.rules = LabelRules(recipe)
        self.labels: dict[str, Label] = {}
        """The labels that have examples, by key."""
        self._recipes = np.array(
            [tuple(getattr(recipe, name) for name in kernel.RECIPE.names or ())], kernel.RECIPE
        )
        self._table = new_table()
        self._slots: dict[str, int] = {}
        self._names = np.array([""], dtype=object)
        self._powers = random_powers()
        self._reader: Reader | None = None
        self._longest_text = 0

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_reader": None}

    @property
    def vocabulary(self) -> int:
        """The number of features that have any count."""
        return int(self._table.state[0]["vocabulary"])

    def size(self, key: str) -> Size:
        if key not in self._slots:
            return Size(0, 0)
        label = self._table.labels[self._slots[key]]
        return Size(int(label["examples"]), int(label["total"]))

    def score(self, texts: Sequence[str], *, probabilities: bool = False) -> Scores:
        tasks = np.zeros(len(texts), kernel.TASK)
        tasks["score"] = True
        return self._run(prepare_all(texts), tasks, len(texts) if probabilities else 1)

    def learn(self, lessons: Sequence[Lesson]) -> Scores:
        """Apply lessons in order. Those that ask for it are scored just before their own turn."""
        tasks = np.array(
            [(lesson.score_first, self._slot(lesson.label), lesson.weight, 0, 0, 0) for lesson in lessons],
            kernel.TASK,
        )
        scores = self._run([lesson.text for lesson in lessons], tasks, 1)
        # A label that lost its examples and gained others is spelled as those spell it.
        for label in {lesson.label.key: lesson.label for lesson in lessons}.values():
            self._list_or_drop(label)
        return scores

    def counts_of(self, key: str, texts: Sequence[str]) -> list[str]:
        """Return each feature of these prepared texts and then its count for a label, zero or not."""
        packed, reader, slot = pack(texts), self._reader_for(texts), self._slots.get(key, -1)
        room = 4 << len(packed.codes).bit_length()
        while True:
            listed, out = np.zeros(room, np.uint64), np.empty(8 * room, np.uint32)
            written = kernel.list_counts(self._table, reader, self._recipes, packed, slot, listed, out)
            if written >= 0:
                return unpack_lines(out[:written])
            room *= 4

    def restore(
        self, label: Label, examples: int, names: Sequence[str] = (), counts: Iterable[int] = ()
    ) -> None:
        """Overwrite a label's number of examples, and some of its counts, with stored values."""
        slot, packed, reader = self._slot(label), pack(names), self._reader_for(())
        values = np.fromiter(counts, np.int64, len(names))
        self._with_room(
            len(names), lambda done: kernel.set_counts(self._table, reader, packed, values, slot, done)
        )
        self._table.labels[slot]["examples"] = examples
        self._table.state[0]["settled"] = False
        self._list_or_drop(label)

    def _run(self, texts: Sequence[str], tasks: Records, rows: int) -> Scores:
        packed, reader = pack(texts), self._reader_for(texts)
        matrix = np.zeros((rows, len(self._table.labels)))
        self._with_room(
            len(texts),
            lambda done: kernel.run_tasks(self._table, reader, self._recipes, packed, tasks, matrix, done),
        )
        return Scores(tasks, matrix, self._names)

    def _with_room(self, count: int, go_on_from: Callable[[int], int]) -> None:
        done = 0
        while (done := go_on_from(done)) < count:
            self._table = enlarged(self._table)

    def _reader_for(self, texts: Sequence[str]) -> Reader:
        longest = max(map(len, texts), default=0)
        if self._reader is None or longest > self._longest_text:
            self._longest_text = 1 << longest.bit_length()
            self._reader = new_reader(self._powers, self._longest_text)
        return self._reader

    def _slot(self, label: Label) -> int:
        """Return the kernel's number for a label, giving it one if it has none."""
        if label.key not in self._slots:
            slot = self._names.tolist().index("")
            if slot == len(self._table.labels):
                self._table = with_more_labels(self._table)
                self._names = np.append(self._names, [""] * (len(self._table.labels) - slot))
            self._slots[label.key] = slot
            self._rename(slot, label.name)
            self._table.labels["rank"][[self._slots[key] for key in sorted(self._slots)]] = range(
                len(self._slots)
            )
        return self._slots[label.key]

    def _list_or_drop(self, label: Label) -> None:
        if not any(self.size(label.key)):
            self._rename(self._slots.pop(label.key), "")
            self.labels.pop(label.key, None)
        elif self.labels.get(label.key) != label:
            self._rename(self._slots[label.key], label.name)
            self.labels[label.key] = label

    def _rename(self, slot: int, name: str) -> None:
        # A copy, since scores already handed out still use the old names.
        self._names = self._names.copy()
        self._names[slot] = name
