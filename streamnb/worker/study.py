"""Questions that are answered from a stored model's examples, with counts built afresh from them."""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from typing import NamedTuple

from streamnb.model import calibration
from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.model.lessons import Lesson
from streamnb.store.connection import Connection
from streamnb.store.examples import scan_examples
from streamnb.store.keys import Keys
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
        self.snapshot = connection.perform(read_snapshot(model))
        self.examples = shuffled(scan_examples(connection, Keys(model)))
        # Read again, for the spelling of any label that came during the scan.
        self.labels = connection.perform(read_snapshot(model)).known_labels()

    def lessons(self) -> list[Lesson]:
        return lessons_of(self.examples, self.labels)

    def suspects(self) -> Iterator[Suspect]:
        """Yield each example that the others, without it, would give another label."""
        counts, lessons, ids = *self._learn(), list(self.examples)
        for start in range(0, len(lessons), _ROWS_AT_ONCE):
            held, answered = calibration.hold_out(counts, lessons[start : start + _ROWS_AT_ONCE])
            rows = held.probabilities(self.snapshot.temperature)
            for place, truth, row in zip(answered.nonzero()[0], held.truths, rows, strict=True):
                if row.max() > row[truth]:
                    suggested = counts.slots.names[row.argmax()]
                    yield Suspect(float(row[truth]), ids[start + place], suggested, float(row.max()))

    def threshold(self, goal: float) -> calibration.Threshold | None:
        counts, lessons = self._learn()
        sample = lessons[:_THRESHOLD_SAMPLE]
        held, _ = calibration.hold_out(counts, sample)
        return calibration.threshold_for(held, self.snapshot.temperature, goal, len(sample))

    def _learn(self) -> tuple[Counts, list[Lesson]]:
        counts, lessons = Counts(self.snapshot.recipe), self.lessons()
        counts.learn(lessons)
        return counts, lessons


def shuffled(examples: Iterable[tuple[str, Example]]) -> dict[str, Example]:
    """Order examples by their ids alone, in a way that has nothing to do with time or label."""
    return dict(sorted(examples, key=lambda item: blake2b(item[0].encode(), digest_size=8).digest()))


def lessons_of(examples: Mapping[str, Example], labels: Mapping[str, Label]) -> list[Lesson]:
    return [
        example.lesson(name, labels.get(example.label) or Label(example.label, example.label))
        for name, example in examples.items()
    ]
