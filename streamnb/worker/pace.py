"""Sizes commits. Large ones write each common count fewer times, but Redis serves nobody else meanwhile."""

FIRST_ROOM = 64_000
"""About 15 ms of Redis's time. Room is in characters of text."""
ROOM_PER_EXAMPLE = 80
"""What an example costs beside its text."""

_MOST_ROOM = 400_000
_TARGET_BYTES = 1_600_000
"""A commit of this size takes Redis about 40 ms."""
_GROWTH = 4


class Pace:
    def __init__(self) -> None:
        self.room = FIRST_ROOM
        self._room_per_piece = FIRST_ROOM / 32

    @property
    def count(self) -> int:
        """How many pieces to read. Long texts fill a commit early, and reading far past that is wasted."""
        return int(self.room / self._room_per_piece) + 1

    def start(self) -> None:
        """Begin with a small commit, as messages may be waiting."""
        self.room = FIRST_ROOM

    def drafted(self, pieces: int, filled: int) -> None:
        least = max(ROOM_PER_EXAMPLE, self._room_per_piece / _GROWTH)
        self._room_per_piece = max(least, filled / max(1, pieces))

    def committed(self, filled: int, size: int) -> None:
        """Take note that a draft which filled this much room came to `size` bytes."""
        fitting = filled * _TARGET_BYTES // size
        self.room = max(FIRST_ROOM, min(fitting, _GROWTH * self.room, _MOST_ROOM))
