"""Works out what a run of feedback does to the examples, before anything is stored."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from streamnb.errors import InvalidInputError
from streamnb.fields import ROW_PREFIX, label_key
from streamnb.model.alphabet import has_tokens
from streamnb.model.counts import Counts, Lesson
from streamnb.model.labels import Label
from streamnb.model.metrics import Scored
from streamnb.model.scores import Scores
from streamnb.model.text import prepare
from streamnb.schemas import Feedback, Outcome
from streamnb.store.models import damaged
from streamnb.store.records import Example
from streamnb.store.served import Served

_CHARACTERS_PER_COMMIT = 48_000
"""About 20 ms of Redis's time, during which it serves nobody else."""


class Effect(NamedTuple):
    outcome: Outcome
    label: str
    text: str


class Draft:
    def __init__(self, counts: Counts, stored: Mapping[str, Example]) -> None:
        """`stored` has every example that the feedback to come may touch."""
        self.lessons: list[Lesson] = []
        self.changed: dict[str, Example | None] = {}
        self._counts = counts
        self._stored = stored
        self._in_use = dict(counts.labels)
        self._gained = Counter[str]()
        self._unserved: dict[str, int] = {}
        """For each example whose text was never served, the lesson that scores it."""
        self._characters = 0

    @property
    def is_full(self) -> bool:
        return self._characters >= _CHARACTERS_PER_COMMIT

    def apply(
        self,
        example_id: str,
        feedback: Feedback,
        at: int,
        order: int | None = None,
        message: Served | None = None,
    ) -> Effect:
        """Take one piece of feedback into account, or refuse it and change nothing."""
        old = self.changed.get(example_id, self._stored.get(example_id))
        if feedback.label is None:
            return self._retract(example_id, old)
        label = self._counts.rules.resolve(feedback.label, self._in_use)
        text = _text_to_learn(example_id, feedback, message, old)
        self._characters += len(text)
        if old and (old.label, old.text, old.weight) == (label.key, text, feedback.weight):
            return Effect("unchanged", label.name, text)

        prepared = prepare(text)
        new = Example(
            text, label.key, at, feedback.weight, None if prepared == text else prepared, feedback.by
        )
        _add_context(new, feedback, message, old)
        if not example_id.startswith(ROW_PREFIX):
            new.order = order
        # A text keeps the answer that it got before it was first learned.
        if message or not old or old.text != text:
            self._unserved.pop(example_id, None)
        new.served = label_key(message.label) if message else old.served if old else ""
        needs_score = new.order is not None and not message and not (old and old.text == text)

        if old:
            self._unlearn(old)
        if needs_score:
            self._unserved[example_id] = len(self.lessons)
        self._add(Lesson(prepared, label, new.weight, needs_score))
        self.changed[example_id] = new
        return Effect("relabelled" if old else "learned", label.name, text)

    def window_changes(self, scores: Scores) -> tuple[list[Scored], list[Scored]]:
        """Given the scores of the lessons, return what leaves the metrics' sequence and what joins it."""
        labels = scores.labels()
        for example_id, lesson in self._unserved.items():
            if example := self.changed[example_id]:
                example.served = label_key(labels[lesson])
        return _scored({name: self._stored.get(name) for name in self.changed}), _scored(self.changed)

    def _retract(self, example_id: str, old: Example | None) -> Effect:
        if old is None:
            return Effect("unchanged", "", "")
        name = self._label_of(old).name
        self._unlearn(old)
        self.changed[example_id] = None
        return Effect("retracted", name, old.text)

    def _unlearn(self, old: Example) -> None:
        self._characters += len(old.text)
        self._add(Lesson(old.learned_text, self._label_of(old), -old.weight))

    def _label_of(self, example: Example) -> Label:
        if example.label not in self._in_use:
            raise damaged(f"it has examples of {example.label!r}, but no such label")
        return self._in_use[example.label]

    def _add(self, lesson: Lesson) -> None:
        label: Label = lesson.label
        self.lessons.append(lesson)
        self._gained[label.key] += lesson.weight
        self._in_use[label.key] = label
        if lesson.weight < 0 and self._counts.size(label.key).examples + self._gained[label.key] == 0:
            del self._in_use[label.key]


def _text_to_learn(example_id: str, feedback: Feedback, message: Served | None, old: Example | None) -> str:
    if feedback.text is not None or feedback.id is None:
        text = feedback.text or ""
    elif message:
        text = message.fields.get("text", "")
    elif old:
        text = old.text
    else:
        raise InvalidInputError(
            "unknown_id",
            f"No answered message or example has the id {example_id!r}. "
            "Check the id and the model, or send the feedback with its `text`.",
        )
    if not has_tokens(text):
        raise InvalidInputError(
            "no_tokens", "The text is blank, so there is nothing to learn. Send some text."
        )
    return text


def _add_context(new: Example, feedback: Feedback, message: Served | None, old: Example | None) -> None:
    for name in ("conversation", "author", "values"):
        setattr(new, name, message.fields.get(name) if message else getattr(old, name, None))
    if feedback.values is not None:
        new.values = feedback.to_fields()["values"]


def _scored(examples: Mapping[str, Example | None]) -> list[Scored]:
    return [
        Scored(example.order, example_id, example.label, example.served)
        for example_id, example in examples.items()
        if example and example.order is not None
    ]
