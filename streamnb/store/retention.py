"""Trims a model's streams and indexes to its retention."""

import time

from streamnb.config import Recipe
from streamnb.store.commands import Command, entry_order, now_ms, script
from streamnb.store.connection import Connection
from streamnb.store.cues import first_cue
from streamnb.store.keys import GROUP, STREAMS, Keys
from streamnb.store.status import Status
from streamnb.store.streams import latest
from streamnb.store.talks import expire_talks

_MOST_ENTRIES = {"metrics": 1_000, "errors": 100_000, "alerts": 100_000, "health": 10_000}
"""Reports can be large, and their history matters less."""
_STEP = 10_000
_SECONDS_PER_SWEEP = 0.25
_NONE = f"{2**63}-0"


class Sweeper:
    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection = connection
        self._keys = keys
        self._noted: tuple[str, str] | None = None
        """The first unanswered message at some moment, and the last feedback sent by then."""

    def sweep(self, recipe: Recipe, *, is_full: bool = False) -> bool:
        """Trim for a short time, and return whether anything is left to trim.

        If Redis is too full to learn, waiting feedback holds no message back, or it would stay full.
        """
        keys, age = self._keys, max(1, round(recipe.retention_age * 1000))
        # Feedback moves from the stream to the parked, and not back, so this order misses none.
        reply, parked = self._connection.run(
            Status.command(keys), ("ZRANGE", keys.parked_since, 0, 0, "WITHSCORES")
        )
        status, cued = Status.from_reply(reply), self._connection.perform(first_cue(keys))
        untaken = min(filter(None, [status.oldest_unanswered, cued]), key=entry_order, default="")
        self._connection.run(expire_talks(keys, recipe.conversation_idle, untaken))
        needed = self._first_needed(status, parked[1:], untaken, is_full)
        streams, deadline = list(STREAMS), time.monotonic() + _SECONDS_PER_SWEEP
        while streams and time.monotonic() < deadline:
            trims = (
                self._trim(name, recipe.retention_entries, age, needed.get(name, _NONE)) for name in streams
            )
            trimmed = self._connection.run(*trims)
            streams = [name for name, count in zip(streams, trimmed, strict=True) if count]
            self._connection.run(self._tidy(age, "messages" in streams))
        return bool(streams)

    def _first_needed(
        self, status: Status, parked_since: list[bytes], untaken: str, is_full: bool
    ) -> dict[str, str]:
        """A message is needed until the bot has taken it, and the feedback sent by then is learned."""
        unlearned = [
            *filter(None, [status.next_feedback]),
            *(f"{float(since):.0f}-0" for since in parked_since if status.parked),
        ]
        feedback = min(unlearned, key=entry_order, default=_after(status.cursor))
        last = self._connection.perform(latest(self._keys.feedback)) if status.next_feedback else []
        now = untaken or _after(status.delivered), last[0].position if last else status.cursor
        for message, mark in filter(None, (now, self._noted)):
            if entry_order(feedback) > entry_order(mark) or is_full:
                self._noted = now
                return {"messages": message, "feedback": feedback}
        self._noted = self._noted or now
        return {"messages": "0-0", "feedback": feedback}

    def _trim(self, name: str, size: int, age: int, needed: str) -> Command:
        keys, size = self._keys, min(size, _MOST_ENTRIES.get(name, size))
        touched = [keys.model, keys.stream(name), keys.alerted, keys.alerts]
        return script("trim", touched, size, age, needed, _STEP, now_ms(), GROUP, name)

    def _tidy(self, age: int, has_trimmed: bool) -> Command:
        keys = self._keys
        touched = [keys.model, keys.messages, keys.served, keys.ids, keys.older_ids, keys.log]
        touched += map(keys.review, ("seen", "drawn", "audit", "unsure"))
        return script("tidy", touched, GROUP, now_ms(), age, int(has_trimmed))


def _after(entry: str) -> str:
    milliseconds, sequence = entry_order(entry)
    return f"{milliseconds}-{min(sequence + 1, 2**64 - 1)}"
