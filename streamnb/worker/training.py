"""Learns the rows of a training file, through the same learner as feedback but without the stream."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import blake2b
from itertools import islice, repeat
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
_DIGEST = blake2b(digest_size=12)
_READ_AHEAD, _READING_SECONDS = 6_000_000, 0.2
"""About a turn's work. It is read between turns, so that a slow pipe holds up no other learner."""

_Row = tuple[int, Piece]
"""With its line."""
_Outcomes = list[Outcome | InvalidInputError]


def train(
    learner: Learner, examples: Iterable[Examples]
) -> Iterator[tuple[int, Outcome | Literal["forgotten"] | InvalidInputError]]:
    """Learn one file's examples. Yield each one's line and what became of it, once that is stored."""
    occurrences: dict[str, int] = {}
    parts: Iterable[Iterator[_Row]] = (_named(part, occurrences) for part in _in_parts(examples))
    learner.replica.sync()
    if most := learner.replica.counts.recipe.max_examples:
        # Learning the earlier rows would only push out the later ones, each time the file is learned.
        last: deque[_Row] = deque()
        for row in (row for rows in parts for row in rows):
            last.append(row)
            if len(last) > most:
                yield last.popleft()[0], "forgotten"
        parts = [iter(last)]
    pace = Pace()
    for rows in parts:
        waiting: list[_Row] = []
        while waiting or (waiting := list(islice(rows, 1))):
            # Live feedback goes first, so that a long file never holds up a correction.
            learner.step()
            stored: _Outcomes = []
            learner.ledger.in_turn(partial(_learn_some, learner, pace, waiting, rows, stored))
            if not stored:
                time.sleep(_PAUSE)
            yield from zip([line for line, _ in waiting], stored, strict=False)
            del waiting[: len(stored)]
    learner.calibrate()
    learner.confirm(patiently=True)


def _in_parts(examples: Iterable[Examples]) -> Iterator[list[Examples]]:
    part, size, ends = [], 0, time.monotonic() + _READING_SECONDS
    for some in examples:
        part.append(some)
        size += sum(map(len, filter(None, some.texts + some.values))) + ROOM_PER_EXAMPLE * len(some.lines)
        if size >= _READ_AHEAD or time.monotonic() >= ends:
            yield part
            part, size, ends = [], 0, time.monotonic() + _READING_SECONDS
    yield part


def _named(examples: Iterable[Examples], occurrences: dict[str, int]) -> Iterator[_Row]:
    """Name each row by its text or values and its occurrence, so that a corrected file relabels."""
    for some in examples:
        rows = zip(
            some.rows(), some.authors or repeat(None), some.conversations or repeat(None), strict=False
        )
        for (line, text, label, weight, values), author, conversation in rows:
            content = _DIGEST.copy()
            content.update((text or ("" if values in (None, "{}") else attach("", values))).encode())
            digest = content.hexdigest()
            occurrences[digest] = occurrence = occurrences.get(digest, 0) + 1
            name = f"{ROW_PREFIX}{digest}:{occurrence}"
            yield line, Piece(name, text, label, values, weight, author=author, conversation=conversation)


def _learn_some(
    learner: Learner, pace: Pace, waiting: list[_Row], more: Iterator[_Row], stored: _Outcomes
) -> None:
    """Learn the waiting rows, topping them up from `more`. Add what became of each to `stored`."""
    taken = 0
    with learner.chain(pace) as chain:
        while chain.has_time:
            waiting += islice(more, max(0, taken + pace.count - len(waiting)))
            pieces = [piece for _, piece in waiting[taken : taken + pace.count]]
            if not pieces or (taken and learner.ledger.has_feedback_after(chain.progress.cursor)):
                break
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
