"""Finds feedback that kills learners, in five deaths: a long turn, a short one, and three with it alone."""

from streamnb.store.records import Progress
from streamnb.worker.pace import MOST_PIECES

_DEATHS_ALONE = 3
_SHORT_TURN = 500
_IN_HAND = 2 * MOST_PIECES
"""A chain holds one commit while it reads for the next."""


class Suspicion:
    """That of one commit. What it notes in the progress is stored only if the learner survives."""

    def __init__(self, progress: Progress, deaths: int) -> None:
        self._progress = progress
        deaths_to_alone = 0 if progress.alone else 1 if progress.wary else 2
        self.is_poison = deaths >= deaths_to_alone + _DEATHS_ALONE
        if deaths and not progress.wary:
            progress.wary = _IN_HAND
        if deaths and deaths >= deaths_to_alone:
            progress.alone = _SHORT_TURN
        self.is_alone = progress.alone > 0
        self.is_wary = self.is_alone or progress.wary > 0
        """If so, a turn is one commit."""
        progress.alone -= self.is_alone

    def limit(self, count: int) -> int:
        """Return how many entries to read."""
        return 1 if self.is_alone else min(count, _SHORT_TURN) if self.is_wary else count

    def clear(self, entries: int, *, is_all: bool) -> None:
        """Take note that these did no harm, and whether they were all that waited."""
        self._progress.wary = 0 if is_all else max(0, self._progress.wary - entries)

    def end(self) -> None:
        self._progress.wary = self._progress.alone = 0
