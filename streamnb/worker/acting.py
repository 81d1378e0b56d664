"""A worker's part in the bot: leaving cues, taking turns, and waking the courier."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from streamnb.bot.courier import Courier
from streamnb.bot.cueing import Cueing
from streamnb.bot.turns import Turns
from streamnb.errors import StreamnbError
from streamnb.store.commands import Plan
from streamnb.store.connection import Connection
from streamnb.store.cues import Cues, Deeds
from streamnb.store.keys import Keys
from streamnb.store.outbox import COPIES, WEBHOOKS
from streamnb.store.replica import Replica
from streamnb.worker.answers import Answered

# Under a backlog, one turn for many batches costs far less than one for each.
_CUES_PER_TURN = 16_000
_LONGEST_DELAY = 0.1
_BATCHES_PER_STEP = 2


class Actor:
    def __init__(self, connection: Connection, replica: Replica) -> None:
        self.has_just_cued = False
        """Whether the last status is too old to show this worker's cues."""
        self._connection = connection
        self._replica = replica
        self._courier = Courier(connection, replica.model)
        self._turns = Turns(replica)
        self._cueing: Cueing | None = None
        self._cued, self._batches, self._next_turn = 0, 0, 0.0
        self._turn: tuple[Plan[Deeds | None], Callable[[], Any]] | None = None
        """A turn under way, and what gives the replies that it waits for."""

    @property
    def is_in_turn(self) -> bool:
        return self._turn is not None

    def cues(self, answered: Answered) -> Cues | None:
        recipe, answers = self._replica.counts.recipe, answered.answers
        if not (recipe.bot_rules or (recipe.mood and "conversation" in answered.columns)):
            return None
        if self._cueing is None or self._cueing.recipe is not recipe:
            self._cueing = Cueing(recipe, is_the_models=True)
        if cues := self._cueing.cues(answers.entries, answers.labels, answered.columns, answered.scores):
            self._cued, self.has_just_cued = self._cued + len(answers.entries), True
            self._turns.remember(answers.entries, answered.columns)
        return cues

    def act(self) -> bool:
        """Take a whole turn, and return whether there was anything to take."""
        self._turn = self._turn or self._begin()
        has_acted = False
        while self._turn:
            has_acted = self._step()
        return has_acted

    def act_a_little(self) -> None:
        """Take a turn in steps, so that the worker goes on answering while Redis does its part."""
        self._batches += 1
        if not self._turn and (self._cued >= _CUES_PER_TURN or time.monotonic() >= self._next_turn):
            self._turn = self._begin()
        if self._batches >= _BATCHES_PER_STEP:
            self._step()

    def finish(self, *, thoroughly: bool) -> None:
        with suppress(StreamnbError):  # The cues are then still there, for another worker.
            while self._turn:
                self._step()
        self._courier.finish(thoroughly=thoroughly)

    def look_for_retries(self) -> None:
        keys = Keys(self._replica.model)
        copies, webhooks = self._connection.run(
            *(("EXISTS", keys.outbox(name)) for name in (COPIES, WEBHOOKS))
        )
        self._courier.wake(copies=copies, webhooks=webhooks)

    def _begin(self) -> tuple[Plan[Deeds | None], Callable[[], None]]:
        self._cued, self._next_turn = 0, time.monotonic() + _LONGEST_DELAY
        return self._turns.take(), lambda: None

    def _step(self) -> bool:
        """Send the turn's next commands, or else end it, and return whether it has acted."""
        turn, self._turn, self._batches = self._turn, None, 0
        if turn is None:
            return False
        plan, replies = turn
        try:
            self._turn = plan, self._connection.start(*plan.send(replies()))
        except StopIteration as done:
            if deeds := done.value:
                self._courier.wake(copies=bool(deeds.copies), webhooks=bool(deeds.webhooks))
            return deeds is not None
        return False
