"""A model that can be taught any set of the examples, and answers as a stored one would."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.config import Recipe
from streamnb.errors import InvalidInputError
from streamnb.evaluation.examples import Example
from streamnb.evaluation.plans import Rows
from streamnb.fields import label_key
from streamnb.model.bayes import CERTAIN
from streamnb.model.counts import Counts
from streamnb.model.folds import scores_by_key
from streamnb.model.labels import Label
from streamnb.model.lessons import Lesson
from streamnb.model.sample import Sample
from streamnb.model.scores import Scores

_ROWS_AT_ONCE = 2_000
_FEWEST_BETWEEN_FITS = 10


class Reply(NamedTuple):
    label: str
    """Empty if the model abstained."""
    confidence: float
    reason: str | None


class Pupil:
    def __init__(self, recipe: Recipe, examples: Sequence[Example]) -> None:
        self.recipe, self.counts = recipe, Counts(recipe)
        self._examples = examples
        self._prepared: list[str] = []
        for some in _batches(range(len(examples))):
            self._prepared += self.counts.prepare(self._texts(some), self._values(some))
        self._names: dict[str, str] = {}
        self._held, self._sample = deque[int](), Sample()
        self.lessons: dict[int, Lesson] = {}
        self.unlearnable: dict[int, InvalidInputError] = {}
        """Why the recipe refuses a row. Such a row can still be tested."""
        self.truths: list[str] = []
        """Each row's label, in the one spelling that is shown."""
        in_use: dict[str, Label] = {}
        for row, example in enumerate(examples):
            label = Label(label_key(example.label), example.label)
            try:
                label = self.counts.rules.resolve(example.label, in_use)
                in_use[label.key] = label
                self.lessons[row] = self._lesson(row, label)
            except InvalidInputError as error:
                self.unlearnable[row] = error
            self.truths.append(self._names.setdefault(label.key, label.name))

    def know_only(self, rows: Rows) -> Rows:
        """Unlearn and learn until the model is what `learn` makes of these rows. Return those it holds."""
        wanted = deque((row for row in rows if row in self.lessons), self.recipe.max_examples)
        old, new = set(self._held), set(wanted)
        self.counts.learn([self.lessons[row].undone() for row in self._held if row not in new])
        self.counts.learn([self.lessons[row] for row in wanted if row not in old])
        # A fresh fit, since the last one saw rows that may now be tested.
        self._held, self._sample, self.counts.temperature = wanted, Sample(), 1
        self._sample.add([self.lessons[row] for row in wanted])
        self._sample.calibrate(self.counts)
        return list(wanted)

    def answer(self, rows: Rows) -> Iterator[Reply]:
        for some in _batches(rows):
            yield from self._replies(self.counts.score(self._texts(some), self._values(some)))

    def answer_then_learn(self, rows: Rows) -> Iterator[Reply]:
        start = 0
        while start < len(rows):
            # Short steps let the temperature be fitted about when a worker would fit it.
            step = rows[start : start + max(_FEWEST_BETWEEN_FITS, len(self._held) // 20)]
            for is_learnable, run in groupby(step, self.lessons.__contains__):
                yield from (self._learn_each if is_learnable else self.answer)(list(run))
            self._sample.calibrate(self.counts)
            start += len(step)

    def raw_scores(self, rows: Rows, labels: Sequence[str]) -> NDArray[np.float64]:
        """Return each row's score under these labels. It is not finite where the model has none."""
        found, keys = [np.empty((0, len(labels)))], list(map(label_key, labels))
        for some in _batches(rows):
            scores, answered = scores_by_key(self.counts, [self._prepared[row] for row in some], keys)
            found.append(np.where(answered[:, None], scores, np.nan))
        return np.concatenate(found)

    def tokens(self, row: int) -> list[str]:
        return self.counts.tokens(self._examples[row].text)

    def _texts(self, rows: Rows) -> list[str]:
        return [self._examples[row].text for row in rows]

    def _values(self, rows: Rows) -> list[str | None]:
        return [self._examples[row].values for row in rows]

    def _lesson(self, row: int, label: Label) -> Lesson:
        example = self._examples[row]
        if not self.counts.can_learn(example.text, example.values):
            raise InvalidInputError(
                "no_tokens", "The text is blank. Fill it in, or use --preset gaussian for numbers."
            )
        return Lesson(self._prepared[row], label, example.weight, is_feedback=False)

    def _learn_each(self, rows: Rows) -> list[Reply]:
        steps: list[Lesson] = []
        places = []
        for row in rows:
            places.append(len(steps))
            steps.append(self.lessons[row])
            self._sample.add(steps[-1:])
            if len(self._held) == self._held.maxlen:
                oldest = self.lessons[self._held.popleft()]
                steps.append(oldest.undone())
                self._sample.remove(oldest)
            self._held.append(row)
        scores = self.counts.learn(steps, score_first=places)
        asked = scores._replace(tasks=scores.tasks[places])
        return self._replies(self.counts.overrule(asked, self._texts(rows)))

    def _replies(self, scores: Scores) -> list[Reply]:
        labels = [label and self._names.get(label_key(label), label) for label in scores.labels()]
        return list(map(Reply, labels, (scores.tasks["confidence"] / CERTAIN).tolist(), scores.reasons()))


def _batches(rows: Rows) -> Iterator[Rows]:
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
