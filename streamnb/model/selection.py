"""Judges a model whose features were selected from its own examples.

Leaving an example out of the counts is not enough then, because it helped to choose the features.
"""

from collections.abc import Sequence

import numpy as np

from streamnb.config import Recipe
from streamnb.model.calibration import HeldOut
from streamnb.model.counts import Counts
from streamnb.model.folds import FOLDS, folds_of, scores_by_key
from streamnb.model.lessons import Lesson
from streamnb.model.ranking import rank


def hold_out(recipe: Recipe, lessons: Sequence[Lesson], enough: int) -> tuple[HeldOut, int]:
    """Score folds with features that the other folds select, and count the examples asked."""
    keys, folds = sorted({lesson.label.key for lesson in lessons}), folds_of(lessons).tolist()
    scores, truths, asked = [np.zeros((0, len(keys)))], [np.zeros(0, np.intp)], 0
    for fold in range(FOLDS):
        rest = [lesson for lesson, place in zip(lessons, folds, strict=True) if place != fold]
        own = list(
            {one[:2]: one for one, place in zip(lessons, folds, strict=True) if place == fold}.values()
        )
        if asked >= enough or not (own and rest):
            continue
        best = rank(recipe, rest, recipe.selected_by or "chi2")[: len(recipe.selected)]
        counts = Counts(recipe.changed({"selected": [one.feature for one in best]}))
        counts.learn(rest)
        found, answered = scores_by_key(counts, [lesson.text for lesson in own], keys)
        scores.append(found[answered])
        truths.append(np.searchsorted(keys, [lesson.label.key for lesson in own])[answered])
        asked += len(own)
    return HeldOut(np.concatenate(scores), np.concatenate(truths)), asked
