"""Questions that are answered from a stored model's examples, with counts built afresh from them."""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from streamnb.model import calibration, selection
from streamnb.model.bayes import REMEMBERED
from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.model.leaving_out import leave_out
from streamnb.model.lessons import Lesson
from streamnb.store.connection import Connection
from streamnb.store.ledger_copy import LedgerCopy
from streamnb.store.records import Example
from streamnb.store.snapshot import read_snapshot

_ROWS_AT_ONCE = 2_000
_THRESHOLD_SAMPLE = 20_000


class Suspect(NamedTuple):
    chance: float
    """What the other examples give its own label."""
    id: str
    suggested: str
    confidence: float


class Study:
    def __init__(self, connection: Connection, model: str) -> None:
        while True:
            self.snapshot = connection.perform(read_snapshot(model))
            self.copy = LedgerCopy(connection, model)
            if self.copy.remains.recipe() == self.snapshot.recipe:
                break
        self.copy.require_whole()
        self.examples = shuffled(self.copy.examples.items())

    def lessons(self) -> list[Lesson]:
        return lessons_of(self.examples, self.snapshot.known_labels())

    def suspects(self) -> Iterator[Suspect]:
        """Yield each example that the other texts would give another label."""
        counts, lessons, ids = self._learn()
        for start in range(0, len(lessons), _ROWS_AT_ONCE):
            scores = leave_out(counts, lessons[start : start + _ROWS_AT_ONCE])
            places = np.flatnonzero(scores.tasks["verdict"] <= REMEMBERED)
            held = calibration.HeldOut(scores.matrix[places], scores.tasks["label"][places])
            for place, truth, row in zip(
                places, held.truths, held.probabilities(counts.temperature), strict=True
            ):
                if row.max() > row[truth]:
                    yield Suspect(
                        float(row[truth]), ids[start + place], scores.names[row.argmax()], float(row.max())
                    )

    def threshold(self, goal: float) -> calibration.Threshold | None:
        if self.snapshot.recipe.selected_by:
            held, asked = selection.hold_out(self.snapshot.recipe, self.lessons(), _THRESHOLD_SAMPLE)
        else:
            counts, lessons, _ = self._learn()
            held, asked = calibration.hold_out(counts, lessons[:_THRESHOLD_SAMPLE])
        return calibration.threshold_for(held, self.snapshot.temperature, goal, asked)

    def _learn(self) -> tuple[Counts, list[Lesson], list[str]]:
        """Return the counts, and the lessons with their ids, in a random order that keeps copies together."""
        counts, lessons, ids = Counts(self.snapshot.recipe), self.lessons(), list(self.examples)
        counts.learn(lessons)
        counts.temperature = self.snapshot.temperature
        order = counts.fingerprints([lesson.text for lesson in lessons]).argsort().tolist()
        return counts, [lessons[at] for at in order], [ids[at] for at in order]


def shuffled(examples: Iterable[tuple[str, Example]]) -> dict[str, Example]:
    """Order examples by their ids alone, in a way that has nothing to do with time or label."""
    return dict(sorted(examples, key=lambda item: blake2b(item[0].encode(), digest_size=8).digest()))


def lessons_of(examples: Mapping[str, Example], labels: Mapping[str, Label]) -> list[Lesson]:
    return [
        example.lesson(name, labels.get(example.label) or Label(example.label, example.shown_label))
        for name, example in examples.items()
    ]
