"""A worker's part in the bot: leaving cues, taking turns, and waking the courier."""

import time
from contextlib import suppress

from streamnb.bot.courier import Courier
from streamnb.bot.cueing import Cueing
from streamnb.bot.turns import Pausing, Turns
from streamnb.errors import StreamnbError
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
        self._turns = Turns(connection, replica, self._deliver)
        self._cueing: Cueing | None = None
        self._cued, self._batches, self._next_turn = 0, 0, 0.0
        self._turn: Pausing[bool] | None = None

    @property
    def is_in_turn(self) -> bool:
        return self._turn is not None or self._turns.is_holding

    def cues(self, answered: Answered) -> Cues | None:
        recipe, answers = self._replica.counts.recipe, answered.answers
        if not (recipe.bot_rules or (recipe.mood and "conversation" in answered.columns)):
            return None
        if self._cueing is None or self._cueing.recipe is not recipe:
            self._cueing = Cueing(recipe, is_the_models=True)
        if cues := self._cueing.cues(answers.entries, answers.labels, answered.columns, answered.scores):
            self._cued, self.has_just_cued = self._cued + len(answers.entries), True
            self._turns.addresses.remember(cues.entries, answered.columns)
        return cues

    def act(self) -> bool:
        """Take a whole turn, after any that is under way, and return whether there was anything to take."""
        has_acted = self._end_turn()
        self._begin(holds=False)
        return self._end_turn() or has_acted

    def act_a_little(self) -> None:
        """Take a turn in steps, so that the worker goes on answering while Redis does its part."""
        self._batches += 1
        if not self._turn and (self._cued >= _CUES_PER_TURN or time.monotonic() >= self._next_turn):
            self._begin(holds=True)
        if self._turn and self._batches >= _BATCHES_PER_STEP:
            self._step(self._turn)

    def finish(self, *, thoroughly: bool) -> None:
        with suppress(StreamnbError):  # The cues are then still there, for another worker.
            if self.is_in_turn:
                self.act()
        self._courier.finish(thoroughly=thoroughly)

    def look_for_retries(self) -> None:
        keys = Keys(self._replica.model)
        copies, webhooks = self._connection.run(
            *(("EXISTS", keys.outbox(name)) for name in (COPIES, WEBHOOKS))
        )
        self._courier.wake(copies=copies, webhooks=webhooks)

    def _begin(self, *, holds: bool) -> None:
        self._cued, self._next_turn = 0, time.monotonic() + _LONGEST_DELAY
        self._turn = self._turns.take(holds=holds)

    def _end_turn(self) -> bool:
        has_acted = False
        while self._turn:
            has_acted = self._step(self._turn)
        return has_acted

    def _step(self, turn: Pausing[bool]) -> bool:
        """Go on to the turn's next pause, or else end it, and return whether it has acted."""
        self._turn, self._batches = None, 0
        try:
            next(turn)
        except StopIteration as done:
            return bool(done.value)
        self._turn = turn
        return False

    def _deliver(self, deeds: Deeds) -> None:
        self._courier.wake(copies=bool(deeds.copies), webhooks=bool(deeds.webhooks))
