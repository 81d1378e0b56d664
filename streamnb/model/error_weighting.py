"""Makes the examples that the model gets wrong count for more."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from streamnb.config import Recipe
from streamnb.model.calibration import HeldOut
from streamnb.model.counts import Counts
from streamnb.model.folds import scores_by_key
from streamnb.model.lessons import PLAIN_FACTOR, Lesson

_PASSES = 3
_LEARNING = {"alpha": 512, "scale_alpha": False, "prior_weight": 0, "bias": {}}
_SHARPNESS = 2
_ROUNDS = 100
_LARGEST_FACTOR = 64


def weigh_by_error(recipe: Recipe, lessons: Sequence[Lesson]) -> list[Lesson]:
    """Give each lesson a factor that is larger the more the others get it wrong, and the rarer its label.

    The factors average to the plain one, which later feedback gets.
    """
    counts = Counts(recipe.changed(_LEARNING))
    sizes = Counter(lesson.label.key for lesson in lessons)
    rarity = {key: ((len(lessons) / len(sizes) + 5) / (size + 5)) ** 0.75 for key, size in sizes.items()}
    weighted, sums = list(lessons), np.zeros(len(lessons))
    size = math.ceil(len(lessons) / _ROUNDS)
    for done, start in product(range(_PASSES), range(0, len(lessons), size)):
        some = slice(start, start + size)
        if done:
            counts.learn([lesson.undone() for lesson in weighted[some]])
        sums[some] += _errors(counts, lessons[some]) * [rarity[lesson.label.key] for lesson in lessons[some]]
        weighted[some] = _with_factors(lessons[some], sums[some] / (done + 1))
        counts.learn(weighted[some])
    return _with_factors(lessons, sums / max(sums.mean(), 1e-9))


def _errors(counts: Counts, lessons: Sequence[Lesson]) -> NDArray[np.float64]:
    keys = sorted({*counts.slots.by_key, *(lesson.label.key for lesson in lessons)})
    scores, answered = scores_by_key(counts, [lesson.text for lesson in lessons], keys)
    truths = np.searchsorted(keys, [lesson.label.key for lesson in lessons])
    errors = np.ones(len(lessons))
    errors[answered] -= HeldOut(scores[answered], truths[answered]).chance_of_truth(_SHARPNESS)
    return errors


def _with_factors(lessons: Sequence[Lesson], factors: NDArray[np.float64]) -> list[Lesson]:
    parts = np.clip(np.round(factors * PLAIN_FACTOR), 1, _LARGEST_FACTOR * PLAIN_FACTOR).astype(int)
    return [lesson._replace(factor=factor) for lesson, factor in zip(lessons, parts.tolist(), strict=True)]
