"""Takes the bot one commit further."""

from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

from streamnb.bot.addresses import Addresses
from streamnb.bot.deeds import deeds_for
from streamnb.bot.fold import Fold
from streamnb.fields import FIRST_SENT, MESSAGE_FIELDS
from streamnb.store import cues
from streamnb.store.commands import Plan
from streamnb.store.connection import Connection
from streamnb.store.keys import Keys
from streamnb.store.models import new_token
from streamnb.store.replica import Replica
from streamnb.store.talks import Talks, read_talks

T = TypeVar("T")
Pausing = Generator[None, None, T]
"""Work that pauses wherever it would wait for Redis."""

_SENT_ON = (*MESSAGE_FIELDS, FIRST_SENT, "via")


class _Held(NamedTuple):
    commit: cues.Commit
    deeds: cues.Deeds


class Turns:
    def __init__(
        self, connection: Connection, replica: Replica, on_stored: Callable[[cues.Deeds], None]
    ) -> None:
        self._connection, self._replica, self._on_stored = connection, replica, on_stored
        self._keys, self._token = Keys(replica.model), new_token()
        self.addresses = Addresses(self._keys)
        self._head = ""
        """That of its last commit. `forget` replaces it, so until it moves, no message has been erased."""
        self._held: _Held | None = None

    @property
    def is_holding(self) -> bool:
        return self._held is not None

    def take(self, *, holds: bool) -> Pausing[bool]:
        """Return False if there was nothing to take, or it is another worker's turn.

        If it `holds` its commit, Redis stores that while the next turn is spelled out, and neither waits.
        """
        held, self._held = self._held, None
        before = held.commit if held else None
        turn = yield from self._perform(cues.read_turn(self._keys, self._token, before))
        if turn and turn.head != self._head:
            self.addresses.clear()
            self._head = turn.head
            if held:
                return True  # It would lose, and its cues have to be read again.
        if turn:
            held = yield from self._work_out(turn, held)
        if turn and holds:
            self._held = held
        elif held:
            yield from self._finish(
                held, self._connection.start(held.commit.command(self._keys, is_last=True))
            )
        return bool(turn or held)

    def _work_out(self, turn: cues.Turn, held: _Held | None) -> Pausing[_Held | None]:
        """Store what was held, and return the commit that follows it, unless it has lost."""
        self._replica.sync(turn.model_head)  # The cues may be for rules that were set a moment ago.
        recipe, version = self._replica.counts.recipe, self._replica.version
        fold = Fold(recipe, turn.records, turn.edits)
        stored = yield from self._perform(read_talks(self._keys, fold.talk_keys))
        if held:
            stored = list(map(held.commit.talks.get, fold.talk_keys, stored))
        talks = Talks(fold.talk_keys, stored, recipe)
        events = fold.run(talks, turn.now)
        entries = {event.entry for event in events if event.is_sent_on}
        sent_on = yield from self._perform(cues.fetch_messages(self._keys, entries, _SENT_ON))
        addresses = yield from self._perform(self.addresses.of(events))

        storing = held and self._connection.start(held.commit.command(self._keys, is_last=False))
        deeds = deeds_for(events, addresses, sent_on, self._replica.model, version, turn.now)
        heads = held.commit.after if held else turn.head, new_token()
        commit = cues.Commit(*heads, turn.position, talks.by_key(), deeds.encode(turn.now), turn.now)
        if held and storing and not (yield from self._finish(held, storing)):
            return None
        return _Held(commit, deeds)

    def _finish(self, held: _Held, replies: Callable[[], list[int]]) -> Pausing[bool]:
        yield
        if is_stored := replies() == [1]:
            self._head = held.commit.after
            self._on_stored(held.deeds)
        return is_stored

    def _perform(self, plan: Plan[T]) -> Pausing[T]:
        try:
            commands = next(plan)
            while True:
                replies = self._connection.start(*commands)
                yield
                commands = plan.send(replies())
        except StopIteration as done:
            outcome: T = done.value
            return outcome
