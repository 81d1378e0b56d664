"""Counts examples afresh, in steps that are each small enough to store."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from streamnb.config import Recipe
from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.schemas import SAMPLES
from streamnb.store.commit import WindowChanges
from streamnb.store.records import Example, LabelChange
from streamnb.store.sums import Sums
from streamnb.worker.changes import label_changes
from streamnb.worker.pace import FIRST_ROOM, ROOM_PER_EXAMPLE
from streamnb.worker.scorekeeping import scored_rows
from streamnb.worker.study import lessons_of

Rows = Mapping[str, Example | None]
"""Examples by id. None takes one out."""


class Step(NamedTuple):
    labels: list[LabelChange]
    examples: Rows
    windows: WindowChanges


class Recount:
    def __init__(self, recipe: Recipe, names: Mapping[str, str]) -> None:
        self.counts = Counts(recipe)
        self.held: dict[str, Example] = {}
        self.labels: dict[str, Label] = {}
        self.spell(names)

    def spell(self, names: Mapping[str, str]) -> None:
        """Say how labels are shown. Any other is shown as its examples spell it."""
        self.labels = {key: Label(key, name) for key, name in names.items()} | self.counts.rules.allowed

    def prepare(self, rows: Rows) -> None:
        """Prepare the texts by this recipe. Without that, they are counted as they were once prepared."""
        present = list(filter(None, rows.values()))
        prepared = self.counts.prepare([one.text for one in present], [one.values for one in present])
        for example, text in zip(present, prepared, strict=True):
            example.set_prepared(text)

    def take(self, rows: Rows) -> Step:
        rows = {name: example for name, example in rows.items() if example != self.held.get(name)}
        old = {name: self.held.pop(name) for name in rows if name in self.held}
        new = {name: example for name, example in rows.items() if example}
        lessons = [lesson.undone() for lesson in lessons_of(old, self.labels)] + lessons_of(new, self.labels)
        learned = self.counts.learn(lessons)
        self.held |= new
        windows: WindowChanges = {
            sample: (scored_rows(old, sample), scored_rows(new, sample)) for sample in SAMPLES
        }
        return Step(label_changes(self.counts, lessons, learned), rows, windows)


def add_up(recipe: Recipe, names: Mapping[str, str], examples: Mapping[str, Example]) -> Sums:
    """Return what a model with just these examples stores."""
    recount, sums = Recount(recipe, names), Sums()
    for some in in_commits(examples.items()):
        sums.apply(recount.take(some).labels)
    return sums


def in_commits(rows: Iterable[tuple[str, Example | None]]) -> Iterator[Rows]:
    some: dict[str, Example | None] = {}
    characters = 0
    for name, example in rows:
        some[name] = example
        verdicts = (example, *example.earlier) if example else ()
        characters += ROOM_PER_EXAMPLE + sum(len(one.text) + len(one.values or "") for one in verdicts)
        if characters >= FIRST_ROOM:
            yield some
            some, characters = {}, 0
    yield some
