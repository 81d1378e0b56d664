"""Cut text into numbered lines."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import compress

from streamnb.files.source import MAX_RECORD_CHARS, Pieces, Source

Line = tuple[int, str]
"""A line's number, and its text without the line break."""


class Lines:
    """Each loop over them goes on where the last one stopped."""

    def __init__(self, source: Source, pieces: Pieces) -> None:
        self._arrivals = whole_lines(source, pieces)
        self.waiting = deque[Line]()
        """The lines that can be had without reading more."""

    def __iter__(self) -> Iterator[Line]:
        while True:
            while self.waiting:
                yield self.waiting.popleft()
            if not (arrived := next(self._arrivals, None)):
                return
            self.waiting.extend(zip(*arrived, strict=True))

    def put_back(self, lines: Sequence[Line]) -> None:
        self.waiting.extendleft(reversed(lines))

    def filled(self) -> Iterator[tuple[list[int], list[str]]]:
        """Yield the remaining lines that are not blank, as many as have arrived: numbers, then texts."""
        if self.waiting:
            yield from _filled(*zip(*self.waiting, strict=True))
        for numbers, texts in self._arrivals:
            yield from _filled(numbers, texts)


def whole_lines(source: Source, pieces: Pieces) -> Iterator[tuple[range, list[str]]]:
    """Yield the numbers and texts of the lines that each piece completes."""
    unfinished: list[str] = []
    size = number = 0
    for number, piece in pieces:
        *texts, rest = piece.split("\n")
        size += len(texts[0] if texts else rest)
        if size > MAX_RECORD_CHARS:
            raise source.too_long(number)
        if texts:
            texts[0], unfinished, size = "".join([*unfinished, texts[0]]), [], len(rest)
            yield range(number, number + len(texts)), texts
            number += len(texts)
        unfinished.append(rest)
    if size:
        yield range(number, number + 1), ["".join(unfinished)]


def _filled(numbers: Sequence[int], texts: Sequence[str]) -> Iterator[tuple[list[int], list[str]]]:
    stripped = list(map(str.strip, texts))
    if any(stripped):
        yield list(compress(numbers, stripped)), list(compress(texts, stripped))
