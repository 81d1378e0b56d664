"""A model's counts in memory, with the one way to score against them and to change them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from streamnb.config import Recipe
from streamnb.model import bayes, kernel
from streamnb.model.features import Keys, Reader, new_reader, random_powers
from streamnb.model.labels import Label, LabelRules
from streamnb.model.lessons import Lesson
from streamnb.model.lexicon import build_lexicon
from streamnb.model.mood import ENTRY
from streamnb.model.scores import Scores
from streamnb.model.slots import Slots
from streamnb.model.table import Records, Table, new_table, with_labels, with_room
from streamnb.model.text import pack, prepare_all, unpack

_TEXTS_AT_ONCE = 2_000


class Size(NamedTuple):
    examples: int
    """The sum of the weights of a label's examples."""
    total: int
    """The sum of its counts."""
    notes: int
    """The sum of its notes."""


class Counts:
    """Not safe to share between threads without a lock."""

    def __init__(self, recipe: Recipe) -> None:
        self.rules = LabelRules(recipe)
        self.labels: dict[str, Label] = {}
        """The labels that have examples, by key."""
        self._powers = random_powers()
        lexicon = build_lexicon(self._powers) if recipe.lexicon else np.zeros(0, ENTRY)
        self.model = bayes.Model(new_table(), new_table(), lexicon, np.zeros(1, bayes.SETTINGS))
        self.temperature = 1
        fixed = list(self.rules.allowed.values()) if recipe.lexicon else []
        self.slots = Slots(fixed)
        self.use(recipe)
        for label in fixed:
            self._slot(label)
        self._reader: Reader | None = None
        self._longest_text = 0

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_reader": None}

    def use(self, recipe: Recipe) -> None:
        """Score by another recipe, which must count examples as this one does."""
        self.recipe = recipe
        for name in bayes.RECIPE_SETTINGS:
            self.model.settings[name] = getattr(recipe, name)
        for key, slot in self.slots.by_key.items():
            self.model.counts.labels[slot]["bias"] = recipe.bias.get(key, 0)
        self._unsettle()

    @property
    def temperature(self) -> float:
        """What scores are multiplied by before they become probabilities."""
        return float(self.model.settings[0]["temperature"])

    @temperature.setter
    def temperature(self, value: float) -> None:
        self.model.settings["temperature"] = value

    @property
    def vocabulary(self) -> int:
        """The number of features that have any count."""
        return int(self.model.counts.state[0]["vocabulary"])

    def size(self, key: str) -> Size:
        if (slot := self.slots.by_key.get(key)) is None:
            return Size(0, 0, 0)
        label = self.model.counts.labels[slot]
        return Size(int(label["examples"]), int(label["total"]), int(self.model.notes.labels[slot]["total"]))

    def score(self, texts: Sequence[str], *, probabilities: bool = False) -> Scores:
        return self._score(prepare_all(texts), bayes.DECIDE, len(texts) if probabilities else 1)

    def raw_scores(self, texts: Sequence[str]) -> Scores:
        """Score prepared texts up to, but not including, the temperature and remembered examples."""
        return self._score(texts, bayes.RAW, len(texts))

    def learn(self, lessons: Sequence[Lesson], score_first: Collection[int] = ()) -> Scores:
        """Apply lessons in order. Those at the places `score_first` are scored just before their turn."""
        tasks = self._tasks(lessons)
        tasks["score"][list(score_first)] = bayes.DECIDE
        for start in range(0, len(lessons), _TEXTS_AT_ONCE):
            some = slice(start, start + _TEXTS_AT_ONCE)
            self._run([lesson.text for lesson in lessons[some]], tasks[some], 1)
        scores = Scores(tasks, np.empty((0, 0)), self.slots.names)
        # A label that lost its examples and gained others is spelled as those spell it.
        for label in {lesson.label.key: lesson.label for lesson in lessons}.values():
            self._list_or_drop(label)
        return scores

    def fingerprints(self, texts: Sequence[str]) -> Keys:
        """Return a number for each prepared text, which is the same for texts with the same tokens."""
        fingerprints: Keys = self._score(texts, bayes.SKIP, 1).tasks["fingerprint"]
        return fingerprints

    def leave_out(self, lessons: Sequence[Lesson]) -> Scores:
        """Give each learned lesson the raw scores that it would get if no copy of its text were learned.

        One that has a copy outside these lessons gets the verdict REMEMBERED instead.
        """
        copies = defaultdict(list)
        for place, fingerprint in enumerate(self.fingerprints([lesson.text for lesson in lessons]).tolist()):
            copies[fingerprint].append(place)
        steps: list[Lesson] = []
        scored_at = np.empty(len(lessons), np.intp)
        for places in copies.values():
            steps += [lessons[place].undone() for place in places]
            scored_at[places] = len(steps)
            steps += [lessons[place] for place in places]
        tasks = self._tasks(steps)
        tasks["score"][scored_at] = bayes.RAW
        # One example could tip a label's alpha to and fro, at the cost of all its weights each time.
        self.score([""])
        self.model.settings["hold_alpha"] = True
        try:
            scores = self._run([step.text for step in steps], tasks, len(tasks))
        finally:
            self.model.settings["hold_alpha"] = False
        own_tasks = tasks[scored_at]
        own_tasks["label"] = [self.slots.by_key[lesson.label.key] for lesson in lessons]
        return Scores(own_tasks, scores.matrix[scored_at], scores.names)

    def counts_of(self, key: str, texts: Sequence[str]) -> list[str]:
        """Return each feature of these prepared texts and then its count for a label, zero or not."""
        packed, reader, slot = pack(texts), self.reader_for(texts), self.slots.by_key.get(key, -1)
        room = 4 << len(packed.codes).bit_length()
        while True:
            listed, out = np.zeros(room, np.uint64), np.empty(8 * room, np.uint32)
            written = kernel.list_counts(self.model, reader, packed, slot, listed, out)
            if written >= 0:
                return unpack(out[:written]).split("\n")[:-1]
            room *= 4

    def notes_of(self, key: str, texts: Sequence[str]) -> list[str]:
        """As `counts_of`, for the notes that these texts can have changed. A note is named by its key."""
        keys = np.array(bayes.MOOD_KEYS * self.recipe.lexicon, np.uint64)
        if self.recipe.remember:
            keys = np.union1d(keys, self.fingerprints(texts))
        counts = np.empty(len(keys), np.int64)
        kernel.get_counts(self.model.notes, keys, self.slots.by_key.get(key, -1), counts)
        return [str(number) for pair in zip(keys.tolist(), counts.tolist(), strict=True) for number in pair]

    def restore(
        self, label: Label, examples: int, counts: Sequence[str] = (), notes: Sequence[str] = ()
    ) -> None:
        """Overwrite a label's number of examples, and what `counts_of` and `notes_of` listed."""
        slot, feature_keys = self._slot(label), np.empty(len(counts) // 2, np.uint64)
        kernel.hash_names(pack(counts[::2]), self._powers, feature_keys)
        self._set(lambda: self.model.counts, feature_keys, slot, counts[1::2])
        self._set(lambda: self.model.notes, np.fromiter(map(int, notes[::2]), np.uint64), slot, notes[1::2])
        self.model.counts.labels[slot]["examples"] = examples
        self._unsettle()
        self._list_or_drop(label)

    def reader_for(self, texts: Sequence[str]) -> Reader:
        """Return scratch space that fits these texts. It still holds the one that was read last."""
        longest = max(map(len, texts), default=0)
        if self._reader is None or longest > self._longest_text:
            self._longest_text = 1 << longest.bit_length()
            self._reader = new_reader(self._powers, self._longest_text)
        return self._reader

    def _tasks(self, lessons: Sequence[Lesson]) -> Records:
        tasks = np.zeros(len(lessons), bayes.TASK)
        if not lessons:
            return tasks
        tasks[["label", "weight", "factor", "vote"]] = [
            (
                self._slot(label),
                weight,
                factor,
                weight * bayes.VOTES_PER_WEIGHT + is_feedback * (1 if weight > 0 else -1),
            )
            for _, label, weight, factor, is_feedback in lessons
        ]
        return tasks

    def _score(self, texts: Sequence[str], how: int, rows: int) -> Scores:
        tasks = np.zeros(len(texts), bayes.TASK)
        tasks["score"] = how
        return self._run(texts, tasks, rows)

    def _run(self, texts: Sequence[str], tasks: Records, rows: int) -> Scores:
        packed, reader, matrix = pack(texts), self.reader_for(texts), np.zeros((rows, len(self.slots)))
        self._with_room(
            len(texts), lambda done: kernel.run_tasks(self.model, reader, packed, tasks, matrix, done)
        )
        return Scores(tasks, matrix, self.slots.names)

    def _set(self, table: Callable[[], Table], keys: Keys, slot: int, counts: Sequence[str]) -> None:
        values = np.fromiter(map(int, counts), np.int64, len(keys))
        self._with_room(len(keys), lambda done: kernel.set_counts(table(), keys, slot, values, done))

    def _with_room(self, count: int, go_on_from: Callable[[int], int]) -> None:
        done = 0
        while (done := go_on_from(done)) < count:
            self._change_tables(with_room)

    def _change_tables(self, change: Callable[[Table], Table]) -> None:
        self.model = self.model._replace(counts=change(self.model.counts), notes=change(self.model.notes))

    def _unsettle(self) -> None:
        self.model.counts.state["settled"] = False

    def _slot(self, label: Label) -> int:
        slots = self.slots.by_key
        if label.key not in slots:
            slot = self.slots.add(label)
            self._change_tables(lambda table: with_labels(table, len(self.slots)))
            self.model.counts.labels["rank"][[slots[key] for key in sorted(slots)]] = range(len(slots))
            self.model.counts.labels["bias"][slot] = self.recipe.bias.get(label.key, 0)
            self._unsettle()
        return slots[label.key]

    def _list_or_drop(self, label: Label) -> None:
        if not any(self.size(label.key)):
            self.slots.free(label)
            self.labels.pop(label.key, None)
        elif self.labels.get(label.key) != label:
            self.slots.rename(label)
            self.labels[label.key] = label
