"""Ranks features by what they say about the label, from a plain count of the examples."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.config import Recipe
from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.model.lessons import Lesson
from streamnb.model.listing import counts_of

Numbers = NDArray[np.float64]

_TEXTS_AT_ONCE = 2_000
_UNADJUSTED = {"length_weighting": False, "lexicon": False, "remember": False, "selected": (), "rules": ()}


class Tally(NamedTuple):
    """A sparse table: entry i says that `labels[label[i]]` has `amount[i]` of `names[feature[i]]`."""

    names: list[str]
    """In alphabetical order."""
    labels: list[Label]
    examples: Numbers
    """By label."""
    feature: NDArray[np.intp]
    label: NDArray[np.intp]
    amount: Numbers

    def sum_by_feature(self, amounts: Numbers) -> Numbers:
        return np.bincount(self.feature, amounts, len(self.names)).astype(float)


class Word(NamedTuple):
    label: str
    feature: str
    occurrences: int
    elsewhere: int
    """Its occurrences under all the other labels."""
    ratio: float


class Ranked(NamedTuple):
    feature: str
    score: float
    examples: int


def tally(recipe: Recipe, lessons: Sequence[Lesson]) -> Tally:
    """Count the features that a recipe could serve with. Weights count, and nothing else adjusts."""
    counts = Counts(recipe.changed(_UNADJUSTED))
    counts.learn(lessons)
    labels, keywords, texts = sorted(counts.labels.values()), set(counts.reading.listed), defaultdict(list)
    for lesson in lessons:
        texts[lesson.label.key].append(lesson.text)
    entries: list[tuple[str, int, int]] = []
    for place, label in enumerate(labels):
        own: dict[str, str] = {}
        for start in range(0, len(texts[label.key]), _TEXTS_AT_ONCE):
            listed = counts_of(counts, label.key, texts[label.key][start : start + _TEXTS_AT_ONCE])
            own.update(zip(listed[::2], listed[1::2], strict=True))
        entries += [(name, place, int(own[name])) for name in (own.keys() & keywords if keywords else own)]
    numbers = {name: number for number, name in enumerate(sorted({name for name, _, _ in entries}))}
    numbered = [(numbers[name], place, count) for name, place, count in entries]
    feature, label_places, count = np.array(numbered, np.intp).reshape(-1, 3).T
    examples = np.array([counts.size(label.key).examples for label in labels], float)
    return Tally(list(numbers), labels, examples, feature, label_places, count.astype(float))


def telling_words(
    table: Tally, label: Label, wanted: NDArray[np.bool_], lowest: float, highest: float
) -> Iterator[Word]:
    """Yield the wanted features whose ratio for a label is within bounds.

    The highest ratio comes first, unless only `highest` bounds them.
    """
    own = table.sum_by_feature(table.amount * (table.label == table.labels.index(label)))
    elsewhere = table.sum_by_feature(table.amount) - own
    ratios = (own + 1) / (elsewhere + 1)
    kept = np.flatnonzero(wanted & (lowest <= ratios) & (ratios <= highest))
    direction = 1 if highest < np.inf and not lowest else -1
    for at in kept[np.lexsort((-(own + elsewhere)[kept], direction * ratios[kept]))].tolist():
        yield Word(label.name, table.names[at], int(own[at]), int(elsewhere[at]), ratios.item(at))


def rank(recipe: Recipe, lessons: Sequence[Lesson], method: str) -> list[Ranked]:
    """Return every feature, best first. Between equal scores, the commoner feature wins."""
    table = tally(recipe.changed({"selected": (), "counting": "set"}), lessons)
    having = table.sum_by_feature(table.amount)
    # Rounded, so that scores that are equal on paper are ordered by the rule and not by rounding.
    scores = METHODS[method](table, having).round(10) + 0.0
    ranked = map(Ranked, table.names, scores.tolist(), having.astype(int).tolist())
    kept = (one for one in ranked if one.examples >= recipe.min_count)
    return sorted(kept, key=lambda one: (-one.score, -one.examples, one.feature))


def _mutual_information(table: Tally, having: Numbers) -> Numbers:
    """The highest, over the labels, of ln P(feature | label) / P(feature)."""
    likeliest = np.zeros(len(having))
    np.maximum.at(likeliest, table.feature, table.amount / table.examples[table.label])
    lift: Numbers = np.log(likeliest * table.examples.sum() / having)
    return lift


def _information_gain(table: Tally, having: Numbers) -> Numbers:
    """How much knowing whether the feature is present lowers the entropy of the label."""
    everything, size = table.examples.sum(), table.examples[table.label]
    # A label that never has the feature adds nothing, so only the table's entries are summed.
    within = table.sum_by_feature(_x_log_x(table.amount) + _x_log_x(size - table.amount) - _x_log_x(size))
    overall = _x_log_x(having) + _x_log_x(everything - having) - _x_log_x(everything)
    gain: Numbers = (within - overall) / everything
    return gain


def _chi_squared(table: Tally, having: Numbers) -> Numbers:
    """Pearson's statistic for the table of presence against label."""
    everything = table.examples.sum()
    scatter = table.sum_by_feature(table.amount**2 / table.examples[table.label]) - having**2 / everything
    lacking = everything - having
    return np.where(lacking > 0, everything**2 * scatter / (having * np.maximum(lacking, 1)), 0)


def _x_log_x(x: Any) -> Numbers:
    product: Numbers = x * np.log(np.maximum(x, 1))
    return product


METHODS: dict[str, Callable[[Tally, Numbers], Numbers]] = {
    "chi2": _chi_squared,
    "ig": _information_gain,
    "mi": _mutual_information,
    "df": lambda _table, having: having,
}
