"""Chooses which answered messages go to the review queues."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

import numpy as np
from numpy.typing import NDArray

from streamnb.config import Recipe
from streamnb.model.alphabet import has_tokens
from streamnb.model.likeness import bands
from streamnb.store.review import ReviewQueues
from streamnb.worker.answers import Answered

Priorities = NDArray[np.float64]

_INTERVAL = 0.25
"""Seconds between offers. Choosing from many batches at once keeps the cost per message tiny."""
_FRESHNESS = 3_600
"""A message this many seconds newer is e times as likely to be reviewed."""
_UNSURE_AT_ONCE, _UNSURE_WHILE_FILLING = 25, 200
_LOOKS_PER_OFFER = 20
_MOST_REMEMBERED = 20_000
_SMALLEST_MARGIN = 0.001


class Nominator:
    def __init__(self, queues: ReviewQueues) -> None:
        self._queues = queues
        self._batches: list[Answered] = []
        self._offered: set[int] = set()
        self._chance = np.random.default_rng()
        self._next_offer = 0.0

    @property
    def is_holding(self) -> bool:
        return bool(self._batches)

    @property
    def is_due(self) -> bool:
        return self.is_holding and time.monotonic() >= self._next_offer

    def add(self, batch: Answered) -> None:
        self._batches.append(batch)

    def offer(self, recipe: Recipe) -> None:
        """Offer the best of the messages added since last time. Each goes to one queue at most."""
        batches, self._batches, self._next_offer = self._batches, [], time.monotonic() + _INTERVAL
        if not (batches and recipe.review_size):
            return
        floors, now = self._queues.floors(recipe.review_size), time.time() / _FRESHNESS
        margins = np.concatenate([batch.scores.margins() for batch in batches])

        # The highest of these are a random sample that takes no notice of the text or the answer.
        luck = np.full(len(margins), -np.inf)
        eligible = np.flatnonzero(self._chance.random(len(margins)) < recipe.audit_share)
        luck[eligible] = now + self._chance.gumbel(size=len(eligible))
        lucky = _best(luck, floors["audit"], recipe.review_size)
        audit = [(priority, message_id) for priority, message_id, _ in _messages(batches, luck, lucky)]

        doubt = now - np.log(margins + _SMALLEST_MARGIN)
        doubt[lucky] = -np.inf
        wanted = (
            _UNSURE_AT_ONCE
            if np.isfinite(floors["unsure"]) or len(margins) > 20_000
            else _UNSURE_WHILE_FILLING
        )
        doubted = _messages(batches, doubt, _best(doubt, floors["unsure"], _LOOKS_PER_OFFER * wanted))
        fresh = islice((message for message in doubted if self._is_fresh(message[2])), wanted)
        unsure = [(priority, message_id, bands(text)) for priority, message_id, text in fresh]
        if audit or unsure:
            self._queues.offer(recipe.review_size, audit, unsure)

    def _is_fresh(self, text: str) -> bool:
        """Say no to a text that was offered lately, so that a flood of it does not crowd out the rest."""
        if len(self._offered) >= _MOST_REMEMBERED:
            self._offered.clear()
        is_fresh = hash(text) not in self._offered
        self._offered.add(hash(text))
        return is_fresh


def _best(priorities: Priorities, floor: float, count: int) -> NDArray[np.intp]:
    above = np.flatnonzero(priorities > floor)
    if len(above) > count:
        above = above[np.argpartition(-priorities[above], count)[:count]]
    return above[np.argsort(-priorities[above])]


def _messages(
    batches: Sequence[Answered], priorities: Priorities, places: NDArray[np.intp]
) -> Iterator[tuple[float, str, str]]:
    """Yield the priority, id and text at each place, unless there is nothing in the text to label."""
    starts = list(accumulate((len(batch.texts) for batch in batches), initial=0))
    for place in places.tolist():
        number = bisect_right(starts, place) - 1
        (answers, texts, _), row = batches[number], place - starts[number]
        if has_tokens(texts[row]):
            own_id = answers.own_ids[row] if answers.own_ids else None
            yield priorities.item(place), own_id or answers.entries[row], texts[row]
