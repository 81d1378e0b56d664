"""Works out what a run of feedback does to the examples, before anything is stored."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.errors import InvalidInputError
from streamnb.fields import ROW_PREFIX, label_key
from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.model.lessons import Lesson
from streamnb.model.scores import Scores
from streamnb.schemas import Feedback, Outcome
from streamnb.store.commands import entry_order
from streamnb.store.damage import damaged
from streamnb.store.records import Example
from streamnb.store.served import Served

CHARACTERS_PER_COMMIT = 48_000
"""About 20 ms of Redis's time, during which it serves nobody else."""

_MOST_EARLIER = 8


class Occasion(NamedTuple):
    """What is known about a piece of feedback, beyond its own fields."""

    at: int
    order: int
    message: Served | None = None
    is_audit: bool = False


class Effect(NamedTuple):
    outcome: Outcome
    label: str
    example: Example | None


class Draft:
    def __init__(self, counts: Counts, stored: Mapping[str, Example]) -> None:
        """`stored` has every example that the feedback to come may touch."""
        self.lessons: list[Lesson] = []
        self.stored = dict(stored)
        self.changed: dict[str, Example | None] = {}
        self._counts = counts
        self._in_use = dict(counts.labels)
        self._gained = Counter[str]()
        self._unserved: dict[str, tuple[int, str]] = {}
        """Each text that was never served and the lesson that scores it, by what stands in for its answer."""
        self._characters = 0

    @property
    def is_full(self) -> bool:
        return self._characters >= CHARACTERS_PER_COMMIT

    def current(self, example_id: str) -> Example | None:
        return self.changed.get(example_id, self.stored.get(example_id))

    def apply(self, example_id: str, feedback: Feedback, occasion: Occasion) -> Effect:
        """Take one piece of feedback into account, or refuse it and change nothing."""
        if feedback.label is not None:
            return self._label(
                example_id, self._counts.rules.resolve(feedback.label, self._in_use), feedback, occasion
            )
        if feedback.undo is not None:
            return self._undo(example_id, feedback.by, feedback.undo)
        return self.retract(example_id)

    def retract(self, example_id: str) -> Effect:
        old = self.current(example_id)
        if old is None:
            return Effect("unchanged", "", None)
        label = self._label_of(old)
        self._add(old.lesson(example_id, label).undone())
        self.changed[example_id] = None
        return Effect("retracted", label.name, old)

    def learn(self) -> Scores:
        """Apply the lessons to the counts, scoring each text that was never served just before its turn."""
        places, texts = (
            [place for place, _ in self._unserved.values()],
            [text for _, text in self._unserved.values()],
        )
        scores = self._counts.learn(self.lessons, places)
        labels = self._counts.overrule(scores._replace(tasks=scores.tasks[places]), texts).labels()
        answers = dict(zip(self._unserved, labels, strict=True))
        for example in filter(None, self.changed.values()):
            for verdict in (example, *example.earlier):
                if verdict.served in answers:
                    verdict.served = label_key(answers[verdict.served])
        return scores

    def unlearn(self) -> None:
        self._counts.learn([lesson.undone() for lesson in reversed(self.lessons)])

    def _label(self, example_id: str, label: Label, feedback: Feedback, occasion: Occasion) -> Effect:
        old, message = self.current(example_id), occasion.message
        text = _text_to_learn(example_id, feedback, message, old)
        new = Example(text, label.key, occasion.at, occasion.order, feedback.weight, by=feedback.by)
        new.spelling = None if label.name == label.key else label.name
        _add_context(new, feedback, message, old)
        if not self._counts.can_learn(text, new.values):
            raise _nothing_to_learn(new)
        # A text keeps the answer that it got before it was first learned, and its place in the audit.
        same_text = old is not None and old.reads_as(new, self._counts.recipe)
        if old and same_text:
            new.served, new.audit = old.served, old.audit
        if occasion.is_audit and message and new.audit is None:
            new.audit = occasion.order, entry_order(message.entry)[0]

        if old and new.teaches_as(old, self._counts.recipe):
            if all(
                getattr(new, name) == getattr(old, name) for name in ("by", "audit", "author", "conversation")
            ):
                self._characters += _cost(new)
                return Effect("unchanged", label.name, new)
            # Someone agrees. That is kept, so that undoing the first person leaves the label.
            new.order, new.at, new.confirmed = old.order, old.at, new.at
        elif message:
            new.served = label_key(message.label)
        new.earlier = _history(old)
        effect = self._replace(example_id, new, label)

        if not (message or same_text or example_id.startswith(ROW_PREFIX)):
            new.served = f" {len(self.lessons)}"  # No label's key starts with a blank.
            self._unserved[new.served] = len(self.lessons) - 1, text
        return effect

    def _undo(self, example_id: str, by: str | None, since: int) -> Effect:
        old, rules = self.current(example_id), self._counts.rules
        kept = old.without(by, since, rules.allowed) if old else []
        if old and kept is None:
            return Effect("unchanged", self._label_of(old).name, old)
        if not kept:
            return self.retract(example_id)
        label = rules.resolve(kept[-1].shown_label, self._in_use)
        return self._replace(example_id, replace(kept[-1], earlier=kept[:-1]), label)

    def _replace(self, example_id: str, new: Example, label: Label) -> Effect:
        old = self.current(example_id)
        if old and new.teaches_as(old, self._counts.recipe):
            new.factor, new.prepared = old.factor, old.prepared
            self._characters += _cost(new)
            self.changed[example_id] = new
            return Effect("unchanged", label.name, new)
        self.retract(example_id)
        new.set_prepared(*self._counts.prepare([new.text], [new.values]))
        self._add(new.lesson(example_id, label))
        self.changed[example_id] = new
        return Effect("relabelled" if old else "learned", label.name, new)

    def _label_of(self, example: Example) -> Label:
        if example.label not in self._in_use:
            raise damaged(f"it has examples of {example.label!r}, but no such label")
        return self._in_use[example.label]

    def _add(self, lesson: Lesson) -> None:
        label = lesson.label
        self.lessons.append(lesson)
        self._characters += len(lesson.text)
        self._gained[label.key] += lesson.weight
        self._in_use[label.key] = label
        if lesson.weight < 0 and self._counts.size(label.key).examples + self._gained[label.key] == 0:
            del self._in_use[label.key]


