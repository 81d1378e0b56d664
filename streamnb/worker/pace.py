"""Sizes commits. Large ones write each common count fewer times, but Redis serves nobody else meanwhile."""

import time

FIRST_ROOM = 64_000
"""About 15 ms of Redis's time. Room is in characters of text."""
ROOM_PER_EXAMPLE = 80
"""What an example costs beside its text."""

_MOST_ROOM = 400_000
MOST_PIECES = _MOST_ROOM // ROOM_PER_EXAMPLE + 1
_TARGET_BYTES = 1_600_000
"""A commit of this size takes Redis about 40 ms."""
_LONGEST_SECONDS = 0.25
"""With NLTK or many labels, the learner is the slow part. Messages wait for it, and the lease runs."""
_GROWTH = 4


class Pace:
    def __init__(self) -> None:
        self.room = FIRST_ROOM
        self._room_per_piece = FIRST_ROOM / 32
        self._began = time.perf_counter()

    @property
    def count(self) -> int:
        """How many pieces to read. Long texts fill a commit early, and reading far past that is wasted."""
        return int(self.room / self._room_per_piece) + 1

    def start(self) -> None:
        """Begin with a small commit, as messages may be waiting."""
        self.room, self._began = FIRST_ROOM, time.perf_counter()

    def drafted(self, pieces: int, filled: int) -> None:
        least = max(ROOM_PER_EXAMPLE, self._room_per_piece / _GROWTH)
        self._room_per_piece = max(least, filled / max(1, pieces))

    def committed(self, filled: int, size: int) -> None:
        """Take note that a draft which filled this much room came to `size` bytes."""
        began, self._began = self._began, time.perf_counter()
        fitting = int(filled / max(size / _TARGET_BYTES, (self._began - began) / _LONGEST_SECONDS))
        self.room = max(FIRST_ROOM, min(fitting, _GROWTH * self.room, _MOST_ROOM))
