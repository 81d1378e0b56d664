"""A random sample of what a model with no ledger has learned, to calibrate it with."""

import random
from collections.abc import Sequence

from streamnb.model import calibration
from streamnb.model.counts import Counts
from streamnb.model.lessons import Lesson


class Sample:
    def __init__(self) -> None:
        self._lessons: list[Lesson] = []
        self._chance = random.Random(0)
        self._held = self._unfitted = 0

    def add(self, lessons: Sequence[Lesson]) -> None:
        free, draw = calibration.SAMPLE - len(self._lessons), self._chance.random
        self._lessons += lessons[:free]
        for held, lesson in enumerate(lessons[free:], self._held + free + 1):
            if (place := draw() * held) < calibration.SAMPLE:
                self._lessons[int(place)] = lesson
        self._held += len(lessons)
        self._unfitted += len(lessons)

    def remove(self, lesson: Lesson) -> None:
        self._held -= 1
        self._unfitted += 1
        if lesson in self._lessons:
            self._lessons.remove(lesson)

    def calibrate(self, counts: Counts) -> bool:
        """Fit the temperature if that is due, and return whether it was."""
        is_due = counts.recipe.refits and calibration.is_due(self._unfitted, self._held, counts.temperature)
        if is_due:
            shuffled = self._chance.sample(self._lessons, len(self._lessons))
            counts.temperature, self._unfitted = calibration.fit_temperature(counts, shuffled), 0
        return is_due