def _text_to_learn(example_id: str, feedback: Feedback, message: Served | None, old: Example | None) -> str:
    if feedback.text is not None:
        return feedback.text
    if message:
        return message.fields.get("text", "")
    if old:
        return old.text
    if feedback.values is not None:
        return ""
    raise InvalidInputError(
        "unknown_id",
        f"No answered message or example has the id {example_id!r}. "
        "If the message is past retention, resend the feedback "
        "with its `text`, and any `author` and `conversation`. Otherwise check the id.",
    )


def _nothing_to_learn(example: Example) -> InvalidInputError:
    cure = ", or set gaussian=true for the model to read `values`" if example.values else ""
    return InvalidInputError(
        "no_tokens", f"The text is blank, so there is nothing to learn. Send some text{cure}."
    )


def _cost(example: Example) -> int:
    return len(example.text) + len(example.values or "")


def _add_context(new: Example, feedback: Feedback, message: Served | None, old: Example | None) -> None:
    for name in ("conversation", "author", "values"):
        setattr(new, name, message.fields.get(name) if message else getattr(old, name, None))
    new.author, new.conversation = feedback.author or new.author, feedback.conversation or new.conversation
    if feedback.values is not None:
        new.values = feedback.to_fields()["values"]


def _history(old: Example | None) -> list[Example]:
    """Return the verdicts that a new one replaces. One person's many changes do not push out another's."""
    if old is None:
        return []
    verdicts = [*old.earlier, replace(old, earlier=[], prepared=None)]
    if len(verdicts) > _MOST_EARLIER:
        repeats = [at for at in range(1, len(verdicts)) if verdicts[at].by == verdicts[at - 1].by]
        del verdicts[repeats[0] if repeats else 0]
    return verdicts
