"""Scores the examples of a model as if it had not learned them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from streamnb.model import bayes
from streamnb.model.counts import Counts
from streamnb.model.lessons import Lesson
from streamnb.model.scores import Scores


def leave_out(counts: Counts, lessons: Sequence[Lesson]) -> Scores:
    """Give each learned lesson the raw scores that it would get if no copy of its text were learned.

    One that has a copy outside these lessons gets the verdict REMEMBERED instead.
    """
    copies = defaultdict(list)
    for place, fingerprint in enumerate(counts.fingerprints([lesson.text for lesson in lessons]).tolist()):
        copies[fingerprint].append(place)
    steps: list[Lesson] = []
    scored_at = np.empty(len(lessons), np.intp)
    for places in copies.values():
        steps += [lessons[place].undone() for place in places]
        scored_at[places] = len(steps)
        steps += [lessons[place] for place in places]
    tasks, texts, _ = counts.tasks_for(steps)
    tasks["score"][scored_at] = bayes.RAW
    # One example could tip a label's alpha to and fro, at the cost of all its weights each time.
    counts.score([""])
    counts.model.settings["hold_alpha"] = True
    try:
        scores = counts.run(texts, tasks, len(tasks))
    finally:
        counts.model.settings["hold_alpha"] = False
    own_tasks = tasks[scored_at]
    own_tasks["label"] = [counts.slots.by_key[lesson.label.key] for lesson in lessons]
    return Scores(own_tasks, scores.matrix[scored_at], scores.names)
