"""What cross-validation needs: folds, and scores that line up between models."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.model.bayes import REMEMBERED
from streamnb.model.counts import Counts
from streamnb.model.lessons import Lesson

FOLDS = 5


def folds_of(lessons: Sequence[Lesson]) -> NDArray[np.intp]:
    """Put copies of a text in one fold, or each would be scored by its twin."""
    first: dict[str, int] = {}
    return np.array(
        [first.setdefault(" ".join(lesson.text.casefold().split()), len(first)) % FOLDS for lesson in lessons]
    )


def scores_by_key(
    counts: Counts, texts: Sequence[str], keys: Sequence[str]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return raw scores with a column for each key, and which texts the model could answer."""
    scored = counts.raw_scores(texts)
    padded = np.pad(scored.matrix, ((0, 0), (0, 1)), constant_values=-np.inf)
    slots = [counts.slots.by_key.get(key, -1) for key in keys]
    return padded[:, slots], scored.tasks["verdict"] <= REMEMBERED
