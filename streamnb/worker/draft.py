"""Works out what a run of feedback does to the examples, before anything is stored."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from streamnb.errors import InvalidInputError
from streamnb.fields import ROW_PREFIX, label_key
from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.model.lessons import Lesson
from streamnb.model.scores import Scores
from streamnb.schemas import Outcome
from streamnb.store.commands import entry_order
from streamnb.store.damage import damaged
from streamnb.store.records import Example
from streamnb.store.served import Served
from streamnb.worker.pace import ROOM_PER_EXAMPLE
from streamnb.worker.pieces import Piece

_MOST_EARLIER = 8


class Effect(Struct, gc=False):
    outcome: Outcome
    label: str
    example: Example | None


class Draft:
    def __init__(self, counts: Counts, stored: dict[str, Example], room: int) -> None:
        """`stored` has every example that the feedback to come may touch."""
        self.lessons: list[Lesson] = []
        self.stored = stored
        self.changed: dict[str, Example | None] = {}
        self.pieces = self.filled = 0
        """How many pieces it has been given, and how much room they take."""
        self.is_full = False
        self._room = room
        self._counts = counts
        self._in_use = dict(counts.labels)
        self._keys: dict[str, str] = {}
        """The key of each label as it was spelled."""
        self._gained = defaultdict[str, int](int)
        self._unserved: dict[str, tuple[int, str]] = {}
        """Each text that was never served and the lesson that scores it, by what stands in for its answer."""

    def current(self, example_id: str) -> Example | None:
        return self.changed.get(example_id, self.stored.get(example_id))

    def apply(
        self, piece: Piece, at: int, order: int, message: Served | None = None, *, is_audit: bool = False
    ) -> Effect:
        """Take a piece into account, or refuse it and change nothing. See `Example` for `at` and `order`."""
        self.pieces += 1
        if piece.label is None:
            return (
                self.retract(piece.id) if piece.undo is None else self._undo(piece.id, piece.by, piece.undo)
            )
        label, old = self._resolve(piece.label), self.current(piece.id)
        new = _example(piece, label, at, order, message, old)
        if not self._counts.can_learn(new.text, new.values):
            raise _nothing_to_learn(new)
        # A text keeps the answer that it got before it was first learned, and its place in the audit.
        same_text = old is not None and old.reads_as(new, self._counts.recipe)
        if old and same_text:
            new.served, new.audit = old.served, old.audit
        if is_audit and message and new.audit is None:
            new.audit = order, entry_order(message.entry)[0]

        if old and new.teaches_as(old, self._counts.recipe):
            if all(
                getattr(new, name) == getattr(old, name) for name in ("by", "audit", "author", "conversation")
            ):
                self._fill(_size(new))
                return Effect("unchanged", label.name, new)
            # Someone agrees. That is kept, so that undoing the first person leaves the label.
            new.order, new.at, new.confirmed = old.order, old.at, new.at
        elif message:
            new.served = label_key(message.label)
        if old:
            new.earlier = _history(old)
        effect = self._replace(piece.id, old, new, label)

        if not (message or same_text or piece.id.startswith(ROW_PREFIX)):
            new.served = f" {len(self.lessons)}"  # No label's key starts with a blank.
            self._unserved[new.served] = len(self.lessons) - 1, new.text
        return effect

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
        places = [place for place, _ in self._unserved.values()]
        scores = self._counts.learn(self.lessons, places)
        if places:
            self._note_answers(scores._replace(tasks=scores.tasks[places]))
        return scores

    def unlearn(self) -> None:
        self._counts.learn([lesson.undone() for lesson in reversed(self.lessons)])

    def _note_answers(self, scores: Scores) -> None:
        labels = self._counts.overrule(scores, [text for _, text in self._unserved.values()]).labels()
        keys = {label: label_key(label) for label in set(labels)}
        answers = dict(zip(self._unserved, map(keys.__getitem__, labels), strict=True))
        for example in filter(None, self.changed.values()):
            for verdict in (example, *example.earlier):
                verdict.served = answers.get(verdict.served, verdict.served)

    def _resolve(self, spelling: str) -> Label:
        if (label := self._in_use.get(self._keys.get(spelling, ""))) is None:
            label = self._counts.rules.resolve(spelling, self._in_use)
            self._keys[spelling] = label.key
        return label

    def _undo(self, example_id: str, by: str | None, since: int) -> Effect:
        old = self.current(example_id)
        kept = old.without(by, since, self._counts.rules.allowed) if old else []
        if old and kept is None:
            self._fill(_size(old))
            return Effect("unchanged", self._label_of(old).name, old)
        if not kept:
            return self.retract(example_id)
        label = self._resolve(kept[-1].shown_label)
        return self._replace(example_id, old, replace(kept[-1], earlier=kept[:-1]), label)

    def _replace(self, example_id: str, old: Example | None, new: Example, label: Label) -> Effect:
        if old and new.teaches_as(old, self._counts.recipe):
            new.factor, new.prepared = old.factor, old.prepared
            self._fill(_size(new))
            self.changed[example_id] = new
            return Effect("unchanged", label.name, new)
        if old:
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
        self._fill(len(lesson.text))
        self._gained[label.key] += lesson.weight
        self._in_use[label.key] = label
        if lesson.weight < 0 and self._counts.size(label.key).examples + self._gained[label.key] == 0:
            del self._in_use[label.key]

    def _fill(self, characters: int) -> None:
        self.filled += characters + ROOM_PER_EXAMPLE
        self.is_full = self.filled >= self._room


def _example(
    piece: Piece, label: Label, at: int, order: int, message: Served | None, old: Example | None
) -> Example:
    """What the piece leaves out comes from its message, or else from the example that it replaces."""
    text = _text_of(piece, message, old) if piece.text is None else piece.text
    new = Example(text, label.key, at, order, piece.weight, by=piece.by)
    if message:
        new.conversation, new.author, new.values = map(
            message.fields.get, ("conversation", "author", "values")
        )
    elif old:
        new.conversation, new.author, new.values = old.conversation, old.author, old.values
    new.author, new.conversation = piece.author or new.author, piece.conversation or new.conversation
    new.values = piece.values or new.values
    if label.name != label.key:
        new.spelling = label.name
    return new


def _text_of(piece: Piece, message: Served | None, old: Example | None) -> str:
    if message:
        return message.fields.get("text", "")
    if old:
        return old.text
    if piece.values is not None:
        return ""
    raise InvalidInputError(
        "unknown_id",
        f"No answered message or example has the id {piece.id!r}. "
        "If the message is past retention, resend the feedback "
        "with its `text`, and any `author` and `conversation`. Otherwise check the id.",
    )


def _nothing_to_learn(example: Example) -> InvalidInputError:
    cure = ", or set gaussian=true for the model to read `values`" if example.values else ""
    return InvalidInputError(
        "no_tokens", f"The text is blank, so there is nothing to learn. Send some text{cure}."
    )


def _size(example: Example) -> int:
    return len(example.text) + len(example.values or "")


def _history(old: Example) -> list[Example]:
    """Return the verdicts that a new one replaces. One person's many changes do not push out another's."""
    verdicts = [*old.earlier, replace(old, earlier=[], prepared=None)]
    if len(verdicts) > _MOST_EARLIER:
        repeats = [at for at in range(1, len(verdicts)) if verdicts[at].by == verdicts[at - 1].by]
        del verdicts[repeats[0] if repeats else 0]
    return verdicts
