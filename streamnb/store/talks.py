"""What the bot keeps of conversations. That is no text, id or name, so `forget` finds only figures here."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any, cast

import numpy as np

from streamnb.config import Recipe
from streamnb.config.bot import MAX_BOT_RULES
from streamnb.store.commands import Command, Plan, now_ms, script
from streamnb.store.keys import Keys

MOST_BEHIND = 5

TALK = np.dtype(
    [
        ("at", "<u8"),  # With `sequence`, the entry id of its last message.
        ("sequence", "<u8"),
        ("handed_over_until", "<f8"),
        ("has_agent", "?"),
        ("has_ids", "?"),  # Whether any of its messages has had an id of its own.
        ("escalated", "?"),  # From here on, it is all about the mood.
        ("behind_count", "u1"),
        ("mood", "<f8"),
        ("complained_at", "<f8"),
        ("behind", "<u8", (MOST_BEHIND, 2)),  # The entry ids that last moved the mood.
    ],
    align=True,
)
TALK_NUMBERS = TALK.itemsize // 8
_FIRING = 16


class Talks:
    """Conversations for the kernel to change. A new one is all zeros, as is an extra one at the end."""

    def __init__(self, names: Sequence[bytes], stored: Sequence[bytes], recipe: Recipe) -> None:
        self._names = names
        # Rules that are gone keep their places, until there are no more.
        longest = max(TALK.itemsize, *map(len, stored), 0) - TALK.itemsize
        rests = sum(1 + (rule.reply is not None) for rule in recipe.bot_rules)
        places = min(-(-longest // _FIRING) + rests, 2 * MAX_BOT_RULES)
        # NumPy drops a string's trailing zeros, and puts them back.
        self._stored = np.array([*stored, b""], f"S{TALK.itemsize + _FIRING * places}")
        self.numbers = self._stored.view("<u8").reshape(len(self._stored), -1)
        """A row for each: its TALK, and then a key and a time for each part of a rule that has rested."""
        self.records = np.ndarray(len(self._stored), TALK, self._stored, strides=self._stored.strides)

    def by_key(self) -> dict[bytes, bytes]:
        return dict(zip(self._names, self._stored[:-1].tolist(), strict=True))


@lru_cache(1 << 14)
def talk_key(name: str | None) -> bytes:
    """Return the 64 bits that stand for a conversation or a rule, or zeros for none."""
    return blake2b(name.encode(), digest_size=8).digest() if name else bytes(8)


def read_talks(keys: Keys, names: Sequence[bytes]) -> Plan[list[bytes]]:
    if not names:
        return []
    # If the generations turn over between these, all that is dropped was idle.
    newer, older = yield [("HMGET", key, *names) for key in (keys.talks, keys.older_talks)]
    return [new or old or b"" for new, old in zip(newer, older, strict=True)]


def read_talk(keys: Keys, name: str) -> Plan[Any]:
    """Return a conversation's TALK, which is all zeros if there is none."""
    [stored] = yield from read_talks(keys, [talk_key(name)])
    return np.array([stored], f"S{TALK.itemsize}").view(TALK)[0]


def read_conversation(keys: Keys, name: str) -> Plan[dict[str, object] | None]:
    talk = yield from read_talk(keys, name)
    if not (talk["at"] or talk["sequence"]):
        return None
    return {
        "mood": float(talk["mood"]),
        "escalated": bool(talk["escalated"]),
        "with_person": bool(talk["has_agent"] or talk["at"] < talk["handed_over_until"]),
        "entry": f"{talk['at']}-{talk['sequence']}",
    }


def calm_talks(keys: Keys, conversations: Iterable[str], bot_head: str) -> Command:
    span = cast(Any, TALK.fields)["escalated"][1], TALK.itemsize
    touched = [keys.model, keys.talks, keys.older_talks]
    return script("calm_talks", touched, bot_head, *span, *map(talk_key, conversations))


def expire_talks(keys: Keys, idle: float, first_untaken: str) -> Command:
    times = now_ms(), round(idle * 1000), first_untaken.partition("-")[0]
    return script("expire_talks", [keys.model, keys.talks, keys.older_talks], *times)
