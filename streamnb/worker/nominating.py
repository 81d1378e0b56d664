"""Chooses which answered messages go to the review queues."""

import math
import time
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from streamnb.config import Recipe
from streamnb.model.alphabet import has_tokens
from streamnb.model.likeness import bands
from streamnb.store.review import ReviewQueues
from streamnb.worker.answers import Answered

_INTERVAL = 0.25
"""Seconds between offers. Choosing from many batches at once keeps the cost per message tiny."""
_FRESHNESS = 3_600
"""A message this many seconds newer is e times as likely to be reviewed."""
_UNSURE_AT_ONCE, _UNSURE_WHEN_QUIET = 25, 200
_QUIET = 5_000
_BATCHES_AT_ONCE = 16
_UNSURE_SHORTLIST = 1_000
_MOST_REMEMBERED = 20_000
_SMALLEST_MARGIN = 0.001


_Nominee = tuple[float, str, str, str]
"""A message's priority, id, text and values."""


class _Messages:
    """The columns of several batches."""

    def __init__(self) -> None:
        self.entries: list[str] = []
        self.own_ids: list[str | None] = []
        self.texts: list[str] = []
        self.values: list[str | None] = []
        self.margins: list[NDArray[np.float64]] = []

    def add(self, batch: Answered) -> None:
        absent = [None] * len(batch.texts)
        self.entries += batch.answers.entries
        self.own_ids += batch.answers.own_ids or absent
        self.texts += batch.texts
        self.values += batch.values or absent
        self.margins.append(batch.scores.margins())


class _Shortlist:
    """The messages of highest priority so far. The floor rises as it fills, so most cost nothing."""

    def __init__(self, size: int, floor: float) -> None:
        self._size, self._floor = size, floor
        self._messages: list[_Nominee] = []

    def add(self, messages: _Messages, priorities: NDArray[np.float64]) -> None:
        rows = np.flatnonzero(priorities > self._floor)
        if len(rows) > self._size:
            rows = rows[np.argpartition(priorities[rows], -self._size)[-self._size :]]
            self._floor = priorities[rows].min()
        for row, priority in zip(rows.tolist(), priorities[rows].tolist(), strict=True):
            message_id = messages.own_ids[row] or messages.entries[row]
            self._messages.append((priority, message_id, messages.texts[row], messages.values[row] or ""))
        if len(self._messages) > 2 * self._size:
            self._messages = sorted(self._messages, reverse=True)[: self._size]
            self._floor = self._messages[-1][0]

    def best(self) -> list[_Nominee]:
        """Return those that have something to label, highest first."""
        return [
            message
            for message in sorted(self._messages, reverse=True)[: self._size]
            if has_tokens(message[2]) or message[3]
        ]


class Nominator:
    def __init__(self, queues: ReviewQueues) -> None:
        self._queues = queues
        self._offered: set[int] = set()
        self._chance = np.random.default_rng()
        self._unranked = _Messages()
        self._next_offer = self._now = self._audit_share = 0.0
        self._size = self._seen = 0
        self._audit = self._unsure = _Shortlist(0, math.inf)

    @property
    def is_holding(self) -> bool:
        return self._seen > 0

    @property
    def is_due(self) -> bool:
        return self.is_holding and time.monotonic() >= self._next_offer

    def add(self, batch: Answered, recipe: Recipe) -> None:
        if not (recipe.review_size and batch.texts):
            return
        if not self.is_holding:
            self._size, self._now = recipe.review_size, time.time() / _FRESHNESS
            floors = self._queues.floors(self._size)
            self._audit = _Shortlist(self._size, floors["audit"])
            self._unsure = _Shortlist(_UNSURE_SHORTLIST, floors["unsure"])
        self._seen, self._audit_share = self._seen + len(batch.texts), recipe.audit_share
        self._unranked.add(batch)
        if len(self._unranked.margins) >= _BATCHES_AT_ONCE:
            self._rank()

    def offer(self) -> None:
        """Offer the best of the messages added since last time. Each goes to one queue at most."""
        seen, self._seen, self._next_offer = self._seen, 0, time.monotonic() + _INTERVAL
        if not seen:
            return
        self._rank()
        audit = {message_id: priority for priority, message_id, *_ in self._audit.best()}
        doubted = (
            one for one in self._unsure.best() if one[1] not in audit and self._is_fresh(one[2] + one[3])
        )
        wanted = _UNSURE_WHEN_QUIET if seen <= _QUIET else _UNSURE_AT_ONCE
        unsure = [
            (priority, message_id, bands(text, values))
            for priority, message_id, text, values in islice(doubted, wanted)
        ]
        if audit or unsure:
            self._queues.offer(self._size, [(priority, name) for name, priority in audit.items()], unsure)

    def _rank(self) -> None:
        messages, self._unranked = self._unranked, _Messages()
        if count := len(messages.texts):
            # Gumbel noise for a share of the messages. The highest are a random sample that takes no
            # notice of the text or the answer.
            is_eligible = self._chance.random(count) < self._audit_share
            luck = self._now - np.log(self._chance.standard_exponential(count))
            self._audit.add(messages, np.where(is_eligible, luck, -np.inf))
            self._unsure.add(
                messages, self._now - np.log(np.concatenate(messages.margins) + _SMALLEST_MARGIN)
            )

    def _is_fresh(self, text: str) -> bool:
        """Say no to a text that was offered lately, so that a flood of it does not crowd out the rest."""
        if len(self._offered) >= _MOST_REMEMBERED:
            self._offered.clear()
        is_fresh = hash(text) not in self._offered
        self._offered.add(hash(text))
        return is_fresh
