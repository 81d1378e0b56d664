"""Takes the bot one commit further."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import compress, repeat
from typing import Any

from streamnb.bot.deeds import ADDRESS_FIELDS, Address, address_of, deeds_for
from streamnb.bot.fold import Event, Fold
from streamnb.fields import MESSAGE_FIELDS, Column
from streamnb.store import cues
from streamnb.store.commands import Plan
from streamnb.store.keys import Keys
from streamnb.store.models import new_token
from streamnb.store.replica import Replica
from streamnb.store.talks import Talks, read_talks

_BATCHES_REMEMBERED = 128


class Turns:
    def __init__(self, replica: Replica) -> None:
        self._replica, self._model, self._keys = replica, replica.model, Keys(replica.model)
        self._head = ""
        """That of its last commit. `forget` replaces it, so until it moves, no message has been erased."""
        self._recent: deque[tuple[Sequence[str], list[Column | None]]] = deque(maxlen=_BATCHES_REMEMBERED)

    def remember(self, entries: Sequence[str], columns: Mapping[str, Column]) -> None:
        """Keep the addresses of messages in hand, which saves asking Redis for them."""
        self._recent.appendleft((entries, [columns.get(name) for name in ADDRESS_FIELDS]))

    def take(self) -> Plan[cues.Deeds | None]:
        """Return what it did, or None if there was nothing to take, or another worker took it."""
        if not (turn := (yield from cues.read_turn(self._keys))):
            return None
        if turn.head != self._head:
            self._recent.clear()
        self._replica.sync(turn.model_head)  # The cues may be for rules that were set a moment ago.
        recipe, version = self._replica.counts.recipe, self._replica.version
        fold = Fold(recipe, turn.records, turn.edits)
        talks = Talks(fold.talk_keys, (yield from read_talks(self._keys, fold.talk_keys)), recipe)
        events = fold.run(talks, turn.now)
        sending = {rule.name for rule in recipe.bot_rules if rule.sends_on}
        entries = {event.entry for event in events if event.rule and event.rule.name in sending}
        sent_on = yield from cues.fetch_messages(self._keys, entries, (*MESSAGE_FIELDS, "via"))
        addresses = yield from self._addresses_of(events)
        deeds, self._head = deeds_for(events, addresses, sent_on, self._model, version, turn.now), new_token()
        is_done = yield from cues.act(self._keys, turn, self._head, talks.writes(), deeds)
        return deeds if is_done else None

    def _addresses_of(self, events: list[Event]) -> Plan[dict[str, Address]]:
        entries = {event.entry for event in events}.union(
            *(event.to_name for event in events if event.to_name)
        )
        addresses: dict[str, Any] = {}
        for answered, columns in self._recent:
            if len(addresses) >= len(entries):
                break
            are_wanted = list(map(entries.__contains__, answered))
            wanted = (compress(column, are_wanted) if column else repeat(None) for column in columns)
            addresses.update(zip(compress(answered, are_wanted), zip(*wanted, strict=False), strict=False))
        fetched = yield from cues.fetch_messages(self._keys, entries - addresses.keys(), ADDRESS_FIELDS)
        return addresses | {entry: address_of(fields) for entry, fields in fetched.items()}
