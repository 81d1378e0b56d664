"""A model's counts in memory, with the one way to score against them and to change them."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamnb.config import Recipe
from streamnb.model import bayes, gaussian, kernel, parts
from streamnb.model.assembly import empty_model
from streamnb.model.labels import Label, LabelRules
from streamnb.model.lessons import Lesson
from streamnb.model.probing import Keys, Records
from streamnb.model.reading import Column, Reading
from streamnb.model.rules import Rules
from streamnb.model.scores import Scores
from streamnb.model.slots import Slots
from streamnb.model.table import Table, with_labels, with_room
from streamnb.model.text import packs

_NO_NUMBERS = np.zeros((1, 0))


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
        self.reading = Reading(recipe)
        self.gaussians = gaussian.Gaussians()
        self.model = empty_model(recipe, self.reading)
        self.temperature = 1
        fixed = dict(self.rules.allowed) if recipe.lexicon else {}
        self._rule_labels = [self.rules.resolve(rule.label, {}) for rule in recipe.rules]
        self._deciding = Rules(recipe.rules) if recipe.rules else None
        for label in self._rule_labels:
            fixed.setdefault(label.key, label)
        self.slots = Slots(list(fixed.values()))
        self.use(recipe)
        for label in fixed.values():
            self.slot_for(label)

    def use(self, recipe: Recipe) -> None:
        """Score by another recipe, which may differ only in its smoothing, prior, bias and threshold."""
        self.recipe = recipe
        parts.configure(self.model.settings, recipe)
        shares = recipe.prior if isinstance(recipe.prior, dict) else {}
        self._biases = defaultdict(float, recipe.bias)
        for key, share in shares.items():
            self._biases[key] += math.log(share / sum(shares.values()))
        for key, slot in self.slots.by_key.items():
            self.model.counts.labels[slot]["bias"] = self._biases[key]
        self.unsettle()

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
        notes = int(self.model.notes.labels[slot]["total"]) + self.gaussians.weights[slot]
        return Size(int(label["examples"]), int(label["total"]), notes)

    def prepare(self, texts: Sequence[str], values: Column = None) -> list[str]:
        return self.reading.prepare(texts, values)

    def can_learn(self, text: str, values: str | None = None) -> bool:
        return self.reading.can_learn(text, values)

    def tokens(self, text: str) -> list[str]:
        return self.reading.tokens([text])[0]

    def score(
        self,
        texts: Sequence[str],
        values: Column = None,
        authors: Column = None,
        *,
        probabilities: bool = False,
    ) -> Scores:
        scores = self._score(self.prepare(texts, values), bayes.DECIDE, len(texts) if probabilities else 1)
        return self.overrule(scores, texts, authors)

    def overrule(self, scores: Scores, texts: Sequence[str], authors: Column = None) -> Scores:
        """Let the recipe's rules decide those of these messages that they fit."""
        if self._deciding is None or not (decided := self._deciding.first_fitting(texts, authors)):
            return scores
        slots = [self.slots.by_key[self._rule_labels[number].key] for number in decided.values()]
        return scores.ruled(
            {place: self.recipe.rules[number].name for place, number in decided.items()}, slots
        )

    def raw_scores(self, texts: Sequence[str]) -> Scores:
        """Score prepared texts up to, but not including, the temperature and remembered examples."""
        return self._score(texts, bayes.RAW, len(texts))

    def learn(self, lessons: Sequence[Lesson], score_first: Collection[int] = ()) -> Scores:
        """Apply lessons in order. Those at the places `score_first` are scored just before their turn."""
        tasks, texts, labels = self.tasks_for(lessons)
        if len(score_first):
            tasks["score"][list(score_first)] = bayes.DECIDE
        self.run(texts, tasks, 1)
        scores = Scores(tasks, np.empty((0, 0)), self.slots.names)
        # A label that lost its examples and gained others is spelled as those spell it.
        for label in labels:
            self.list_or_drop(label)
        return scores

    def fingerprints(self, texts: Sequence[str]) -> Keys:
        """Return a number for each prepared text, which is the same for texts with the same tokens."""
        fingerprints: Keys = self._score(texts, bayes.SKIP, 1).tasks["fingerprint"]
        return fingerprints

    def tasks_for(self, lessons: Sequence[Lesson]) -> tuple[Records, Sequence[str], Iterable[Label]]:
        """Return the lessons' tasks and texts, and each of their labels as it was last spelled."""
        tasks = np.zeros(len(lessons), bayes.TASK)
        if not lessons:
            return tasks, (), ()
        texts, labels, tasks["weight"], tasks["factor"], tasks["is_feedback"] = zip(*lessons, strict=True)
        keys = [label.key for label in labels]
        spelled = dict(zip(keys, labels, strict=True))
        for label in spelled.values():
            self.slot_for(label)
        tasks["label"] = list(map(self.slots.by_key.__getitem__, keys))
        return tasks, texts, spelled.values()

    def _score(self, texts: Sequence[str], how: int, rows: int) -> Scores:
        tasks = np.zeros(len(texts), bayes.TASK)
        tasks["score"] = how
        return self.run(texts, tasks, rows)

    def run(self, texts: Sequence[str], tasks: Records, rows: int) -> Scores:
        """Do a task for each prepared text. The scores have a row for each, or one that all reuse."""
        texts, values = self.reading.split(texts)
        numbers = self.gaussians.run_tasks(values, tasks, len(self.slots)) if values else _NO_NUMBERS
        reader, matrix = self.reading.scratch.reader_for(texts), np.zeros((rows, len(self.slots)))
        for first, packed in packs(texts):
            self.run_with_room(kernel.run_tasks, tasks, first, reader, packed, numbers, matrix)
        return Scores(tasks, matrix, self.slots.names)

    def run_with_room(self, work: Callable[..., int], *arguments: object) -> None:
        """Call `work(model, *arguments, start)`, which returns where it ran out of room, until that is -1."""
        start = 0
        while (start := work(self.model, *arguments, start)) >= 0:
            self._change_tables(with_room)

    def _change_tables(self, change: Callable[[Table], Table]) -> None:
        tables = {
            name: change(part) for name, part in self.model._asdict().items() if isinstance(part, Table)
        }
        self.model = self.model._replace(**tables)  # type: ignore[arg-type]

    def unsettle(self) -> None:
        self.model.counts.state["settled"] = False

    def slot_for(self, label: Label) -> int:
        slots = self.slots.by_key
        if label.key not in slots:
            slot = self.slots.add(label)
            if slot == len(self.model.counts.labels):
                self._change_tables(lambda table: with_labels(table, len(self.slots)))
            self.model.counts.labels["rank"][[slots[key] for key in sorted(slots)]] = range(len(slots))
            self.model.counts.labels["bias"][slot] = self._biases[label.key]
            self.unsettle()
        return slots[label.key]

    def list_or_drop(self, label: Label) -> None:
        if not any(self.size(label.key)):
            self.slots.free(label)
            self.labels.pop(label.key, None)
        elif self.labels.get(label.key) != label:
            self.slots.rename(label)
            self.labels[label.key] = label
