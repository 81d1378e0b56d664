"""Learns the rows of a training file, through the same learner as feedback but without the stream."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from typing import Literal

from streamnb.errors import InvalidInputError
from streamnb.fields import ROW_PREFIX
from streamnb.files.examples import Examples
from streamnb.model.gaussian import attach
from streamnb.schemas import Outcome
from streamnb.store.commands import now_ms
from streamnb.worker.learner import Learner
from streamnb.worker.pace import ROOM_PER_EXAMPLE, Pace
from streamnb.worker.pieces import Piece

_PAUSE = 0.002
_READ_AHEAD, _READING_SECONDS = 6_000_000, 0.2
"""About a turn's work. It is read between turns, so that a slow pipe holds up no other learner."""

_Row = tuple[int, Piece]
"""With its line."""
_Outcomes = list[Outcome | InvalidInputError]


def train(
    learner: Learner, examples: Iterable[Examples]
) -> Iterator[tuple[int, Outcome | Literal["forgotten"] | InvalidInputError]]:
    """Learn one file's examples. Yield each one's line and what became of it, once that is stored."""
    parts: Iterable[list[_Row]] = _in_parts(examples)
    learner.replica.sync()
    if most := learner.replica.counts.recipe.max_examples:
        # Learning the earlier rows would only push out the later ones, each time the file is learned.
        last: deque[_Row] = deque()
        for rows in parts:
            last += rows
            while len(last) > most:
                yield last.popleft()[0], "forgotten"
        parts = [list(last)]
    pace = Pace()
    for rows in parts:
        while rows:
            # Live feedback goes first, so that a long file never holds up a correction.
            learner.step()
            stored: _Outcomes = []
            learner.ledger.in_turn(partial(_learn_some, learner, pace, rows, stored))
            if not stored:
                time.sleep(_PAUSE)
            yield from zip([line for line, _ in rows[: len(stored)]], stored, strict=True)
            del rows[: len(stored)]
    learner.calibrate()
    learner.confirm(patiently=True)


def _in_parts(examples: Iterable[Examples]) -> Iterator[list[_Row]]:
    occurrences: dict[str, int] = {}

    def name(text: str | None, values: str | None) -> str:
        """Name a row by its text or values and its occurrence, so that a corrected file relabels."""
        content = text or (attach("", values) if values not in (None, "{}") else "")
        digest = blake2b(content.encode(), digest_size=12).hexdigest()
        occurrences[digest] = occurrence = occurrences.get(digest, 0) + 1
        return f"{ROW_PREFIX}{digest}:{occurrence}"

    rows: list[_Row] = []
    size, ends = 0, time.monotonic() + _READING_SECONDS
    for lines, texts, labels, weights, values in examples:
        rows += zip(lines, map(Piece, map(name, texts, values), texts, labels, values, weights), strict=True)
        size += sum(map(len, filter(None, texts + values))) + ROOM_PER_EXAMPLE * len(lines)
        if size >= _READ_AHEAD or time.monotonic() >= ends:
            yield rows
            rows, size, ends = [], 0, time.monotonic() + _READING_SECONDS
    yield rows


def _learn_some(learner: Learner, pace: Pace, rows: Sequence[_Row], stored: _Outcomes) -> None:
    """Learn from the first row on, and add what became of each to `stored`."""
    taken = 0
    with learner.chain(pace) as chain:
        while taken < len(rows) and chain.has_time:
            if taken and learner.ledger.has_feedback_after(chain.progress.cursor):
                break
            pieces = [piece for _, piece in rows[taken : taken + pace.count]]
            draft, now = chain.draft([piece.id for piece in pieces]), now_ms()
            outcomes: _Outcomes = []
            for piece in pieces:
                try:
                    outcomes.append(draft.apply(piece, now, chain.progress.next_order()).outcome)
                except InvalidInputError as error:
                    outcomes.append(error)
                if draft.is_full:
                    break
            chain.commit(draft, on_stored=partial(stored.extend, outcomes))
            taken += len(outcomes)
