"""Makes confidence mean what it says, from examples that are each left out of the counts in turn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.bayes import ANSWERED, CERTAIN, REMEMBERED
from streamnb.model.counts import Counts
from streamnb.model.leaving_out import leave_out
from streamnb.model.lessons import Lesson
from streamnb.model.metrics import wilson

SAMPLE = 3_000
"""How many examples a fit needs at most. More would slow it without changing it."""

SAMPLE_CHARACTERS = 1_000_000

_FEWEST_EXAMPLES = 30
_FEWEST_ANSWERS = 20
"""Fewer than this are all right by luck too often for a threshold to rest on them."""
_REFIT_SHARE = 0.2
_LOG_TEMPERATURES = np.linspace(-2.5, 2.5, 501)
_PULL_TO_ONE = 4


class HeldOut(NamedTuple):
    """Raw scores that a model gave to examples that it had not learned, and their true slots."""

    scores: NDArray[np.float64]
    truths: NDArray[np.intp]

    def probabilities(self, temperature: float) -> NDArray[np.float64]:
        odds = np.exp((self.scores - self.scores.max(axis=1, keepdims=True)) * temperature)
        shares: NDArray[np.float64] = odds / odds.sum(axis=1, keepdims=True)
        return shares

    def chance_of_truth(self, temperature: float) -> NDArray[np.float64]:
        return self.probabilities(temperature)[np.arange(len(self.truths)), self.truths]


class Threshold(NamedTuple):
    min_confidence: float
    coverage: float
    accuracy: float


def hold_out(counts: Counts, lessons: Sequence[Lesson]) -> tuple[HeldOut, int]:
    """Score each distinct text and label that the other texts can answer, and count those asked."""
    scores = leave_out(counts, lessons)
    distinct = np.unique(scores.tasks[["fingerprint", "label"]], return_index=True)[1]
    verdicts = scores.tasks["verdict"][distinct]
    answered = distinct[verdicts == ANSWERED]
    return HeldOut(scores.matrix[answered], scores.tasks["label"][answered]), int(
        (verdicts != REMEMBERED).sum()
    )


def is_due(changes: int, examples: int, temperature: float) -> bool:
    """Say whether this many changes since the last fit call for another."""
    if examples < _FEWEST_EXAMPLES:
        return temperature != 1
    return changes >= max(_FEWEST_EXAMPLES, _REFIT_SHARE * examples)


def fit_temperature(counts: Counts, sample: Sequence[Lesson]) -> float:
    """Return the temperature with the least log loss on a random sample of the examples."""
    affordable = np.cumsum([len(lesson.text) for lesson in sample]) <= SAMPLE_CHARACTERS
    held, _ = hold_out(counts, sample[: max(_FEWEST_EXAMPLES, int(affordable.sum()))])
    return best_temperature(held) or (counts.temperature if len(sample) == SAMPLE else 1)


def best_temperature(held: HeldOut) -> float | None:
    """Return None if there are too few examples to tell."""
    # A label's only example cannot be got right without itself, at any temperature.
    possible = np.isfinite(held.scores[np.arange(len(held.truths)), held.truths])
    held = HeldOut(held.scores[possible], held.truths[possible])
    if len(held.truths) < _FEWEST_EXAMPLES:
        return None

    def loss(step: int) -> float:
        # The pull keeps a small sample with no mistakes from asking for certainty.
        chances = held.chance_of_truth(np.exp(_LOG_TEMPERATURES[step]))
        return float(_PULL_TO_ONE * _LOG_TEMPERATURES[step] ** 2 - np.log(chances + 1e-300).sum())

    low, high = 0, len(_LOG_TEMPERATURES) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if loss(middle) < loss(middle + 1) else (middle + 1, high)
    return round(float(np.exp(_LOG_TEMPERATURES[low])), 4)


def threshold_for(held: HeldOut, temperature: float, goal: float, examples: int) -> Threshold | None:
    """Return the lowest confidence above which the answers are right as often as `goal`, if there is one.

    The goal must hold one standard error below what was seen, or it would be missed half the time.
    """
    if not len(held.truths):
        return None
    probabilities = held.probabilities(temperature)
    order = np.argsort(-probabilities.max(axis=1))
    confidences = np.round(probabilities.max(axis=1)[order] * CERTAIN) / CERTAIN
    right = np.cumsum(probabilities.argmax(axis=1)[order] == held.truths[order])
    for last in np.flatnonzero(np.diff(confidences, append=-1))[::-1].tolist():
        if last + 1 >= _FEWEST_ANSWERS and wilson(int(right[last]), last + 1, z=1)[0] >= goal:
            lowest = float(confidences[last]) if last + 1 < len(right) else 0.0
            return Threshold(lowest, (last + 1) / examples, int(right[last]) / (last + 1))
    return None
